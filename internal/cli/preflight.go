package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/analysis/upgrade"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
)

type preflightOptions struct {
	migration.Proposal
	output string
	from   releaseFlag
}

func newPreflightCommand(a *app) *cobra.Command {
	var o preflightOptions
	cmd := &cobra.Command{
		Use:   "preflight [PATH...] [--kubernetes 1.N]",
		Short: "Say what new CRDs, or a new Kubernetes, would do to what is stored",
		Long: `Preflight compares the next release's CRDs with today's data. It says whether the
API server would accept them, and which objects would become unreadable, invalid,
pruned or newly defaulted. It applies nothing.

PATH is a file of YAML or JSON, a folder of them, a Helm chart, a kustomization,
or - for standard input. Documents of other kinds are ignored.

With --kubernetes it is the gate before a cluster upgrade. It fails on what that
release cannot decode, and prints the steps to take while the old one still runs.

It exits 0 if all is safe, 3 if something is not, and 4 if it cannot tell.`,
		Example: `  etcdscope preflight config/crd/bases -f snapshot.db
  helm template --include-crds ./chart | etcdscope preflight - --server-side
  etcdscope preflight config/crd/bases -f snapshot.db -o sarif > preflight.sarif
  etcdscope preflight --kubernetes 1.37 -o markdown`,
		RunE: func(cmd *cobra.Command, args []string) error { return runPreflight(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "sarif", "markdown")
	refuseNamespace(cmd)
	webhookFlag(cmd, &o.Webhook)
	cmd.Flags().BoolVar(&o.ServerSide, "server-side", false, "they would be applied with kubectl apply --server-side --force-conflicts")
	cmd.Flags().Var(&o.from, "from", "with --kubernetes: the release that runs now, where the store does not tell")
	return cmd
}

func runPreflight(ctx context.Context, a *app, o preflightOptions, paths []string) (err error) {
	to := a.source.kubernetes.Release
	switch {
	case len(paths) == 0 && to == 0:
		return fault.Errorf("-f names the store here; the CRDs come without a flag: etcdscope preflight crds.yaml", "no file of CRDs is given, and no --kubernetes")
	case a.source.file == "-" && slices.Contains(paths, "-"):
		return fault.Errorf("give one of them as a file", "standard input cannot be both the store and the CRDs")
	case to == 0 && o.from.Release != 0:
		return fault.Errorf("name the release to go to with --kubernetes", "--from needs --kubernetes")
	case to != 0 && o.output == "sarif":
		return fault.Errorf("use -o json or -o markdown", "SARIF points at lines of files, and the findings of --kubernetes have none")
	}
	if o.Paths = paths; len(paths) > 0 {
		if o.Input, err = manifest.Read(paths, a.Stdin); err != nil {
			return err
		}
	}
	// To the store, and to each printed command, --kubernetes is the release that runs now.
	a.source.kubernetes = o.from
	doc, err := read(ctx, a, func(c *cluster.Cluster) (report.Preflight, error) {
		if to == 0 {
			return migration.Preflight(ctx, c, o.Proposal)
		}
		doc, err := upgrade.Preflight(ctx, c, to)
		if err != nil || len(paths) == 0 {
			return doc, err
		}
		crds, err := migration.Preflight(ctx, c, o.Proposal)
		return doc.With(crds), err
	})
	if err != nil {
		return err
	}
	switch o.output {
	case "markdown":
		err = render.PreflightMarkdown(a.Stdout, doc)
	case "sarif":
		rules := map[string]string{}
		for _, rule := range append(audit.Rules(), migration.PreflightRules()...) {
			rules[rule.ID] = rule.Raised
		}
		err = render.SARIF(a.Stdout, doc, rules)
	default:
		err = emit(a, o.output, doc, (*render.Text).Preflight)
	}
	if err != nil {
		return err
	}
	return verdict(doc.Result)
}
