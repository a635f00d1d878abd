package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
)

type diffOptions struct {
	compare.Options
	before           open.Earlier
	output, selector string
	summary, leaked  bool
}

func newDiffCommand(a *app) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff BEFORE [AFTER] [RESOURCE...]",
		Short: "Say what changed between two stores, and whether a field was lost",
		Long: `Diff compares two states of a cluster, object by object, and keeps ordinary edits
apart from what a change of stored version took away. AFTER defaults to the
source. BEFORE may be left out with --before-revision or --demo.
Each value that left such an object must have moved, or come back through --webhook.

Resources, -n, -l and --no-status narrow it; it is then no verdict on the whole.
-o unified shows each object that differs, old (-) and new (+), Secrets hidden.

It exits 3 if a field was lost, or if two stores differ at one revision, and 4 if
it cannot tell.`,
		Example: `  etcdscope diff --demo
  etcdscope diff before.db after.db
  sudo etcdscope diff stolen.db --leaked --encryption-provider-config enc.yaml
  sudo etcdscope diff --before-revision 48213 -o wide
  etcdscope diff before.db after.db deploy cm -n shop --no-status -o unified`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return runDiff(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "wide", "jsonl", "unified")
	namespaceFlags(cmd, &o.Namespace)
	selectorFlag(cmd, &o.selector)
	cmd.Flags().BoolVar(&o.NoStatus, "no-status", false, "leave out status, and the objects in which nothing else changed")
	webhookFlag(cmd, &o.Webhook)
	registerBeforeRevision(cmd, &o.before)
	cmd.Flags().BoolVar(&o.summary, "summary", false, "leave the objects out of the JSON")
	cmd.Flags().BoolVar(&o.leaked, "leaked", false, "BEFORE has leaked: list the Secrets that still hold its values, and exit 3 if there is one")
	return cmd
}

// isStore tells a store from a resource. One that is misspelt must still be refused as a file.
func isStore(arg string) bool {
	_, err := os.Stat(arg)
	return err == nil || arg == "-" || strings.Contains(arg, "/") || slices.Contains([]string{".db", ".gz", ".tgz", ".zst", ".zip", ".tar", ".snap"}, filepath.Ext(arg))
}

// operands takes the stores off the arguments. AFTER becomes the source.
func (o *diffOptions) operands(settings open.Settings, args []string) (_ open.Settings, resources []string, _ error) {
	needsBefore, stores := o.before.Revision == 0 && settings.Sample == "", 0
	if len(args) > 0 && needsBefore {
		stores = 1
	}
	for stores < min(len(args), 2) && isStore(args[stores]) {
		stores++
	}
	switch {
	case stores == 0 && needsBefore:
		hint := "name a snapshot, or take it from history with --before-revision"
		if settings.File == "" {
			hint = fmt.Sprintf("`%s` saves one, and --before-revision takes it from history", settings.Flags.Newest().Etcdscope("snapshot", "before.db"))
		}
		return settings, nil, fault.Errorf(hint, "diff needs BEFORE")
	case stores == 2 && settings.Named():
		return settings, nil, fault.Errorf("leave out AFTER, or the flag", "AFTER and a source flag each name the later store")
	case stores == 2:
		settings = settings.WithFile(args[1])
	}
	if stores > 0 {
		o.before.Path = args[0]
	}
	return settings, args[stores:], nil
}

func runDiff(ctx context.Context, a *app, o diffOptions, args []string) error {
	filter, filterErr := query.ParseFilter(o.selector, "", "")
	settings, resources, err := o.operands(a.source.settings(), args)
	if err := cmp.Or(filterErr, err); err != nil {
		return err
	}
	defer allowGarbage(usualGrowth, usualRoom)()
	o.Selector, o.Whole = filter.Labels, o.output == "wide"
	o.NoPaths = o.output == "text" || o.output == "unified" || o.output == "json" && o.summary
	stores, err := a.openPair(ctx, settings, o.before)
	if err != nil {
		return err
	}
	if o.leaked {
		return runLeaked(ctx, a, o, stores, resources)
	}
	result, err := readPair(ctx, a, stores, func(after, before *cluster.Cluster) (*compare.Result, error) {
		return compare.Review(ctx, before, after, resources, o.Options)
	})
	if err != nil {
		return err
	}
	doc := result.Report()
	for _, warning := range doc.Warnings {
		a.warn("%s", warning)
	}
	if slices.Contains(doc.Narrowed, "secrets") && o.output == "text" {
		a.warn("if BEFORE has leaked, --leaked lists the Secrets to rotate")
	}
	if doc.Narrowed != nil && o.output == "jsonl" {
		a.warn("narrowed to %s: this is no verdict on the whole store", strings.Join(doc.Narrowed, ", "))
	}
	switch {
	case o.output == "jsonl":
		err = render.JSONLines(a.Stdout, result.Changes())
	case o.output == "json" && o.summary:
		err = render.JSON(a.Stdout, doc)
	case o.output == "json":
		err = render.JSONWith(a.Stdout, doc, "objects", result.Changes())
	case o.output == "unified":
		flushErr := a.text(func(t *render.Text) { err = t.DiffUnified(doc, result.WithObjects(ctx)) })
		err = cmp.Or(err, flushErr)
	case o.output == "wide":
		err = a.text(func(t *render.Text) { t.DiffInFull(doc, result.Changes()) })
	default:
		err = a.text(func(t *render.Text) { t.Diff(doc) })
	}
	return cmp.Or(err, verdict(doc.Result))
}
