// Package recovery plans how a namespace, an operator or some objects come back to working order.
//
// Everything is created without ownerReferences, data before whatever would generate it anew, and
// is linked to its owners once they exist. So no operator makes a new password or an empty volume first, and
// the garbage collector never sees a UID that is gone.
package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The resources that a plan treats apart.
const (
	namespaces          = "namespaces"
	accounts            = "serviceaccounts"
	secrets             = "secrets"
	configMaps          = "configmaps"
	services            = "services"
	pods                = "pods"
	claims              = "persistentvolumeclaims"
	volumes             = "persistentvolumes"
	jobs                = "jobs.batch"
	cronJobs            = "cronjobs.batch"
	deployments         = "deployments.apps"
	statefulSets        = "statefulsets.apps"
	daemonSets          = "daemonsets.apps"
	replicaSets         = "replicasets.apps"
	controllerRevisions = "controllerrevisions.apps"
	priorityClasses     = "priorityclasses.scheduling.k8s.io"
	runtimeClasses      = "runtimeclasses.node.k8s.io"
	roles               = "roles.rbac.authorization.k8s.io"
	roleBindings        = "rolebindings.rbac.authorization.k8s.io"
	clusterRoles        = "clusterroles.rbac.authorization.k8s.io"
	clusterRoleBindings = "clusterrolebindings.rbac.authorization.k8s.io"
	validatingWebhooks  = "validatingwebhookconfigurations.admissionregistration.k8s.io"
	mutatingWebhooks    = "mutatingwebhookconfigurations.admissionregistration.k8s.io"
	apiServices         = "apiservices.apiregistration.k8s.io"
)

// Request says what to bring back.
type Request struct {
	// Namespace alone is a whole namespace. With Group or Objects it narrows them.
	Namespace string
	Group     string
	Objects   []query.Name
	// WithNamespaces come whole, with the cluster-wide objects that point into them.
	WithNamespaces []string
	ToNamespace    string
	Reveal         bool
	// Present, if set, is a state whose objects are left out.
	Present *cluster.Cluster
	// Path is the folder that the plan is for.
	Path string
}

func (r Request) wholeNamespace() bool { return r.Group == "" && len(r.Objects) == 0 }

// wholeNamespaces are those that come with all that is in them.
func (r Request) wholeNamespaces() []string {
	if r.wholeNamespace() {
		return append([]string{r.Namespace}, r.WithNamespaces...)
	}
	return r.WithNamespaces
}

func (r Request) scope() string {
	var parts []string
	if r.Group != "" {
		parts = append(parts, "group "+r.Group)
	}
	for _, name := range r.Objects {
		parts = append(parts, cmp.Or(name.Key, name.Resource+"/"+name.Name))
	}
	scope := "namespace " + r.Namespace
	if len(parts) > 0 && r.Namespace != "" {
		scope = strings.Join(parts, ", ") + " in " + scope
	} else if len(parts) > 0 {
		scope = strings.Join(parts, ", ")
	}
	for _, namespace := range r.WithNamespaces {
		scope += ", with namespace " + namespace
	}
	return scope
}

// Plan is a summary, and the script that carries it out. The script's files are read from the store as they are
// written, so take them under source.Checked.
type Plan struct {
	Summary report.Recovery
	Script  *script.Script
}

type planner struct {
	Request
	past *state
	// newest is the source at its last revision. latest is Present if that is given, and otherwise newest.
	newest, latest *cluster.Cluster
	// inLatest remembers what was looked up there, by key.
	inLatest     map[string]*item
	latestOpener *opener

	chosen []*item
	byKey  map[string]*item
	byUID  map[types.UID]*item
	// containers are the keys of the CRDs and Namespaces that were named or are owned, and so come with their objects.
	containers map[string]bool
	// missed are the keys that a chosen object needs, and the source lacks, with those objects.
	missed map[string][]*item
	// losses are what the script must tell of, because it cannot find them itself. They hold no stored text.
	losses []string
	// emptying is set if the deletion had begun in the state that was read.
	emptying bool

	// room is what is left of keptBytes.
	room   int
	buffer []byte

	// originals are the volumes that a copy must not get.
	originals []*script.Object

	summary report.Recovery
	script  *script.Script
}

// NewPlan reads the cluster, at an earlier revision if none was chosen and what is asked for is gone.
func NewPlan(ctx context.Context, c *cluster.Cluster, request Request) (*Plan, error) {
	p := &planner{Request: request, byKey: map[string]*item{}, byUID: map[types.UID]*item{}, inLatest: map[string]*item{}, missed: map[string][]*item{}}
	p.containers, p.room = map[string]bool{}, keptBytes
	p.summary = report.Recovery{
		Header: report.NewHeader("Recovery"), Path: request.Path, Scope: request.scope(), ToNamespace: request.ToNamespace,
	}
	if err := p.open(ctx, c); err != nil {
		return nil, err
	}
	for _, stage := range []func(context.Context) error{p.choose, p.listDeleted, p.judge, p.warnOfWebhooks, p.describeSources, p.write} {
		if err := stage(ctx); p.past.err != nil || err != nil {
			return nil, cmp.Or(p.past.err, err)
		}
	}
	p.summarize()
	return &Plan{p.summary, p.script}, nil
}

func (p *planner) note(format string, args ...any) {
	p.summary.Notes = append(p.summary.Notes, fmt.Sprintf(format, args...))
}

func (p *planner) warn(about report.ObjectName, messages ...string) {
	for _, message := range messages {
		p.summary.Warnings = append(p.summary.Warnings, report.RecoveryWarning{ObjectName: about, Message: message})
	}
}

func (p *planner) describeSources(ctx context.Context) (err error) {
	if p.summary.Source, err = p.past.Source(ctx); err != nil {
		return err
	}
	resources, err := p.past.Known(ctx)
	gaps := query.Coverage(p.summary.Source, slices.DeleteFunc(resources, func(r *cluster.Resource) bool { return !p.mayNeed(r) })...).AsShown()
	for _, sentence := range gaps.Sentences() {
		p.note("the plan may lack objects: %s", sentence)
	}
	p.summary.Coverage.Add(gaps...)
	if err != nil || p.Present == nil {
		return err
	}
	present, err := p.Present.Source(ctx)
	p.summary.Present = &present
	return err
}

// mayNeed reports whether a resource could have objects for the plan. Any in a namespace may have an owner in it.
func (p *planner) mayNeed(resource *cluster.Resource) bool {
	if resource.Name == "events" || resource.Name == "leases.coordination.k8s.io" || resource.Internal {
		return false // they never come back unasked
	}
	return resource.Namespaced || !p.wholeNamespace() || len(p.WithNamespaces) > 0 || resource.Name == volumes || resource.Name == namespaces
}

func (p *planner) summarize() {
	for _, it := range p.chosen {
		if it.omission != "" {
			p.summary.LeftOut = append(p.summary.LeftOut, report.OmittedObject{ObjectName: it.ObjectName, Reason: it.omission, Why: it.why})
		}
		if it.omission == report.OmittedUnreadable {
			p.summary.Coverage.AddObjects(report.Gap{Cause: query.GapOf(it.object()).Cause, Resource: it.Resource, Why: "cannot be brought back"}, 1, it.key)
		}
	}
	p.summary.Result = p.summary.Coverage.Result()
	if p.Group != "" && len(p.WithNamespaces) == 0 {
		p.note("the operator itself is not in the plan: install it after apply.sh, or add its namespace with --with-namespace")
	}
	if len(p.summary.Restored) > 0 {
		p.summary.Steps = remedy.RunScript(p.Path, p.newest.Flags)
	}
}
