package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type verifyOptions struct {
	migration.Request
	names  []string
	before open.Earlier
	wait   time.Duration
	output string
}

func newVerifyCommand(a *app) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify (RESOURCE... | --group GROUP | --all)",
		Short: "Prove that a migration is complete, or that a version may leave its CRD",
		Long: `Verify checks a storage migration on every object, from the stored bytes, and
prints the next steps as commands. It runs none of them.

The checks are migrator, stored-versions, objects, field-managers,
owner-references and fields. With --retire each asks about that version alone.
--before accounts for every value, object and owner of an earlier snapshot.
--webhook adds conversion, which rehearses the migration on the CRD's webhook.

It exits 0 if all pass, 3 if one fails, and 4 if it cannot tell.`,
		Example: `  etcdscope verify crontabs --demo
  etcdscope verify crontabs.example.com --retire v1alpha1 --wait 10m
  etcdscope verify --all -f after.db --before before.db -o markdown
  etcdscope verify crontabs --webhook 127.0.0.1:9443
  etcdscope verify cronjobs`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.names = args
			if (o.All || o.Group != "") == (len(args) > 0) || o.All && o.Group != "" {
				return fault.Errorf("for example: etcdscope verify crontabs.example.com", "give either resources, --group or --all")
			}
			return runVerify(cmd.Context(), a, o)
		},
	}
	outputFlag(cmd, &o.output, "markdown")
	refuseNamespace(cmd)
	registerBefore(cmd, &o.before)
	webhookFlag(cmd, &o.Webhook)
	allowFlag(cmd, &o.Allowed, migration.Allowable)
	groupFlag(cmd, &o.Group)
	flags := cmd.Flags()
	flags.BoolVar(&o.All, "all", false, "every custom resource")
	flags.StringVar(&o.Retire, "retire", "", "ask whether this version may leave the CRD")
	flags.StringVar(&o.To, "to", "", "the version that a built-in resource should be stored at (default: where the cluster's release stores it)")
	flags.StringSliceVar(&o.Skip, "skip", nil, "record a check as skipped; without owner-references, no other resource is read")
	flags.DurationVar(&o.wait, "wait", 0, "first follow a running migration on a live etcd, for at most this long")
	flags.BoolVar(&o.AcceptLoss, "accept-loss", false, "print a rewrite even where it destroys fields")
	return cmd
}

func groupFlag(cmd *cobra.Command, group *string) {
	cmd.Flags().StringVar(group, "group", "", "every CRD of this API group, and of the groups that end in it")
}

func runVerify(ctx context.Context, a *app, o verifyOptions) error {
	if slices.Contains(o.names, "all") {
		a.warn("as in kubectl, all is workloads and Services; --all verifies every custom resource")
	}
	defer allowGarbage(usualGrowth, usualRoom)()
	stores, err := a.openPair(ctx, a.source.settings(), o.before)
	if err == nil && o.wait != 0 {
		err = awaitMigration(ctx, a, o, stores.after)
	}
	if err != nil {
		return err
	}
	doc, err := readPair(ctx, a, stores, func(c, before *cluster.Cluster) (report.Verification, error) {
		o.Before = before
		if err := o.Choose(ctx, c, o.names); err != nil {
			return report.Verification{}, err
		}
		return migration.Verify(ctx, c, o.Request)
	})
	switch {
	case err != nil:
	case o.output == "markdown":
		err = render.VerificationMarkdown(a.Stdout, doc, 2)
	default:
		err = emit(a, o.output, doc, func(t *render.Text, doc report.Verification) { t.Verification(doc, len(o.names) == 0) })
	}
	if err != nil {
		return err
	}
	return verdict(doc.Result)
}
