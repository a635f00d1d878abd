package cli

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"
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
and as "unread" in JSON. With --field-selector, a category, -o name or a template,
ls then exits 4.`,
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

func selectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVarP(selector, "selector", "l", "", "only objects whose labels match, as in kubectl")
}

func fieldSelectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVar(selector, "field-selector", "", "only objects whose fields match, as in kubectl")
}

func parseFields(filter *listing.Filter, selector string) (err error) {
	if selector == "" {
		return nil
	}
	if filter.Fields, err = fields.ParseSelector(selector); err != nil {
		return fault.Errorf("write it as for kubectl: status.phase!=Running,spec.nodeName=node-1", "bad field selector: %w", err)
	}
	return nil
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
	template, err := parseTemplate(o.output)
	if err := cmp.Or(err, parseFilter(&o.Filter, o.selector, o.grep), parseFields(&o.Filter, o.fieldSelector)); err != nil {
		return err
	}
	o.Wide = o.output == "wide"
	if len(args) == 0 && !o.Narrows() && !o.Deleted {
		if template != nil {
			return fault.Errorf("name a RESOURCE, or give a filter", "jsonpath and custom-columns show objects, and not the list of resources")
		}
		return listResources(ctx, a, o)
	}
	found, err := read(ctx, a, func(c *cluster.Cluster) (listed, error) { return o.list(ctx, c, args, template != nil) })
	if err != nil {
		return err
	}
	switch {
	case template != nil:
		for _, warning := range found.values.Warnings {
			a.warn("%s", warning)
		}
		err = (&objectPrinter{app: a, getOptions: getOptions{view: "stored", template: template}, objects: found.values.Objects()}).show()
	case o.output == "json":
		head := report.Listing{Header: report.NewHeader("Listing"), Source: found.source, Unread: found.Unread, Unsearched: found.Masked}
		err = render.JSONWith(a.Stdout, head, "objects", found.objects)
	case o.output == "name":
		err = a.writeNames(found.keys)
	case o.output == "jsonl":
		err = render.JSONLines(a.Stdout, found.objects)
	default:
		err = a.text(func(t *render.Text) {
			for i, list := range found.tables() {
				if i > 0 {
					t.Line()
				}
				t.Objects(list.Objects, render.ObjectColumns{Resource: len(args) == 0 || len(found.lists) > 1 || found.hasCategory, Deleted: o.Deleted, Wide: list.Columns})
			}
		})
	}
	if o.Deleted && found.source.Reach != "" && o.output != "json" && o.output != "jsonl" {
		a.warn("%s", found.source.Reach)
	}
	a.warnOfUnread(found.Unread, o.Filter)
	if found.Masked > 0 {
		a.warn("the hidden values of %s were not searched; --reveal searches them", report.Count(found.Masked, "object"))
	}
	err = cmp.Or(err, a.conclude(found.source))
	// Scripts rely on status 0 for the other filters and formats.
	if o.Fields != nil || found.hasCategory || template != nil || o.output == "name" {
		err = cmp.Or(err, cannotTellOf(found.Unread))
	}
	return err
}

func cannotTellOf(unread int) error {
	if unread > 0 {
		return errCannotTell
	}
	return nil
}

// listed has a list for each resource that was named, or one of all.
type listed struct {
	lists  []listing.List
	source report.Source
	listing.Unjudged
	values      *listing.Fetched // filled for a template
	hasCategory bool
}

func (o listOptions) list(ctx context.Context, c *cluster.Cluster, args []string, withValues bool) (found listed, err error) {
	resources := []*cluster.Resource{nil}
	if len(args) > 0 {
		choice, err := listing.Choose(ctx, c, args[0], o.Deleted)
		if err == nil {
			found.Unread, err = choice.Unread(ctx, c, o.Namespace, o.Deleted)
		}
		if err != nil {
			return listed{}, err
		}
		resources, found.hasCategory = choice.Resources, choice.HasCategory
	}
	found.values = &listing.Fetched{Cluster: c}
	for _, o.Resource = range resources {
		list, err := listing.ListObjects(ctx, c, o.ListRequest)
		if err == nil && withValues {
			err = found.values.AddListed(ctx, o.ListRequest, list)
		}
		if err != nil {
			return listed{}, err
		}
		found.lists, found.source = append(found.lists, list), list.Source
		found.Unread, found.Masked = found.Unread+list.Unread, found.Masked+list.Masked
	}
	return found, nil
}

func (l listed) objects(yield func(report.Object) bool) {
	for _, list := range l.lists {
		for o := range list.Objects {
			if !yield(o) {
				return
			}
		}
	}
}

func (l listed) keys(yield func(*cluster.Resource, string) bool) {
	for o := range l.objects {
		if !yield(l.values.Cluster.Named(o.Resource), o.Key) {
			return
		}
	}
}

// tables leaves out the empty lists, as kubectl does, unless no other is left.
func (l listed) tables() (lists []listing.List) {
	for _, list := range l.lists {
		for range list.Objects {
			lists = append(lists, list)
			break
		}
	}
	if lists == nil {
		return l.lists[:1]
	}
	return lists
}

func (a *app) warnOfUnread(count int, filter listing.Filter) {
	why := "sealed, damaged or not fully known"
	if filter.Fields != nil {
		why = "sealed, damaged, hidden or not converted"
	}
	if count > 0 {
		a.warn("%s could not be read (%s), and might match too", report.Count(count, "object"), why)
	}
}

func listResources(ctx context.Context, a *app, o listOptions) error {
	result, err := read(ctx, a, func(c *cluster.Cluster) (*audit.Result, error) {
		return audit.Run(ctx, c, audit.Options{Namespace: o.Namespace})
	})
	if err != nil {
		return err
	}
	doc := report.Listing{Header: report.NewHeader("Listing"), Source: result.Source, Resources: result.Report().Resources}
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
		err = emit(a, o.output, doc, func(t *render.Text, doc report.Listing) { t.Resources(doc.Resources, o.Wide) })
	}
	return cmp.Or(err, a.conclude(doc.Source))
}
