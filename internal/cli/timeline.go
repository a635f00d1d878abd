package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/timeline"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type timelineOptions struct {
	timeline.Options
	output string
}

func newTimelineCommand(a *app) *cobra.Command {
	var o timelineOptions
	cmd := &cobra.Command{
		Use:   "timeline [RESOURCE...]",
		Short: "Show what was created, changed and deleted, by whom and when",
		Long: `Timeline lists the writes that the source holds, oldest first, and ends with the
revision before each of the largest deletions. To reach past the last compaction,
read a data directory with --base.

etcd records no time. The API server stamps most writes to the second, and the
others, such as deletions, are shown between two times; ? is not known. Writers
are the names in managedFields, which clients choose. --audit-log adds the users,
also of deletions, and marks the writes that have no event in the log.

  routine    all writes to leases, or to events, as one line
  deleting   the object got its deletionTimestamp
  DELETED    it is gone; "with N objects" went with their namespace or CRD`,
		Example: `  etcdscope timeline --demo=accident --since 1m
  etcdscope timeline -f etcd-copy --base nightly.db -n shop
  etcdscope timeline -f etcd-copy --base nightly.db --audit-log audit.log --privileged
  etcdscope timeline secrets configmaps -f etcd-copy --all -o jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("by") && o.By == "" {
				return fault.Errorf("is a shell variable unset?", "--by is empty")
			}
			o.Resources = args
			return runTimeline(cmd.Context(), a, o)
		},
	}
	outputFlag(cmd, &o.output, "wide", "jsonl")
	namespaceFlags(cmd, &o.Namespace)
	cmd.Flags().Var(&o.Since, "since", "leave out what is surely earlier: RFC 3339, or such as 30m before the store's newest time")
	cmd.Flags().Var(&o.Until, "until", "leave out what is surely later")
	cmd.Flags().BoolVar(&o.All, "all", false, "fold nothing: one line for each write")
	cmd.Flags().StringVar(&o.By, "by", "", "only the changes of this user or manager")
	cmd.Flags().BoolVar(&o.Privileged, "privileged", false, "only the changes that grant or use power")
	auditLogFlag(cmd, &o.AuditLogs)
	return cmd
}

func auditLogFlag(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "audit-log", nil, "name the users, by this audit log `FILE`, plain or gzipped; repeat it for each API server")
}

func runTimeline(ctx context.Context, a *app, o timelineOptions) error {
	defer collectEarly()()
	doc, err := read(ctx, a, func(c *cluster.Cluster) (report.Timeline, error) { return timeline.Run(ctx, c, o.Options) })
	if err != nil {
		return err
	}
	if o.output == "jsonl" {
		if err := render.JSONLines(a.Stdout, doc.Changes.All); err != nil {
			return err
		}
		if doc.AuditLog != nil && doc.AuditLog.Silent > 0 {
			a.warn("%s", render.AuditLogReach(*doc.AuditLog))
		}
		return a.conclude(doc.Source, lookup(doc.Coverage))
	}
	if err := emit(a, o.output, doc, func(t *render.Text, doc report.Timeline) { t.Timeline(doc, o.output == "wide") }); err != nil {
		return err
	}
	doc.Source.Caveats = nil // The output has them.
	return a.conclude(doc.Source, lookup(doc.Coverage))
}
