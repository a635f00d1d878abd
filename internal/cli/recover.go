package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/analysis/recovery"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/source"
)

type recoverOptions struct {
	recovery.Request
	output, present string
}

// presentIsNewest is the word for the source's own newest revision.
const presentIsNewest = "newest"

func newRecoverCommand(a *app) *cobra.Command {
	var o recoverOptions
	cmd := &cobra.Command{
		Use:   "recover DIR (-n NAMESPACE | --group GROUP | RESOURCE/NAME...)",
		Short: "Write a plan that brings a namespace, an operator or objects back",
		Long: `Recover changes nothing. It writes a private folder with manifests, summary.txt
and apply.sh, which needs only sh and kubectl. Read the summary, then run that.

The plan binds claims to their old volumes, restores the status of custom
resources, links owners again, and keeps Helm's releases and rollout history. It
leaves out finished Jobs and what controllers make again. Secrets need --reveal.

If what you name is gone and no revision is chosen, it goes back to just before
the deletion. It exits 4 if an object cannot be read; the folder is written too.`,
		Example: `  etcdscope recover plan -n shop --reveal -f nightly.db
  sudo etcdscope recover plan -n shop --reveal --at 30m --present newest
  etcdscope recover plan --group cert-manager.io --with-namespace cert-manager -f nightly.db
  etcdscope recover plan statefulset/db -n shop --to-namespace shop-copy -f nightly.db`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range []string{"namespace", "group", "to-namespace", "present"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return fault.Errorf("is a shell variable unset?", "--%s is empty", name)
				}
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
	return cmd
}

func (o *recoverOptions) settle(args []string) error {
	o.Path = args[0]
	for _, arg := range args[1:] {
		name, err := listing.ParseName([]string{arg}, o.Namespace)
		if err != nil || name.Key == "" && name.Name == "" {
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
	case o.Namespace == "" && o.Group == "" && len(o.Objects) == 0:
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
	if err := o.settle(args); err != nil {
		return err
	}
	if o.present == "-" && a.source.file == "-" {
		return fault.Errorf("give one of them as a file", "standard input cannot be both the source and --present")
	}
	var plan *recovery.Plan
	// The folder comes first, so that a name that is taken is refused before a long read.
	err := newfile.Folder(o.Path, func(add func(string, fs.FileMode, []byte) error) (err error) {
		if plan, err = a.planRecovery(ctx, o); err != nil {
			return err
		}
		return savePlan(ctx, plan, add)
	})
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, o.output, plan.Summary, (*render.Text).Recovery), verdict(plan.Summary.Result))
}

func (a *app) planRecovery(ctx context.Context, o recoverOptions) (*recovery.Plan, error) {
	present, err := a.target(ctx)
	if err != nil {
		return nil, err
	}
	present.Revision, present.Chosen = 0, cluster.Chosen{}
	if o.present != "" && o.present != presentIsNewest {
		if present.Store, err = a.openFile(ctx, o.present, source.Options{}); err != nil {
			return nil, fmt.Errorf("--present: %w", err)
		}
	}
	return read(ctx, a, func(c *cluster.Cluster) (_ *recovery.Plan, err error) {
		if o.present != "" {
			if o.Present, err = cluster.Open(ctx, present); err != nil {
				return nil, fmt.Errorf("--present: %w", err)
			}
		}
		return recovery.NewPlan(ctx, c, o.Request)
	})
}

func savePlan(ctx context.Context, plan *recovery.Plan, add func(string, fs.FileMode, []byte) error) error {
	for _, file := range plan.Script.Files() {
		text, err := render.YAML(file.Content)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := add(file.Path, 0o600, text); err != nil {
			return err
		}
	}
	var summary bytes.Buffer
	t := render.NewText(&summary, width(&summary), false)
	t.RecoveryInFull(plan.Summary)
	return cmp.Or(t.Flush(), add("summary.txt", 0o600, summary.Bytes()), add(remedy.ScriptName, 0o700, plan.Script.Text()))
}
