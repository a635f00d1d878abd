package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/undo"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
)

type undoOptions struct {
	undo, step bool
	good       open.Earlier
	by         string
}

func (o *undoOptions) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.undo, "undo", false, "take back the changes since --before, field by field")
	flags.StringVar(&o.good.Path, "before", "", "with --undo: a snapshot of the good state")
	registerBeforeRevision(cmd, &o.good)
	flags.StringVar(&o.by, "by", "", "with --undo: only the changes of this field manager")
	flags.BoolVar(&o.step, "undo-step", false, "for apply.sh: print the next patch for the object on standard input")
	flags.Lookup("undo-step").Hidden = true
}

func (o *undoOptions) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case !o.undo && slices.ContainsFunc([]string{"before", "before-revision", "by"}, given):
		return fault.Errorf("add --undo; to bring back what was deleted, give the older snapshot as -f",
			"--before and --by go with --undo")
	case !o.undo:
	case o.good == open.Earlier{}:
		return fault.Errorf("give a snapshot as --before, or --before-revision, which `etcdscope timeline` shows", "--undo needs the good state")
	case given("by") && o.by == "":
		return fault.Errorf("is a shell variable unset?", "--by is empty")
	case slices.ContainsFunc([]string{"group", "with-namespace", "to-namespace", "present"}, given):
		return fault.Errorf("narrow it with --by, -n or objects", "--undo takes no --group, --with-namespace, --to-namespace or --present")
	}
	return nil
}

func runUndo(ctx context.Context, a *app, o recoverOptions) error {
	request := undo.Request{By: o.by, Namespace: o.Namespace, Objects: o.Objects, Reveal: o.Reveal, Path: o.Path}
	defer allowGarbage(usualGrowth, usualRoom)()
	var plan *undo.Plan
	err := newfile.Folder(o.Path, func(add func(string, fs.FileMode, []byte) error) error {
		stores, err := a.openPair(ctx, a.source.settings(), o.good)
		if err != nil {
			return err
		}
		plan, err = readPair(ctx, a, stores, func(now, good *cluster.Cluster) (*undo.Plan, error) {
			return undo.NewPlan(ctx, good, now, request)
		})
		if err != nil {
			return err
		}
		return a.savePlan(ctx, plan.Script, func(t *render.Text) { t.UndoInFull(plan.Summary) }, add)
	})
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, o.output, plan.Summary, (*render.Text).Undo), verdict(plan.Summary.Result))
}

// runUndoStep answers the runner's amend: the patch, or an empty line, and then a line for each field that is left.
func runUndoStep(a *app, path string) error {
	planned, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	stdin, err := a.pipedStdin()
	if err != nil {
		return err
	}
	current, err := io.ReadAll(&limit.Reader{Reader: stdin, Max: manifest.MaxFileBytes, Err: errors.New("standard input is too large for an object")})
	if err != nil {
		return err
	}
	step, err := undo.Next(planned, current)
	if err != nil {
		return fault.Errorf("make the plan again", "%s: %w", path, err)
	}
	if step.Patch == nil {
		fmt.Fprintln(a.Stdout)
	} else if err := render.JSONLines(a.Stdout, slices.Values([][]any{script.Unstructured(step.Patch)})); err != nil {
		return err
	}
	for _, left := range step.Left {
		fmt.Fprintln(a.Stdout, render.Safe(left))
	}
	return nil
}
