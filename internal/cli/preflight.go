package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
)

type preflightOptions struct {
	migration.Proposal
	output string
}

func newPreflightCommand(a *app) *cobra.Command {
	var o preflightOptions
	cmd := &cobra.Command{
		Use:   "preflight PATH...",
		Short: "Say what applying these CRDs would do to what is stored",
		Long: `Preflight compares the next release's CRDs with today's data. It says whether the
API server would accept them, and which objects would become unreadable, invalid,
pruned or newly defaulted. It applies nothing.

PATH is a file of YAML or JSON, a folder of them, a Helm chart, a kustomization,
or - for standard input. Documents of other kinds are ignored.

It exits 0 if all can be applied, 3 if one cannot, and 4 if it cannot tell.`,
		Example: `  etcdscope preflight config/crd/bases -f snapshot.db
  helm template --include-crds ./chart | etcdscope preflight - --server-side
  etcdscope preflight config/crd/bases -f snapshot.db -o sarif > preflight.sarif`,
		RunE: func(cmd *cobra.Command, args []string) error { return runPreflight(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "sarif")
	refuseNamespace(cmd)
	webhookFlag(cmd, &o.Webhook)
	cmd.Flags().BoolVar(&o.ServerSide, "server-side", false, "they would be applied with kubectl apply --server-side --force-conflicts")
	return cmd
}

func runPreflight(ctx context.Context, a *app, o preflightOptions, paths []string) (err error) {
	switch {
	case len(paths) == 0:
		return fault.Errorf("-f names the store here; the CRDs come without a flag: etcdscope preflight crds.yaml", "no file of CRDs is given")
	case a.source.file == "-" && slices.Contains(paths, "-"):
		return fault.Errorf("give one of them as a file", "standard input cannot be both the store and the CRDs")
	}
	o.Paths = paths
	if o.Input, err = manifest.Read(paths, a.Stdin); err != nil {
		return err
	}
	doc, err := read(ctx, a, func(c *cluster.Cluster) (report.Preflight, error) {
		return migration.Preflight(ctx, c, o.Proposal)
	})
	if err != nil {
		return err
	}
	if o.output == "sarif" {
		rules := map[string]string{}
		for _, rule := range append(audit.Rules(), migration.PreflightRules()...) {
			rules[rule.ID] = rule.Raised
		}
		err = render.SARIF(a.Stdout, doc, rules)
	} else {
		err = emit(a, o.output, doc, (*render.Text).Preflight)
	}
	if err != nil {
		return err
	}
	return verdict(doc.Result)
}
