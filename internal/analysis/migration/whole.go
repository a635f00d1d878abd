package migration

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// PlanRequest asks for the whole way of a migration, as one script.
type PlanRequest struct {
	Request
	// PinDefaults writes into etcd the defaults that are now only added on a read.
	PinDefaults bool
	// Path is the folder that the plan is for.
	Path string
}

// Plan is a summary, and the script that carries it out. That is nil if no plan is safe.
type Plan struct {
	Summary report.MigrationPlan
	Script  *script.Script
}

// NewPlan plans each CRD for which every write is safe, and leaves the others out.
func NewPlan(ctx context.Context, c *cluster.Cluster, request PlanRequest) (*Plan, error) {
	result, subjects, err := request.read(ctx, c)
	if err != nil {
		return nil, err
	}
	whole := remedy.Migration{Live: isLive(result.Source), Store: c.Flags.Newest(), Retire: request.Retire}
	if whole.Migrator, err = remedy.FindMigrator(ctx, c, result.Migrations); err != nil {
		return nil, err
	}
	if whole.ClusterUID, err = clusterUID(ctx, c); err != nil {
		return nil, err
	}
	routes, err := request.routes(ctx, subjects, whole.Migrator)
	if err != nil {
		return nil, err
	}
	doc := report.MigrationPlan{Header: report.NewHeader("MigrationPlan"), Source: result.Source, Retire: request.Retire, Result: report.Pass}
	doc.Coverage.Add(result.Source.Coverage()...)
	writes := false
	for _, r := range routes {
		summary := r.summary(whole)
		doc.Resources, writes = append(doc.Resources, summary), writes || len(summary.Does) > 0
		if doc.Coverage.Add(slices.Concat(r.unseen, r.unread)...); summary.LeftOut {
			whole.LeftOut = append(whole.LeftOut, r.Name)
		} else {
			whole.CRDs, whole.Retire = append(whole.CRDs, &r.CRDMigration), r.retire
		}
	}
	if !writes && len(whole.LeftOut) > 0 {
		doc.Result = report.Fail
		return &Plan{Summary: doc}, nil
	}
	whole.Verify = request.verify(c)
	doc.Path, doc.Notes = request.Path, notesOn(whole)
	doc.Steps = []report.Step{
		{Why: "See what would happen:", Command: script.Command(request.Path).With("--dry-run")},
		{Why: "Migrate. It goes on after an interruption, and can be run again:", Command: script.Command(request.Path)},
	}
	plan := &Plan{Summary: doc}
	plan.Script, err = whole.Script()
	return plan, err
}

func (r PlanRequest) read(ctx context.Context, c *cluster.Cluster) (*audit.Result, []*subject, error) {
	for _, resource := range r.Resources {
		if resource.Type != report.Custom && resource.Type != report.Orphaned {
			return nil, nil, fault.Errorf(fmt.Sprintf("`%s` prints the one step that it needs", c.Flags.Etcdscope("verify", resource.Name)),
				"migrate is for custom resources, and %s has no CRD", resource.Name)
		}
	}
	resources, err := r.resources(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	if len(resources) == 0 {
		return nil, nil, fault.Errorf("is it the store that the cluster keeps its CRDs in?", "this store has no CRD, so there is nothing to migrate")
	}
	result, err := audit.Run(ctx, c, audit.Options{Resources: resources, SkipClock: true})
	if err != nil {
		return nil, nil, err
	}
	subjects, err := r.subjects(ctx, c, result)
	return result, subjects, err
}

// routes plans the CRDs first, and then their dependents, which may be objects of those that are migrated.
func (r PlanRequest) routes(ctx context.Context, subjects []*subject, migrator remedy.Migrator) (routes []*route, err error) {
	var bytes int64
	for _, s := range subjects {
		s.migrator = migrator
		next := &route{subject: s, first: remedy.Plan{Cluster: s.cluster, Migrator: migrator}}
		if err := next.planObjects(ctx, r.PinDefaults, &bytes); err != nil {
			return nil, err
		}
		routes = append(routes, next)
	}
	// A route that is left out for its dependents migrates nothing, and another may have relied on that.
	for settled := false; !settled; {
		settled = true
		for _, next := range routes {
			was := next.isLeftOut()
			if err := next.planDependents(ctx, routes); err != nil {
				return nil, err
			}
			settled = settled && next.isLeftOut() == was
		}
	}
	for _, next := range routes {
		if next.steps, err = next.first.Steps(); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

// verify is the script's last step. It allows what the user did, and no more.
func (r PlanRequest) verify(c *cluster.Cluster) report.Command {
	gate := r.withScope(c.Flags.Newest().Etcdscope("verify", query.Names(r.Resources)...))
	if r.Webhook != "" {
		gate = gate.With("--webhook=" + r.Webhook)
	}
	for _, allowance := range r.Allowed {
		gate = gate.With("--allow=" + allowance.String())
	}
	return gate
}

func notesOn(whole remedy.Migration) (notes []string) {
	if names := whole.GoneNamespaces(); len(names) > 0 {
		notes = append(notes, "apply.sh creates namespace "+some(names)+" again: objects are left in it, and cannot be written without it")
	}
	if len(whole.LeftOut) > 0 {
		notes = append(notes, "apply.sh will exit 3, because the plan leaves out "+some(whole.LeftOut))
	}
	if whole.Live {
		return append(notes, "apply.sh first saves "+remedy.SnapshotName+" in the folder: your backup, and the --before of the proof. It holds every Secret")
	}
	notes = append(notes, "this plan is made from a file, so save a fresh backup yourself")
	if slices.ContainsFunc(whole.CRDs, (*remedy.CRDMigration).Stale) {
		notes = append(notes, "apply.sh stops before the trim of storedVersions, and asks for a new snapshot")
	}
	return notes
}

// clusterUID is that of the namespace kube-system, or "".
func clusterUID(ctx context.Context, c *cluster.Cluster) (uid string, _ error) {
	namespaces := c.Named("namespaces")
	record, found, err := source.Get(ctx, c.View, namespaces.Key("", metav1.NamespaceSystem))
	if found {
		stored := query.NewReader(c, false).Open(cluster.Entry{Record: record, Resource: namespaces}).Stored()
		uid, _, _ = unstructured.NestedString(stored, "metadata", "uid")
	}
	return uid, err
}
