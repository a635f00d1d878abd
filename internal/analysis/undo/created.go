package undo

import (
	"bytes"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// holdsData are the resources whose deletion takes more with it than can be made again.
var holdsData = []string{"namespaces", cluster.CRDResource, "persistentvolumeclaims", "persistentvolumes", "nodes"}

func (p *planner) addCreated(ctx context.Context, s subject, is state) (err error) {
	created, sure := p.createdByWriter(s, is)
	if sure && !created {
		return nil
	}
	why := p.whyKept(s, is, sure)
	if why == "" {
		if why, err = p.whatGoesWith(ctx, s, query.IdentityOf(is.Object)); err != nil {
			return err
		}
	}
	if why != "" {
		p.leave(s, "", why)
		p.script.Keep(nameOf(s, is), why)
		return nil
	}
	p.summary.Created = append(p.summary.Created, s.ObjectName)
	// An operator may hand it an older object after this plan is made.
	orphan := s.resource.Type != report.Builtin && p.cascade.owned.Of(query.IdentityOf(is.Object)) == nil
	p.script.Delete(nameOf(s, is), remedy.Deletion{UID: string(is.served.GetUID()), Users: p.uses.users[s.Name], Orphan: orphan})
	return nil
}

// whyKept says why a new object is never deleted, whatever it owns.
func (p *planner) whyKept(s subject, is state, isWriters bool) string {
	switch {
	case p.good.Partial:
		return "the good state lacks it, but has only what was saved; so it may not be new, and is never deleted"
	case !isWriters:
		return "it is new, and nothing tells who created it"
	case isHelmRelease(s):
		return helmsOwn
	case takesData(is):
		return "it is new, and is never deleted by the script, since data would go with it"
	case hasOperatorsFinalizer(is):
		return "it is new, and has a finalizer, so its operator may delete more than the object"
	case p.uses.staying.Has(s.Name):
		return "it is new, and a field that stays names it"
	case p.By != "" && p.holdsOthersData(is):
		return "it is new, and another manager has written into it"
	}
	return ""
}

func (p *planner) holdsOthersData(is state) bool {
	others := slices.DeleteFunc(managersOf(is.served.Object), func(m manager) bool {
		return m.Manager == p.By || isControlPlane(m.Manager) || m.Subresource != ""
	})
	for name := range is.Stored() {
		if name != "metadata" && name != "status" && ownersOf(others, path{{FieldName: &name}}) != nil {
			return true
		}
	}
	return false
}

func takesData(is state) bool {
	return slices.Contains(holdsData, is.Resource.Name) || deletesClaims(is, "whenDeleted")
}

func hasOperatorsFinalizer(is state) bool {
	return is.Resource.Type != report.Builtin && len(is.served.GetFinalizers()) > 0
}

// createdByWriter asks the object's first value, or failing that its managers. sure is false if those do not tell.
func (p *planner) createdByWriter(s subject, is state) (created, sure bool) {
	if p.By == "" {
		managers := is.served.GetManagedFields()
		byUser := slices.ContainsFunc(managers, func(m metav1.ManagedFieldsEntry) bool { return !isControlPlane(m.Manager) })
		return byUser || len(managers) == 0 && !is.Regenerated(false), true
	}
	if !hasManager(is, p.By) {
		// An object with nothing but a name has no field, and so no manager.
		return false, len(is.served.GetManagedFields()) > 0 || is.Regenerated(false)
	}
	records := p.histories[s.key]
	if i := slices.IndexFunc(records, func(e cluster.Entry) bool { return e.ModRevision == records[len(records)-1].CreateRevision }); i >= 0 {
		if first, ok := p.glance(records[i]); ok {
			return hasManager(first, p.By), true
		}
	}
	// The creator's entry has the time of creation, unless it has written again.
	birth, alone := is.served.GetCreationTimestamp(), true
	var creators []string
	for _, m := range is.served.GetManagedFields() {
		if m.Subresource != "" {
			continue
		}
		alone = alone && (m.Manager == p.By || isControlPlane(m.Manager))
		if m.Time != nil && !m.Time.After(birth.Time) {
			creators = append(creators, m.Manager)
		}
	}
	if creators == nil {
		return alone, alone
	}
	return slices.Contains(creators, p.By), true
}

// cascade knows what the garbage collector deletes with an object.
type cascade struct {
	owned *query.Dependents
	// blind has the namespaces with an object that may be older, and may have a new owner. "" is for the whole cluster.
	blind sets.Set[string]
	// partial is set if the source may lack objects.
	partial bool
}

func (p *planner) readCascade(ctx context.Context) (*cascade, error) {
	resources, err := p.now.Known(ctx)
	if err != nil || len(query.Coverage(p.summary.Source, resources...).Where(matters)) > 0 {
		return &cascade{partial: true}, err
	}
	c := &cascade{owned: query.NewDependents(p.reader, nil), blind: sets.New[string]()}
	err = p.now.Scan(ctx, source.Query{}, func(entry cluster.Entry) error {
		if entry.Resource == nil || entry.Resource.Internal || slices.Contains(routine, entry.Resource.Name) {
			return nil
		}
		unread := len(c.owned.Unread)
		if c.owned.Add(p.reader, entry); len(c.owned.Unread) == unread {
			return nil
		}
		good, err := entryAt(ctx, p.good, string(entry.Key))
		if good == nil && slices.Contains(holdsData, entry.Resource.Name) || good != nil && !bytes.Equal(good.Value, entry.Value) {
			namespace, _ := entry.Resource.Split(entry.Key)
			c.blind.Insert("", string(namespace))
		}
		return err
	})
	return c, err
}

// whatGoesWith says what must stay, among all that an owner's deletion would take. A new controller adopts older objects.
func (p *planner) whatGoesWith(ctx context.Context, s subject, owner query.Identity) (why string, err error) {
	if p.cascade == nil {
		if p.cascade, err = p.readCascade(ctx); err != nil {
			return "", err
		}
	}
	if p.cascade.partial || p.cascade.blind.Has(owner.Namespace) {
		return "it is new, and may own an older object that cannot be read, which would go with it", nil
	}
	seen, keys := sets.New[string](), p.cascade.owned.Of(owner)
	if s.Resource == "services" {
		keys = append(keys, p.now.Named("endpoints").Key(s.Namespace, s.Name)) // the API server deletes them, with no ownerReference
	}
	for ; len(keys) > 0; keys = keys[1:] {
		if seen.Has(keys[0]) {
			continue
		}
		seen.Insert(keys[0])
		now, err := entryAt(ctx, p.now, keys[0])
		if err != nil {
			return "", err
		} else if now == nil {
			continue
		}
		good, err := entryAt(ctx, p.good, keys[0])
		if err != nil {
			return "", err
		}
		switch is, _ := p.glance(*now); {
		case good != nil:
			return "it is new, and owns an older object, which would go with it", nil
		case takesData(is) || hasOperatorsFinalizer(is):
			return "it is new, and owns an object whose deletion may destroy data", nil
		default:
			keys = append(keys, p.cascade.owned.Of(query.IdentityOf(is.Object))...)
		}
	}
	return "", nil
}
