package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type getOptions struct {
	query.Request
	output, view, asVersion, selector string
	fieldSelector                     string
	template                          *render.Template
}

func newGetCommand(a *app) *cobra.Command {
	o := getOptions{view: "stored"}
	cmd := &cobra.Command{
		Use:   "get (RESOURCE[,...] [NAME] | /KEY | --all -n NAMESPACE)",
		Short: "Show objects as they are stored, or as they are served",
		Long: `Get shows what etcd holds. --view served computes what the API server returns,
from the CRD or with Kubernetes' own code, and --view diff marks each field that
a read adds (+) or prunes (-). --export gives YAML that kubectl create accepts,
for a deleted object too. To bring back a namespace or a workload, use recover.

RESOURCE may be a category. As in kubectl, "all" is workloads and Services; the
flag --all is everything in a namespace.

It exits 4 where it cannot show an object, or only part of one.`,
		Example: `  etcdscope get widget w1 --view diff --demo
  etcdscope get pods,deploy -o jsonpath='{.items[*].metadata.name}'
  etcdscope get /registry/cronjobs/shop/report-0 -o json
  etcdscope get configmap payment-gateway --export | kubectl create -f -`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return runGet(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "yaml", "raw", "name", "jsonpath=", "custom-columns=")
	namespaceFlags(cmd, &o.Namespace)
	selectorFlag(cmd, &o.selector)
	fieldSelectorFlag(cmd, &o.fieldSelector)
	revealFlag(cmd, &o.Reveal)
	choiceFlag(cmd, &o.view, "view", "", "what to show", "stored", "served", "diff")
	cmd.Flags().StringVar(&o.asVersion, "as-version", "", "with --view served: convert to this version, unless that needs a CRD's webhook")
	cmd.Flags().BoolVar(&o.Export, "export", false, "leave out what the server sets, so that kubectl create accepts it")
	cmd.Flags().BoolVar(&o.All, "all", false, "every object in the namespace that -n names")
	cmd.Flags().BoolVar(&o.Deleted, "deleted", false, "the last values of deleted objects, instead of live ones")
	cmd.MarkFlagsMutuallyExclusive("all", "field-selector")
	cmd.MarkFlagsMutuallyExclusive("export", "view")
	cmd.MarkFlagsMutuallyExclusive("export", "as-version")
	return cmd
}

func (o *getOptions) complete(source *sourceFlags, args []string) (err error) {
	if o.asVersion != "" && o.view == "stored" {
		o.view = "served"
	}
	if o.template, err = parseTemplate(o.output); err != nil {
		return err
	}
	switch {
	case o.output == "name" && (o.Export || o.view != "stored"):
		return fault.Errorf("leave out --export, --view and --as-version", "-o name shows no values")
	case o.template != nil && o.view == "diff":
		return fault.Errorf("use --view stored or --view served", "--view diff takes no jsonpath or custom-columns")
	case o.asVersion != "" && o.view == "diff":
		return fault.Errorf("use --view served", "--view diff shows the stored version, and takes no --as-version")
	case o.All && (o.Namespace == "" || len(args) > 0):
		return fault.Errorf("for example: etcdscope get --all -n shop", "--all needs -n, and takes no RESOURCE")
	case !o.All && len(args) == 0:
		return fault.Errorf(source.suggest("lists the resources", "ls"), "get needs a RESOURCE or a /KEY")
	case !o.All:
		o.Name, err = query.ParseName(args, o.Namespace)
	}
	if o.Single() && (o.selector != "" || o.fieldSelector != "") {
		return fault.Errorf("leave out the name, or the selector", "a selector chooses among objects, and one is named")
	}
	if err == nil {
		o.Filter, err = query.ParseFilter(o.selector, o.fieldSelector, "")
	}
	return err
}

func runGet(ctx context.Context, a *app, o getOptions, args []string) error {
	if err := o.complete(&a.source, args); err != nil {
		return err
	}
	if o.output == "raw" {
		if err := a.refuseRaw(o); err != nil {
			return err
		}
	}
	defer allowGarbage(usualGrowth, usualRoom)()
	found, err := read(ctx, a, func(c *cluster.Cluster) (*query.Objects, error) { return query.Fetch(ctx, c, o.Request) })
	if err != nil {
		return err
	}
	return a.showObjects(found, o)
}

// showObjects prints what a request found, in any format of get.
func (a *app) showObjects(found *query.Objects, o getOptions) (err error) {
	for _, warning := range found.Warnings {
		a.warn("%s", warning)
	}
	if found.Source.IsObjects() && (o.view == "diff" || o.output == "raw") {
		found.Coverage.Add(report.NoBytes())
	}
	printer := &objectPrinter{app: a, getOptions: o, objects: found.All, flags: found.Cluster.Flags}
	switch o.output {
	case "raw":
		err = a.writeRaw(found)
	case "name":
		err = a.writeNames(func(yield func(*cluster.Resource, string) bool) {
			for _, entry := range found.Entries() {
				if !yield(entry.Resource, string(entry.Key)) {
					return
				}
			}
		})
	default:
		err = printer.show()
	}
	// The printer has named each object that it could not show.
	return cmp.Or(err, a.conclude(found.Source, lookup(found.Coverage)), verdict(printer.gaps.Result()))
}
