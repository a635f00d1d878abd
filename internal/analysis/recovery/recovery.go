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
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/remedy"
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
	Objects   []listing.Name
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

// Plan is a summary, and the script that carries it out.
type Plan struct {
	Summary report.Recovery
	Script  *remedy.Script
}

// item is an object of the source.
type item struct {
	report.ObjectName
	entry  cluster.Entry
	object *object.Object
	// stored is masked without reveal, and empty if the object cannot be read.
	stored unstructured.Unstructured
	// named is set if the user asked for this very object.
	named bool
	// users are the chosen objects that cannot work without it.
	users []*item

	omission   report.OmitReason
	why        string
	recreation *object.Recreation // nil if it is left out
	handle     *remedy.Handle
}

func (i *item) text(path ...string) string {
	text, _, _ := unstructured.NestedString(i.stored.Object, path...)
	return text
}

func (i *item) number(path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(i.stored.Object, path...)
	return number
}

// deleting is false for nil.
func (i *item) deleting() bool { return i != nil && i.stored.GetDeletionTimestamp() != nil }

// staysAway reports whether the object's work is over, or the cluster makes another. It is false for nil.
func (i *item) staysAway() bool {
	return i != nil && (i.omission == report.OmittedFinished || i.omission == report.OmittedRegenerated)
}

func (i *item) omit(reason report.OmitReason, why string) {
	i.omission, i.why, i.recreation = reason, why, nil
}

type planner struct {
	Request
	past *state
	// newest is the source at its last revision. latest is Present if that is given, and otherwise newest.
	newest, latest *cluster.Cluster
	// inLatest remembers what was looked up there, by key.
	inLatest map[string]*item

	chosen []*item
	byKey  map[string]*item
	byUID  map[types.UID]*item
	// missed are the keys that a chosen object needs, and the source lacks.
	missed map[string]bool
	// emptying is set if the deletion had begun in the state that was read.
	emptying bool

	// originals are the volumes that a copy must not get.
	originals []*remedy.Handle

	summary report.Recovery
	script  remedy.Script
}

// NewPlan reads the cluster, at an earlier revision if none was chosen and what is asked for is gone.
func NewPlan(ctx context.Context, c *cluster.Cluster, request Request) (*Plan, error) {
	p := &planner{Request: request, byKey: map[string]*item{}, byUID: map[types.UID]*item{}, inLatest: map[string]*item{}, missed: map[string]bool{}}
	p.summary = report.Recovery{
		Header: report.NewHeader("Recovery"), Path: request.Path, Scope: request.scope(), ToNamespace: request.ToNamespace, Result: report.Pass,
	}
	if err := p.open(ctx, c); err != nil {
		return nil, err
	}
	for _, stage := range []func(context.Context) error{p.choose, p.listDeleted, p.judge, p.warnOfWebhooks, p.describeSources, p.write} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	p.summarize()
	return &Plan{p.summary, &p.script}, nil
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
	if p.summary.Source.Distrust() != "" {
		p.summary.Result = report.Unknown
		p.note("the source is %s, so objects may be missing or out of date", p.summary.Source.Distrust())
	}
	if p.Present == nil {
		return nil
	}
	present, err := p.Present.Source(ctx)
	p.summary.Present = &present
	return err
}

func (p *planner) summarize() {
	for _, it := range p.chosen {
		if it.omission != "" {
			p.summary.LeftOut = append(p.summary.LeftOut, report.OmittedObject{ObjectName: it.ObjectName, Reason: it.omission, Why: it.why})
		}
		if it.omission == report.OmittedUnreadable {
			p.summary.Result = report.Unknown
		}
	}
	if p.Group != "" && len(p.WithNamespaces) == 0 {
		p.note("the operator itself is not in the plan: install it after apply.sh, or add its namespace with --with-namespace")
	}
	if len(p.summary.Restored) > 0 {
		p.summary.Steps = remedy.RunScript(p.Path)
	}
}
