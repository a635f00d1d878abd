package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
)

type diffOptions struct {
	before  beforeFlags
	output  string
	summary bool
}

func newDiffCommand(a *app) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff BEFORE [AFTER]",
		Short: "Say what changed between two stores, and whether a field was lost",
		Long: `Diff compares two states of a cluster, object by object, and keeps ordinary edits
apart from what a change of stored version took away. AFTER defaults to the
source. BEFORE may be left out with --before-revision or --demo.

It exits 3 if a field was lost, or if two stores differ at one revision, and 4 if
it cannot tell.`,
		Example: `  etcdscope diff --demo
  etcdscope diff before.db after.db
  sudo etcdscope diff --before-revision 48213 -o wide`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return runDiff(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "wide", "jsonl")
	refuseNamespace(cmd)
	o.before.registerRevision(cmd)
	cmd.Flags().BoolVar(&o.summary, "summary", false, "leave the objects out of the JSON")
	return cmd
}

// settle makes AFTER the source, so that it is opened as any other.
func (o *diffOptions) settle(source *sourceFlags, args []string) error {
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
		return compare.Stores(ctx, before, after, compare.Options{Whole: o.output == "wide"})
	})
	if err != nil {
		return err
	}
	doc := result.Report()
	for _, warning := range doc.Warnings {
		a.warn("%s", warning)
	}
	switch {
	case o.output == "jsonl":
		err = render.JSONLines(a.Stdout, result.Changes())
	case o.output == "json" && o.summary:
		err = render.JSON(a.Stdout, doc)
	case o.output == "json":
		err = render.JSONWith(a.Stdout, doc, "objects", result.Changes())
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
