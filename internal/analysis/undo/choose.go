package undo

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// routine resources say what is going on now, so an old value of theirs is never good.
var routine = []string{"events", "leases.coordination.k8s.io", "ipaddresses.networking.k8s.io"}

func matters(gap report.Gap) bool { return !slices.Contains(routine, gap.Resource) }

// state is an object as the API server would serve it.
type state struct {
	*object.Object
	served unstructured.Unstructured
	pruned bool
	// scalesClaims is set only for the newer state of a changed object.
	scalesClaims bool
}

// read converts a custom object only if a version is given.
func (p *planner) read(entry cluster.Entry, version string) (s state, ok bool) {
	s.Object = p.reader.Open(entry)
	read, err := s.Read(version)
	if errors.Is(err, object.ErrNoSchema) && s.Missing == "" {
		read.Served, err = s.Stored(), nil
	}
	s.served.Object, s.pruned = read.Served, s.Missing != "" || slices.ContainsFunc(read.Pruned, s.hasValueAt)
	return s, err == nil
}

// hasValueAt is false for a null or an empty map, which the API server stores in embedded metadata and drops in a read.
func (s state) hasValueAt(path fieldpath.Path) bool {
	value, _ := path.In(s.Stored())
	members, isMap := value.(map[string]any)
	return value != nil && (!isMap || len(members) > 0)
}

// glance is read with only the metadata, which is enough of an object that came or went.
func (p *planner) glance(entry cluster.Entry) (s state, ok bool) {
	s.Object = p.reader.Open(entry)
	apiVersion, err := s.ServedAs()
	if errors.Is(err, object.ErrNoSchema) && s.Missing == "" {
		apiVersion, err = s.APIVersion, nil
	}
	s.served.Object = map[string]any{"apiVersion": apiVersion, "kind": s.Kind, "metadata": s.Stored()["metadata"]}
	return s, err == nil
}

// subject is a key that differs.
type subject struct {
	report.ObjectName
	key      string
	resource *cluster.Resource
	good     *cluster.Entry // nil if it was created since
}

func (p *planner) add(ctx context.Context, key string) error {
	good, goodErr := entryAt(ctx, p.good, key)
	now, nowErr := entryAt(ctx, p.now, key)
	if err := errors.Join(goodErr, nowErr); err != nil {
		return err
	}
	latest := now
	if now == nil {
		latest = good
	}
	if latest == nil || latest.Resource == nil || !remedy.Reachable(latest.Resource) {
		return nil
	}
	namespace, name := latest.Resource.Split(latest.Key)
	s := subject{key: key, resource: latest.Resource, good: good}
	s.ObjectName = report.ObjectName{Resource: latest.Resource.Name, Namespace: string(namespace), Name: string(name)}
	var is state
	var readable bool
	if good == nil || now == nil {
		is, readable = p.glance(*latest)
	} else {
		is, readable = p.read(*latest, "")
	}
	switch {
	case !readable:
		p.unread(s, is)
	case p.isClustersOwn(is):
	case now == nil:
		if p.By == "" || hasManager(is, p.By) {
			p.summary.Deleted, p.deleted = append(p.summary.Deleted, s.ObjectName), append(p.deleted, key)
		} else {
			p.othersDeleted++
		}
	case good == nil:
		return p.addCreated(ctx, s, is)
	default:
		return p.addChanged(ctx, s, is)
	}
	return nil
}

func (p *planner) unread(s subject, which state) {
	gap := report.Gap{Cause: report.Unreadable, Resource: s.Resource, Why: "cannot be served as they were and as they are"}
	if which.Err != nil {
		gap = query.GapOf(which.Object)
	}
	p.summary.Coverage.AddObjects(gap, 1, s.key)
}

// isClustersOwn recognises what follows from other objects, and comes right by itself once those are.
func (p *planner) isClustersOwn(is state) bool {
	controlled := metav1.GetControllerOfNoCopy(&is.served) != nil
	return p.Objects == nil && (is.Regenerated(controlled) && is.Resource.Name != "serviceaccounts" || controlled && p.By == "")
}

func hasManager(s state, name string) bool {
	return slices.ContainsFunc(s.served.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool { return m.Manager == name })
}

