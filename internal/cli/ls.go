package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/analysis/review"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type listOptions struct {
	listing.Request
	output, selector, fieldSelector, grep string
}

func newListCommand(a *app) *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:     "ls [RESOURCE[,...]]",
		Aliases: []string{"list"},
		Short:   "List resources with their counts, or one resource's objects",
		Long: `With no RESOURCE, ls lists the resources. With one, or with a filter, it lists
objects, one a line, with the version that each is stored at. RESOURCE may be a
category, such as kubectl's "all".

Objects that a filter could not read are left out, and counted on standard error
and as "unread" in JSON. ls then exits 4.`,
		Example: `  etcdscope ls --demo
  etcdscope ls all -n shop --demo
  etcdscope ls crontabs --stored-as v1alpha1 -o wide
  etcdscope ls pods --field-selector status.phase!=Running -o wide
  etcdscope ls --grep 'pay\.example\.com' --deleted`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runList(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "jsonl", "wide", "name", "jsonpath=", "custom-columns=")
	namespaceFlags(cmd, &o.Namespace)
	selectorFlag(cmd, &o.selector)
	fieldSelectorFlag(cmd, &o.fieldSelector)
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

func runList(ctx context.Context, a *app, o listOptions, args []string) error {
	template, err := parseTemplate(o.output)
	if err != nil {
		return err
	}
	if o.Filter, err = query.ParseFilter(o.selector, o.fieldSelector, o.grep); err != nil {
		return err
	}
	o.Names, o.Wide, o.Values = args, o.output == "wide", template != nil
	switch {
	case len(args) > 0 || o.Narrows():
	case template != nil:
		return fault.Errorf("name a RESOURCE, or give a filter", "jsonpath and custom-columns show objects, and not the list of resources")
	default:
		return listResources(ctx, a, o)
	}
	found, err := read(ctx, a, func(c *cluster.Cluster) (*listing.Listing, error) { return listing.List(ctx, c, o.Request) })
	if err != nil {
		return err
	}
	if o.Deleted && found.Source.Reach != "" && o.output != "json" && o.output != "jsonl" {
		a.warn("%s", found.Source.Reach)
	}
	if found.Masked > 0 {
		a.warn("the hidden values of %s were not searched; --reveal searches them", report.Count(found.Masked, "object"))
	}
	switch {
	case template != nil:
		return a.showObjects(found.Objects, getOptions{view: "stored", template: template})
	case o.output == "json":
		err = render.JSONWith(a.Stdout, found.Report(), "objects", found.Rows)
	case o.output == "jsonl":
		err = render.JSONLines(a.Stdout, found.Rows)
	case o.output == "name":
		err = a.writeNames(func(yield func(*cluster.Resource, string) bool) {
			for row := range found.Rows {
				if !yield(found.Cluster.Named(row.Resource), row.Key) {
					return
				}
			}
		})
	default:
		columns := render.ObjectColumns{Resource: len(args) == 0 || len(found.Tables) > 1 || found.HasCategory, Deleted: o.Deleted}
		err = a.text(func(t *render.Text) { writeTables(t, found.Tables, columns) })
	}
	return cmp.Or(err, a.conclude(found.Source, lookup(found.Coverage)))
}

// writeTables leaves out the empty ones, as kubectl does, unless no other is left.
func writeTables(t *render.Text, tables []listing.Table, columns render.ObjectColumns) {
	filled := slices.DeleteFunc(slices.Clone(tables), func(table listing.Table) bool {
		for range table.Rows {
			return false
		}
		return true
	})
	if len(filled) == 0 {
		filled = tables[:1]
	}
	for i, table := range filled {
		if i > 0 {
			t.Line()
		}
		columns.Wide = table.Columns
		t.Objects(table.Rows, columns)
	}
}

func listResources(ctx context.Context, a *app, o listOptions) error {
	result, err := read(ctx, a, func(c *cluster.Cluster) (*audit.Result, error) {
		return review.Audit(ctx, c, audit.Options{Namespace: o.Namespace})
	})
	if err != nil {
		return err
	}
	audited := result.Report()
	doc := report.Listing{Header: report.NewHeader("Listing"), Source: audited.Source, Resources: audited.Resources}
	doc.Coverage, doc.OtherKeys = audited.Coverage, audited.OtherKeys
	switch o.output {
	case "jsonl":
		err = render.JSONLines(a.Stdout, slices.Values(doc.Resources))
	case "name":
		err = a.text(func(t *render.Text) {
			for _, resource := range doc.Resources {
				t.Line(render.Plain.Of(resource.Name))
			}
		})
	default:
		err = emit(a, o.output, doc, func(t *render.Text, doc report.Listing) {
			t.Resources(doc.Resources, o.Wide)
			t.OtherKeys(doc.OtherKeys, o.Wide)
		})
	}
	return cmp.Or(err, a.conclude(doc.Source, census(doc.Coverage)))
}
