package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/preflight"
	"github.com/etcdscope/etcdscope/internal/analysis/upgrade"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
)

type preflightOptions struct {
	preflight.Proposal
	serverSide bool
	output     string
	allowed    report.Allowed
	from       releaseFlag
}

func newPreflightCommand(a *app) *cobra.Command {
	var o preflightOptions
	cmd := &cobra.Command{
		Use:   "preflight [PATH...] [--kubernetes 1.N]",
		Short: "Say what new CRDs, or a new Kubernetes, would do to what is stored",
		Long: `Preflight compares the next release's CRDs with today's data. It says whether the
API server would accept them. Then it runs that server's code in memory, and sends
clients' everyday requests for the stored objects, under today's CRDs and the next.
It fails if a request would be refused, or would lose a value or its owner.
It applies nothing.

PATH is a file of YAML or JSON, a folder of them, a Helm chart, a kustomization,
or - for standard input. Documents of other kinds are ignored. Each CRD is applied
as Helm, kubectl or another tool would, whichever holds it today. A chart is
compared with its stored release, since Helm deletes the CRDs that a chart drops.

With --kubernetes it is the gate before a cluster upgrade. It fails on what that
release cannot decode, and prints the steps to take while the old one still runs.

It exits 0 if all is safe, 3 if something is not, and 4 if it cannot tell.`,
		Example: `  etcdscope preflight config/crd/bases -f snapshot.db
  helm template --include-crds ./chart | etcdscope preflight -
  etcdscope preflight config/crd/bases -f snapshot.db -o sarif > preflight.sarif
  etcdscope preflight crds/ --allow default-changed=widgets.example.com
  etcdscope preflight --kubernetes 1.37 -o markdown`,
		RunE: func(cmd *cobra.Command, args []string) error { return runPreflight(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "sarif", "markdown")
	refuseNamespace(cmd)
	webhookFlag(cmd, &o.Webhook)
	allowFlag(cmd, &o.allowed, preflightRuleIDs)
	cmd.Flags().Var(&o.Applier, "applier", "who applies them, if not whoever holds each CRD today: "+preflight.Choices)
	cmd.Flags().BoolVar(&o.serverSide, "server-side", false, "they would be applied with kubectl apply --server-side --force-conflicts")
	cmd.MarkFlagsMutuallyExclusive("applier", "server-side")
	cmd.Flags().Var(&o.from, "from", "with --kubernetes: the release that runs now, where the store does not tell")
	return cmd
}

func preflightRules() []audit.Rule {
	return slices.Concat(audit.Rules(), preflight.Rules(), upgrade.Rules())
}

func preflightRuleIDs() (ids []string) {
	for _, rule := range preflightRules() {
		ids = append(ids, rule.ID)
	}
	return ids
}

func runPreflight(ctx context.Context, a *app, o preflightOptions, paths []string) (err error) {
	defer allowGarbage(usualGrowth, usualRoom)()
	// To the store, and to each printed command, --kubernetes is the release that runs now.
	to, settings := a.source.parsed.Kubernetes, a.source.settings().Running(catalog.Release(o.from))
	switch {
	case len(paths) == 0 && to == 0:
		return fault.Errorf("-f names the store here; the CRDs come without a flag: etcdscope preflight crds.yaml", "no file of CRDs is given, and no --kubernetes")
	case settings.File == "-" && slices.Contains(paths, "-"):
		return fault.Errorf("give one of them as a file", "standard input cannot be both the store and the CRDs")
	case to == 0 && o.from != 0:
		return fault.Errorf("name the release to go to with --kubernetes", "--from needs --kubernetes")
	case to != 0 && o.output == "sarif":
		return fault.Errorf("use -o json or -o markdown", "SARIF points at lines of files, and the findings of --kubernetes have none")
	}
	if o.serverSide {
		o.Applier = preflight.Choice{Tool: preflight.ServerSide}
	}
	if o.Paths = paths; len(paths) > 0 {
		if o.Input, err = manifest.Read(paths, a.Stdin); err != nil {
			return err
		}
	}
	doc, err := readFrom(ctx, a, settings, func(c *cluster.Cluster) (report.Preflight, error) {
		if to == 0 {
			return preflight.Run(ctx, c, o.Proposal, o.allowed)
		}
		doc, err := upgrade.Preflight(ctx, c, to, o.allowed...)
		if err != nil || len(paths) == 0 {
			return doc, err
		}
		crds, err := preflight.Run(ctx, c, o.Proposal, o.allowed)
		doc = doc.With(crds)
		return doc, cmp.Or(err, o.allowed.Unambiguous(doc.Resources()))
	})
	if err != nil {
		return err
	}
	switch o.output {
	case "markdown":
		err = render.PreflightMarkdown(a.Stdout, doc)
	case "sarif":
		rules := map[string]string{}
		for _, rule := range preflightRules() {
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
