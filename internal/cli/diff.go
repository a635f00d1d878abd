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
	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
)

type diffOptions struct {
	compare.Options
	before           beforeFlags
	output, selector string
	summary          bool
	resources        []string
}

func newDiffCommand(a *app) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff BEFORE [AFTER] [RESOURCE...]",
		Short: "Say what changed between two stores, and whether a field was lost",
		Long: `Diff compares two states of a cluster, object by object, and keeps ordinary edits
apart from what a change of stored version took away. AFTER defaults to the
source. BEFORE may be left out with --before-revision or --demo.

Resources, -n, -l and --no-status narrow it; it is then no verdict on the whole.
-o unified shows each object that differs, old (-) and new (+), Secrets hidden.

It exits 3 if a field was lost, or if two stores differ at one revision, and 4 if
it cannot tell.`,
		Example: `  etcdscope diff --demo
  etcdscope diff before.db after.db
  sudo etcdscope diff --before-revision 48213 -o wide
  etcdscope diff before.db after.db deploy cm -n shop --no-status -o unified`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return runDiff(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "wide", "jsonl", "unified")
	namespaceFlags(cmd, &o.Namespace)
	selectorFlag(cmd, &o.selector)
	cmd.Flags().BoolVar(&o.NoStatus, "no-status", false, "leave out status, and the objects in which nothing else changed")
	o.before.registerRevision(cmd)
	cmd.Flags().BoolVar(&o.summary, "summary", false, "leave the objects out of the JSON")
	return cmd
}

// isStore tells a store from a resource. One that is misspelt must still be refused as a file.
func isStore(arg string) bool {
	_, err := os.Stat(arg)
	return err == nil || arg == "-" || strings.Contains(arg, "/") || slices.Contains([]string{".db", ".gz", ".tgz", ".zst", ".zip", ".tar", ".snap"}, filepath.Ext(arg))
}

// settle makes AFTER the source, so that it is opened as any other.
func (o *diffOptions) settle(source *sourceFlags, args []string) error {
	stores := 0
	if len(args) > 0 && o.before.revision == 0 && !source.demo {
		stores = 1
	}
	for stores < min(len(args), 2) && isStore(args[stores]) {
		stores++
	}
	args, o.resources = args[:stores], args[stores:]
	var filter listing.Filter
	if err := parseFilter(&filter, o.selector, ""); err != nil {
		return err
	}
	o.Selector, o.Whole, o.Objects = filter.Selector, o.output == "wide", o.output == "unified"
	if len(args) > 0 {
		o.before.path = args[0]
	}
	switch {
	case len(args) == 0 && o.before.revision == 0 && !source.demo:
		hint := "name a snapshot, or take it from history with --before-revision"
		if source.file == "" {
			hint = fmt.Sprintf("`%s` saves one, and --before-revision takes it from history", source.repeat().Newest().Etcdscope("snapshot", "before.db"))
		}
		return fault.Errorf(hint, "diff needs BEFORE")
	case len(args) == 2 && source.named():
		return fault.Errorf("leave out AFTER, or the flag", "AFTER and a source flag each name the later store")
	case len(args) == 2:
		return source.flags.Set("file", args[1])
	}
	return nil
}

func runDiff(ctx context.Context, a *app, o diffOptions, args []string) error {
	if err := o.settle(&a.source, args); err != nil {
		return err
	}
	result, err := readWithBefore(ctx, a, o.before, func(after, before *cluster.Cluster) (*compare.Result, error) {
		return compare.Review(ctx, before, after, o.resources, o.Options)
	})
	if err != nil {
		return err
	}
	doc := result.Report()
	for _, warning := range doc.Warnings {
		a.warn("%s", warning)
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
		flushErr := a.text(func(t *render.Text) { err = t.DiffUnified(doc, result.Changes()) })
		err = cmp.Or(err, flushErr)
	case o.output == "wide":
		err = a.text(func(t *render.Text) { t.DiffInFull(doc, result.Changes()) })
	default:
		err = a.text(func(t *render.Text) { t.Diff(doc) })
	}
	if err != nil {
		return err
	}
	return verdict(doc.Result)
}
