package cli

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/analysis/recovery"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/source"
)

type recoverOptions struct {
	recovery.Request
	undoOptions
	output, present string
}

// presentIsNewest is the word for the source's own newest revision.
const presentIsNewest = "newest"

func newRecoverCommand(a *app) *cobra.Command {
	var o recoverOptions
	cmd := &cobra.Command{
		Use:   "recover DIR (-n NAMESPACE | --group GROUP | RESOURCE/NAME... | --undo)",
		Short: "Write a plan that brings a namespace, an operator or objects back, or undoes changes",
		Long: `Recover changes nothing. It writes a private folder with manifests, summary.txt
and apply.sh, which needs only sh and kubectl. Read the summary, then run that.

The plan binds claims to their old volumes, restores the status of custom
resources, links owners again, and keeps Helm's releases and rollout history. It
leaves out finished Jobs and what controllers make again. Secrets need --reveal.

If what you name is gone and no revision is chosen, it goes back to just before
the deletion. It exits 4 if an object cannot be read; the folder is written too.

With --undo, the plan takes back the changes since --before, field by field. Later
edits stay. --by, -n and objects narrow it. Its apply.sh needs etcdscope too.`,
		Example: `  etcdscope recover plan -n shop --reveal -f nightly.db
  sudo etcdscope recover plan -n shop --reveal --at 30m --present newest
  etcdscope recover plan --group cert-manager.io --with-namespace cert-manager -f nightly.db
  etcdscope recover plan statefulset/db -n shop --to-namespace shop-copy -f nightly.db
  sudo etcdscope recover plan --undo --before nightly.db --by argocd-controller`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("namespace") && o.Namespace == "" {
				return fault.Errorf("is a shell variable unset?", "--namespace is empty")
			}
			if o.step {
				return runUndoStep(a, args[0])
			}
			if err := o.check(cmd); err != nil {
				return err
			}
			return runRecover(cmd.Context(), a, o, args)
		},
	}
	outputFlag(cmd, &o.output)
	flags := cmd.Flags()
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "this whole namespace; with --group or objects, only look there")
	flags.StringVar(&o.Group, "group", "", "the CRDs of this API group and of those below it, their objects, and what they own")
	flags.StringSliceVar(&o.WithNamespaces, "with-namespace", nil, "also this whole namespace, with its cluster roles and webhooks: where the operator runs")
	flags.StringVar(&o.ToNamespace, "to-namespace", "", "make a copy in this namespace, which takes nothing from the original")
	flags.StringVar(&o.present, "present", "", "leave out what exists in this snapshot, or with \""+presentIsNewest+"\" at the source's newest revision")
	flags.BoolVar(&o.Reveal, "reveal", false, "also write Secrets, Helm releases and what is encrypted at rest into the folder")
	o.register(cmd)
	return cmd
}

func (o *recoverOptions) complete(args []string) error {
	o.Path = args[0]
	for _, arg := range args[1:] {
		name, err := query.ParseName([]string{arg}, o.Namespace)
		if err != nil || !name.Single() {
			return fault.Errorf("write each object as RESOURCE/NAME, such as deployment/cart", "%q names no object", arg)
		}
		if o.ToNamespace != "" && name.Namespace != o.Namespace {
			return fault.Errorf("write it as RESOURCE/NAME", "--to-namespace copies from the namespace that -n names, and %q may be in another", arg)
		}
		o.Objects = append(o.Objects, name)
	}
	switch {
	case o.Path == "-":
		return fault.Errorf("give the name of a new folder", "a plan is several files, so it cannot go to standard output")
	case o.Namespace == "" && o.Group == "" && len(o.Objects) == 0 && !o.undo:
		return fault.Errorf("for example: etcdscope recover plan -n shop", "recover needs -n, --group or objects after DIR")
	case slices.Contains(o.WithNamespaces, ""):
		return fault.Errorf("is a shell variable unset?", "--with-namespace is empty")
	case o.ToNamespace == "":
	case o.Namespace == "" || o.Group != "" || len(o.WithNamespaces) > 0:
		return fault.Errorf("give -n, and no --group or --with-namespace", "--to-namespace copies from one namespace")
	case o.ToNamespace == o.Namespace:
		return fault.Errorf("leave out --to-namespace", "--to-namespace names the namespace itself")
	case len(validation.IsDNS1123Label(o.ToNamespace)) > 0:
		return fault.Errorf("use at most 63 lower-case letters, digits and hyphens", "%q cannot be the name of a namespace", o.ToNamespace)
	}
	o.Group = strings.ToLower(o.Group)
	return nil
}

func runRecover(ctx context.Context, a *app, o recoverOptions, args []string) error {
	if err := o.complete(args); err != nil {
		return err
	}
	if o.undo {
		return runUndo(ctx, a, o)
	}
	if o.present == "-" && a.source.parsed.File == "-" {
		return fault.Errorf("give one of them as a file", "standard input cannot be both the source and --present")
	}
	defer allowGarbage(usualGrowth, largeRoom)()
	var plan *recovery.Plan
	// The folder comes first, so that a name that is taken is refused before a long read.
	err := newfile.Folder(o.Path, func(add func(string, fs.FileMode, []byte) error) (err error) {
		if plan, err = a.planRecovery(ctx, o); err != nil {
			return err
		}
		return a.savePlan(ctx, plan.Script, func(t *render.Text) { t.RecoveryInFull(plan.Summary) }, add)
	})
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, o.output, plan.Summary, (*render.Text).Recovery), verdict(plan.Summary.Result))
}

func (a *app) planRecovery(ctx context.Context, o recoverOptions) (*recovery.Plan, error) {
	target, err := a.open(ctx, a.source.settings())
	if err != nil {
		return nil, err
	}
	present := target
	present.Revision, present.Chosen = 0, cluster.Chosen{}
	if o.present != "" && o.present != presentIsNewest {
		if present.Store, err = a.opener.File(ctx, o.present, source.Options{Decrypt: present.Decrypt}); err != nil {
			return nil, fmt.Errorf("--present: %w", err)
		}
	}
	return readOpen(ctx, a, target, func(c *cluster.Cluster) (_ *recovery.Plan, err error) {
		if o.present != "" {
			if o.Present, err = cluster.Open(ctx, present); err != nil {
				return nil, fmt.Errorf("--present: %w", err)
			}
		}
		return recovery.NewPlan(ctx, c, o.Request)
	})
}