func (p *planner) leave(s subject, field, why string) {
	p.summary.Left = append(p.summary.Left, report.LeftChange{ObjectName: s.ObjectName, Field: field, Why: why})
}

func nameOf(s subject, is state) script.Name {
	return script.Name{APIVersion: is.served.GetAPIVersion(), Kind: is.served.GetKind(), Namespace: s.Namespace, Name: s.Name}
}

func isHelmRelease(s subject) bool { return strings.HasPrefix(s.Name, "sh.helm.release.") }

const helmsOwn = "it is Helm's record of a release; `helm rollback` keeps that in step"

func (p *planner) addChanged(ctx context.Context, s subject, is state) (err error) {
	if is.scalesClaims, err = p.scalesClaims(ctx, s, is); err != nil {
		return err
	}
	// The good bytes are read as today's cluster would, so that a new default does not look like a change.
	_, version := cluster.SplitAPIVersion(is.served.GetAPIVersion())
	was, readable := p.read(cluster.Entry{Record: s.good.Record, Resource: s.resource}, version)
	if !readable {
		p.unread(s, was)
		return nil
	}
	if was.served.GetUID() != is.served.GetUID() {
		if p.By == "" || hasManager(is, p.By) {
			p.refuse(s, is, "it was deleted and created again")
		}
		return nil
	}
	hidden := !p.Reveal && max(was.Secrecy(), is.Secrecy()) != object.Public
	verdicts := p.attribute(s, was, is)
	if len(verdicts) == 0 {
		return nil
	}
	var user *script.Object
	defer func() { p.uses.add(verdicts, user) }()
	if why := whyUnsafe(s, is); why != "" {
		p.refuse(s, is, why)
		return nil
	}
	if hidden {
		p.refuse(s, is, "its values are hidden; --reveal puts them into the plan")
		return nil
	}
	plan := objectPlan{UID: is.served.GetUID(), Managers: servedManagers(s, was)}
	undone := report.UndoneObject{ObjectName: s.ObjectName}
	for _, v := range verdicts {
		if field := v.Path.String(); v.stays != "" {
			p.leave(s, field, v.stays)
		} else {
			plan.Changes, undone.Fields = append(plan.Changes, v.change), append(undone.Fields, field)
		}
	}
	if slices.ContainsFunc(verdicts, func(v verdict) bool { return v.stays != "" && !v.others }) {
		p.script.Warn(nameOf(s, is).ID() + " keeps a change. summary.txt names the field, and says why")
	}
	if plan.Changes == nil {
		return nil
	}
	text, err := plan.text(is.Size)
	user, undone.File = p.script.SetBack(nameOf(s, is), text)
	p.summary.Changed = append(p.summary.Changed, undone)
	return err
}

// refuse leaves an object that should have gone back, so the script ends as incomplete.
func (p *planner) refuse(s subject, is state, why string) {
	p.leave(s, "", why)
	p.script.Leave(nameOf(s, is), why)
}

// servedManagers leaves out the entries at a version that is gone, since one of those makes every apply fail.
func servedManagers(s subject, was state) []metav1.ManagedFieldsEntry {
	crd, err := s.resource.CRD()
	return slices.DeleteFunc(was.served.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool {
		_, version := cluster.SplitAPIVersion(m.APIVersion)
		return err == nil && crd.Version(version) == nil
	})
}

// whyUnsafe says why no field of an object may be written.
func whyUnsafe(s subject, is state) string {
	_, version := cluster.SplitAPIVersion(is.APIVersion)
	switch crd, err := s.resource.CRD(); {
	case is.served.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	case s.Resource == cluster.CRDResource:
		return "an older CRD may prune what was stored since; try it with `etcdscope preflight`, and apply it yourself"
	case isHelmRelease(s):
		return helmsOwn
	case s.resource.Type == report.Custom && is.pruned:
		return "a write would destroy stored fields that its CRD lacks; `etcdscope audit` names them"
	case is.Missing != "":
		return "it has fields that etcdscope does not know"
	case err == nil && (version != crd.StorageVersion || !crd.Version(version).Served):
		return "it is not stored at a version that is served and stored today, so a write would convert it; see `etcdscope verify`"
	}
	return ""
}
