package cli

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type listOptions struct {
	listing.ListRequest
	output, selector, grep string
}

func newListCommand(a *app) *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:     "ls [RESOURCE]",
		Aliases: []string{"list"},
		Short:   "List resources with their counts, or one resource's objects",
		Long: `With no RESOURCE, ls lists the resources. With one, or with a filter, it lists
objects, one a line, with the version that each is stored at.`,
		Example: `  etcdscope ls --demo
  etcdscope ls crontabs --stored-as v1alpha1 -o wide
  etcdscope ls --grep 'pay\.example\.com' --deleted`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runList(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "jsonl", "wide")
	namespaceFlags(cmd, &o.Namespace)
	selectorFlag(cmd, &o.selector)
	var objectRules []string
	for _, rule := range audit.Rules() {
		if rule.NamesObjects() {
			objectRules = append(objectRules, rule.ID)
		}
	}
	choiceFlag(cmd, &o.Finding, "finding", "", "only objects that this rule names", objectRules...)
	cmd.Flags().StringVar(&o.StoredAs, "stored-as", "", "only objects stored at this version")
	cmd.Flags().StringVar(&o.grep, "grep", "", "only objects with a field name or value that matches this regular expression")
	cmd.Flags().BoolVar(&o.Deleted, "deleted", false, "list deleted objects as far back as the source reaches")
	revealFlag(cmd, &o.Reveal)
	cmd.MarkFlagsMutuallyExclusive("deleted", "finding")
	return cmd
}

func selectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVarP(selector, "selector", "l", "", "only objects whose labels match, as in kubectl")
}

func revealFlag(cmd *cobra.Command, reveal *bool) {
	cmd.Flags().BoolVar(reveal, "reveal", false, "do not hide the values of Secrets, Helm releases and what is encrypted at rest")
}

func parseFilter(filter *listing.Filter, selector, grep string) (err error) {
	if selector != "" {
		if filter.Selector, err = labels.Parse(selector); err != nil {
			return fault.Errorf("write it as for kubectl: app=cart,tier!=db", "bad label selector: %w", err)
		}
	}
	if grep != "" {
		if filter.Grep, err = regexp.Compile(grep); err != nil {
			return fault.Errorf("--grep takes Go's regular expressions; (?i) in front ignores case", "%w", err)
		}
	}
	return nil
}

func runList(ctx context.Context, a *app, o listOptions, args []string) error {
	if err := parseFilter(&o.Filter, o.selector, o.grep); err != nil {
		return err
	}
	o.Wide = o.output == "wide"
	if len(args) == 0 && !o.Narrows() && !o.Deleted {
		return listResources(ctx, a, o)
	}
	list, err := read(ctx, a, func(c *cluster.Cluster) (_ listing.List, err error) {
		resolve := c.Resolve
		if o.Deleted {
			resolve = c.ResolveEver
		}
		if len(args) > 0 {
			if o.Resource, err = resolve(ctx, args[0]); err != nil {
				return listing.List{}, err
			}
		}
		return listing.ListObjects(ctx, c, o.ListRequest)
	})
	if err != nil {
		return err
	}
	switch o.output {
	case "json":
		err = render.JSONWith(a.Stdout, report.Listing{Header: report.NewHeader("Listing"), Source: list.Source}, "objects", list.Objects)
	case "jsonl":
		err = render.JSONLines(a.Stdout, list.Objects)
	default:
		err = a.text(func(t *render.Text) {
			t.Objects(list.Objects, render.ObjectColumns{Resource: o.Resource == nil, Deleted: o.Deleted, Wide: list.Columns})
		})
	}
	if o.Deleted && list.Source.Reach != "" && o.output != "json" && o.output != "jsonl" {
		a.warn("%s", list.Source.Reach)
	}
	if list.Unread > 0 {
		a.warn("%s could not be read (sealed or damaged), and might match too", report.Count(list.Unread, "object"))
	}
	return cmp.Or(err, a.conclude(list.Source))
}

func listResources(ctx context.Context, a *app, o listOptions) error {
	result, err := read(ctx, a, func(c *cluster.Cluster) (*audit.Result, error) {
		return audit.Run(ctx, c, audit.Options{Namespace: o.Namespace})
	})
	if err != nil {
		return err
	}
	doc := report.Listing{Header: report.NewHeader("Listing"), Source: result.Source, Resources: result.Report().Resources}
	if o.output == "jsonl" {
		err = render.JSONLines(a.Stdout, slices.Values(doc.Resources))
	} else {
		err = emit(a, o.output, doc, func(t *render.Text, doc report.Listing) { t.Resources(doc.Resources, o.Wide) })
	}
	return cmp.Or(err, a.conclude(doc.Source))
}
