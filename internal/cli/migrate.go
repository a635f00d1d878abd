package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/analysis/migration/repair"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

func newMigrateCommand(a *app) *cobra.Command {
	var request migration.PlanRequest
	var output string
	cmd := &cobra.Command{
		Use:   "migrate DIR (RESOURCE... | --group GROUP | --all)",
		Short: "Write a plan that takes the migration of CRDs to its end",
		Long: `Migrate changes nothing. It writes a private folder with summary.txt and
apply.sh, which needs kubectl and etcdscope. Read the summary, then run that.

The script saves a snapshot, repairs managedFields and ownerReferences, runs all
migrations together, and trims storedVersions once etcd shows that it may. Each
write is tried first. A CRD whose write would lose a value or an owner is left out.

It exits 0 with a plan, and 3 if none is safe.`,
		Example: `  sudo etcdscope migrate plan --group example.com --retire v1beta1
  etcdscope migrate plan crontabs --demo
  sudo etcdscope migrate plan widgets.example.com --pin-defaults`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch request.Path = args[0]; {
			case request.Path == "-":
				return fault.Errorf("give the name of a new folder", "a plan is several files, so it cannot go to standard output")
			case (request.All || request.Group != "") == (len(args) > 1) || request.All && request.Group != "":
				return fault.Errorf("for example: etcdscope migrate plan crontabs.example.com", "after DIR, give either resources, --group or --all")
			}
			doc, err := a.saveMigration(cmd.Context(), request, args[1:])
			if err != nil {
				return err
			}
			return cmp.Or(emit(a, output, doc, (*render.Text).MigrationPlan), verdict(doc.Result))
		},
	}
	outputFlag(cmd, &output)
	refuseNamespace(cmd)
	webhookFlag(cmd, &request.Webhook)
	allowFlag(cmd, &request.Allowed, migration.Allowable)
	groupFlag(cmd, &request.Group)
	flags := cmd.Flags()
	flags.BoolVar(&request.All, "all", false, "every custom resource")
	flags.StringVar(&request.Retire, "retire", "", "also repair what names this version, so that it can leave the CRD")
	flags.BoolVar(&request.PinDefaults, "pin-defaults", false, "write read-time defaults into the objects, so that a later change of a default leaves them alone")
	return cmd
}

func (a *app) saveMigration(ctx context.Context, request migration.PlanRequest, names []string) (doc report.MigrationPlan, _ error) {
	defer allowGarbage(usualGrowth, usualRoom)()
	errNoPlan := errors.New("no plan is safe")
	// The folder comes first, so that a name that is taken is refused before a long read.
	err := newfile.Folder(request.Path, func(add func(string, fs.FileMode, []byte) error) error {
		plan, err := read(ctx, a, func(c *cluster.Cluster) (_ *migration.Plan, err error) {
			if request.Resources, err = query.Resources(ctx, c, names...); err != nil {
				return nil, err
			}
			return migration.NewPlan(ctx, c, request)
		})
		if err != nil {
			return err
		}
		if doc = plan.Summary; plan.Script == nil {
			return errNoPlan
		}
		return a.savePlan(ctx, plan.Script, func(t *render.Text) { t.MigrationPlan(doc) }, add)
	})
	if errors.Is(err, errNoPlan) {
		return doc, nil
	}
	return doc, err
}

// newPatchesCommand is hidden, because only a migration's script calls it.
func newPatchesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:    "patches JOB",
		Short:  "Print the patches of a plan's job, for the objects on standard input",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var job remedy.Job
			text, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			if json.Unmarshal(text, &job) != nil {
				return fault.Errorf("make a new plan", "%s is no job", args[0])
			}
			batches, err := repair.Batches(cmd.Context(), job, a.Stdin)
			if _, unsafe := errors.AsType[repair.Unsafe](err); unsafe {
				a.warn("nothing is written: %s", err)
				return verdict(report.Fail)
			}
			if err != nil {
				return fmt.Errorf("no patches: %w", err)
			}
			return batches.Print(a.Stdout)
		},
	}
}
