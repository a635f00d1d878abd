package auditlog

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/google/uuid"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

// effect is what a request does to a key.
type effect uint8

const (
	creates effect = iota + 1
	updates
	deletes // at once, or it sets the deletionTimestamp
	evicts  // it updates a Pod's status, and deletes it
)

// request is what is kept of an event that may have written.
type request struct {
	span
	effect             effect
	who                unique.Handle[identity]
	manager            unique.Handle[string]
	id                 uuid.UUID // a client may send any text as its Audit-ID, so only a UUID is kept
	replaced, answered int64     // the object's revision before and after, or 0

	// doubtful is set if it failed and may have written all the same, or if another write may be the one that it made.
	doubtful bool
	// mayBeIdle is set if it also succeeds when it changes nothing. It then answers with another write's revision.
	mayBeIdle bool
	used      bool
}

type identity struct{ user, as string }

// target is an object. With no name it is any in the namespace, as for generateName and for a whole collection.
type target struct{ resource, namespace, name string }

func targetOf(w cluster.Write) target {
	namespace, name := w.Resource.Split([]byte(w.Key))
	return target{w.Resource.Name, string(namespace), string(name)}
}

func (e *event) target() target {
	o := e.Object
	t := target{strings.TrimSuffix(o.Resource+"."+o.Group, "."), o.Namespace, cmp.Or(o.Name, e.Response.Metadata.Name)}
	switch t.resource {
	case "namespaces":
		t.namespace = ""
	case "events.events.k8s.io":
		t.resource = "events"
	case "bindings":
		t.resource = "pods"
	}
	return t
}

// effect is 0 for a request that writes nothing.
func (e *event) effect() effect {
	const created = 201
	switch sub := e.Object.Subresource; {
	case slices.Contains([]string{"exec", "attach", "portforward", "proxy", "token"}, sub):
	case e.Verb == "delete" || e.Verb == "deletecollection":
		return deletes
	case e.Verb != "create" && e.Verb != "update" && e.Verb != "patch":
	case sub == "eviction":
		return evicts
	case sub == "" && e.Object.Resource != "bindings" && (e.Verb == "create" || e.Status.Code == created):
		return creates
	default:
		return updates
	}
	return 0
}

// request returns nil for one that has not ended, was refused, or was a dry run.
func (e *event) request() *request {
	_, rawQuery, _ := strings.Cut(e.RequestURI, "?")
	query, _ := url.ParseQuery(rawQuery) // the API server too takes what it can read
	class := e.Status.Code / 100
	if e.Stage != "ResponseComplete" && e.Stage != "Panic" || class != 2 && class != 5 {
		return nil
	}
	dry, sure := e.isDryRun(query)
	if dry && sure {
		return nil
	}
	program, _, _ := strings.Cut(e.UserAgent, "/")
	r := &request{
		span: span{e.Received, e.Logged}, effect: e.effect(), doubtful: class != 2 || dry,
		who:     unique.Make(identity{short(e.User.Name), short(e.As.Name)}),
		manager: unique.Make(short(cmp.Or(query.Get("fieldManager"), program))),
	}
	r.id, _ = uuid.Parse(e.AuditID)
	if r.effect == creates || r.effect == updates {
		r.answered, _ = strconv.ParseInt(e.Response.Metadata.ResourceVersion, 10, 64)
	}
	if e.Verb == "update" && r.effect == updates {
		r.replaced, _ = strconv.ParseInt(e.Object.ResourceVersion, 10, 64)
	}
	r.mayBeIdle = r.effect == updates && e.Verb != "create" && r.replaced == 0
	return r
}

// isDryRun knows that a deletion with a body takes its options from there alone, whatever its address says.
func (e *event) isDryRun(query url.Values) (dry, sure bool) {
	switch effect := e.effect(); {
	case effect == deletes && e.Body.logged:
		return e.Body.dryRun, true
	case effect == deletes:
		return query.Has("dryRun"), e.Level != "Metadata"
	default:
		return query.Has("dryRun") || effect == evicts && e.Body.dryRun, true
	}
}

func short(name string) string {
	const longest = 320
	if len(name) > longest {
		return strings.ToValidUTF8(name[:longest], "") + "…"
	}
	return name
}

// mayHaveMade leaves the time aside.
func (r *request) mayHaveMade(w cluster.Write) bool {
	switch {
	case r.answered != 0 && !w.Deleted && r.answered != w.Revision, r.replaced != 0 && w.Previous != 0 && r.replaced != w.Previous:
		return false
	case w.Created || r.effect == creates:
		return w.Created && r.effect == creates
	case r.effect == deletes:
		return w.Deleted || w.Terminates || w.WasTerminating
	case r.effect == updates && w.Deleted:
		return w.WasTerminating // it took the last finalizer off
	}
	return r.effect == evicts || !w.Terminates || !w.Stamped
}

// mayOnlyFollow reports whether a request may have changed nothing, and come just after another's write.
func (r *request) mayOnlyFollow(w cluster.Write) bool {
	byAnother := w.Writer != nil && r.manager.Value() != "" && r.manager.Value() != w.Writer.Name
	return r.mayBeIdle && !w.Deleted && (!w.Signed || byAnother)
}

// spent reports whether a request can have made no further write. A deletion makes several.
func (r *request) spent() bool { return r.used && (r.effect == creates || r.effect == updates) }
