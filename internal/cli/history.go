package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type historyOptions struct {
	compare.HistoryOptions
	output, namespace string
}

func newHistoryCommand(a *app) *cobra.Command {
	var o historyOptions
	cmd := &cobra.Command{
		Use:   "history (RESOURCE NAME | /KEY)",
		Short: "Show each revision of an object, with what changed and who changed it",
		Long: `History shows the revisions of one object, live or deleted, oldest first. The API
server compacts every five minutes; a data directory with --base goes further back.
Writers are read from managedFields, in which clients choose their own names.
--audit-log adds the users.
For a damaged value it prints a repair, which pipes -o txn into etcdctl.`,
		Example: `  etcdscope history configmap feature-flags --demo
  etcdscope history /registry/configmaps/shop/payment-gateway -f snapshot.db`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return runHistory(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "wide", "txn")
	namespaceFlags(cmd, &o.namespace)
	revealFlag(cmd, &o.Reveal)
	auditLogFlag(cmd, &o.AuditLogs)
	return cmd
}

func runHistory(ctx context.Context, a *app, o historyOptions, args []string) error {
	name, err := query.ParseName(args, o.namespace)
	if err != nil {
		return err
	}
	if !name.Single() {
		return fault.Errorf(a.source.suggest("finds the objects that have a history", "du", "--by", "object", "--sort", "writes"), "history needs a NAME after the resource")
	}
	if o.output == "txn" {
		input, err := read(ctx, a, func(c *cluster.Cluster) ([]byte, error) { return compare.RepairInput(ctx, c, name, o.Reveal) })
		if err == nil {
			_, err = a.Stdout.Write(input)
		}
		return err
	}
	doc, err := read(ctx, a, func(c *cluster.Cluster) (report.History, error) {
		return compare.History(ctx, c, name, o.HistoryOptions)
	})
	if err != nil {
		return err
	}
	text := (*render.Text).History
	if o.output == "wide" {
		text = (*render.Text).HistoryInFull
	}
	if err := emit(a, o.output, doc, text); err != nil {
		return err
	}
	return a.conclude(doc.Source, doc.Coverage.Of(report.Damaged, report.Unreadable))
}
