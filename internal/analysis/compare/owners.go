package compare

import (
	"slices"
	"strings"
	"sync"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// anonymous is the manager to which the API server gives all fields of an object that has no managedFields.
const anonymous = "before-first-apply"

// owners is the managedFields of a custom object in both stores. nil stands for two that are the same.
type owners struct {
	before, after []manager
	now           side
}

func readOwners(before, after side) *owners { return &owners{managers(before), managers(after), after} }

// wrote reports whether an entry of AFTER is new, or has a new time.
func (o *owners) wrote(m manager) bool {
	return !slices.ContainsFunc(o.before, func(old manager) bool { return old.Writer == m.Writer })
}

func (o *owners) wroteStatus() bool {
	return o != nil && slices.ContainsFunc(o.after, func(m manager) bool { return m.Subresource == "status" && o.wrote(m) })
}

// gaveUp reports whether a path had an owner, and has none now.
func (o *owners) gaveUp(path fieldpath.Path) bool {
	return o != nil && anyOwns(o.before, path) && !anyOwns(o.after, path)
}

func anyOwns(managers []manager, path fieldpath.Path) bool {
	return slices.ContainsFunc(managers, func(m manager) bool { return m.Manager != anonymous && m.owns(path) })
}

// lost names the managers of which a field has no owner any more. One that has written since may have given it up.
func (o *owners) lost(values ledger) (names []string) {
	stored := sync.OnceValue(func() map[string]any {
		object, _, _ := o.now.Object() // without it there are no managers
		return object
	})
	orphaned := func(path fieldpath.Path) bool {
		if anyOwns(o.after, path) {
			return false
		}
		_, there := path.In(stored())
		return there
	}
	for _, m := range o.before {
		active := slices.ContainsFunc(o.after, func(now manager) bool { return now.Manager == m.Manager && o.wrote(now) })
		if m.Manager == anonymous || active {
			continue
		}
		owned := leaves("", m.fields)
		if len(owned) > 0 && len(o.after) == 0 || slices.ContainsFunc(owned, orphaned) || o.keepsOldPaths(m) || o.leftBehind(m, values) {
			names = append(names, m.Manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// keepsOldPaths reports whether an entry was given another version, in which a webhook has its fields elsewhere.
func (o *owners) keepsOldPaths(m manager) bool {
	crd, err := o.now.resource.CRD()
	if err != nil || !crd.Webhook {
		return false
	}
	at := slices.IndexFunc(o.after, func(now manager) bool { return now.Writer == m.Writer && now.apiVersion != m.apiVersion })
	if at < 0 || slices.ContainsFunc(o.before, func(old manager) bool { return old.Writer == m.Writer && old.apiVersion == o.after[at].apiVersion }) {
		return false
	}
	version := crd.Version(strings.TrimPrefix(o.after[at].apiVersion, crd.Group+"/"))
	return version != nil && slices.ContainsFunc(leaves("", o.after[at].fields), func(path fieldpath.Path) bool { return lacks(version, path) })
}

func lacks(version *schema.Version, path fieldpath.Path) bool {
	return !path.Within(fieldpath.Metadata) && !version.Defines(path)
}

// leftBehind reports whether a value of a manager's has moved to a place that nobody owns.
// An entry of the old version owns it still, since the API server converts the object to that version.
func (o *owners) leftBehind(m manager, values ledger) bool {
	atOldVersion := slices.DeleteFunc(slices.Clone(o.after), func(now manager) bool { return now.apiVersion == o.now.APIVersion })
	for _, e := range values {
		moved := slices.ContainsFunc(e.arrived, func(a arrival) bool { return a.kind == ownValue })
		had := slices.ContainsFunc(e.left, func(d departure) bool { return m.owns(d.from) && !anyOwns(atOldVersion, d.from) })
		if moved && had && !slices.ContainsFunc(e.arrived, func(a arrival) bool { return anyOwns(o.after, a.at) }) {
			return true
		}
	}
	return false
}

// leaves returns the innermost paths of a set of fields, as far as the first list.
func leaves(path fieldpath.Path, fields map[string]any) (paths []fieldpath.Path) {
	for member, inner := range fields {
		if name, isField := strings.CutPrefix(member, "f:"); isField {
			inner, _ := inner.(map[string]any)
			paths = append(paths, leaves(path.Key(name), inner)...)
		}
	}
	if paths == nil && path != "" {
		return []fieldpath.Path{path}
	}
	return paths
}
