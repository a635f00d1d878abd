package tui

import (
	"context"
	"path"
	"slices"

	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// addDescent lets Enter go down from a namespace, a Node, or a built-in of a kind that owns something in this store.
// o does so from any object.
func (o *objectRows) addDescent(t *table) {
	owners := map[kubeschema.GroupKind]bool{{Kind: "Namespace"}: true, {Kind: "Node"}: true}
	for _, p := range o.audit.Profiles {
		for _, owner := range p.Owners {
			owners[kubeschema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()] = true
		}
	}
	leadsDown := func(p *audit.Profile) bool {
		return p.Resource != nil && !p.Unread() && p.Resource.Type == report.Builtin && owners[kubeschema.GroupKind{Group: p.Resource.Group, Kind: p.Resource.Kind}]
	}
	below := func(row int) screen {
		item := o.at(row)
		if item.Profile.Resource != nil && item.Profile.Resource.Name == "namespaces" {
			return newNamespace(path.Base(string(item.Key)))
		}
		return newOwned(string(item.Key))
	}
	enter := &t.actions[0]
	open := enter.open
	enter.open = func(row int) screen {
		if leadsDown(o.at(row).Profile) {
			return below(row)
		}
		return open(row)
	}
	if len(o.profiles) > 0 && !slices.ContainsFunc(o.profiles, func(p *audit.Profile) bool { return !leadsDown(p) }) {
		enter.does = "its objects"
	}
	crowded := slices.ContainsFunc(t.actions, func(a action) bool { return a.unlisted }) || enter.does != "open"
	t.actions = append(t.actions, action{hint: hint{"o", "owned"}, unlisted: crowded, open: below})
}

// objectsIn selects a namespace's objects, or with none every resource's.
func objectsIn(r *reading, namespace string) *objectRows {
	o := selectObjects(r, nil, func(p *audit.Profile) bool { return p.Resource != nil && (namespace == "" || p.Resource.Namespaced) })
	if o.namespace = namespace; namespace != "" {
		o.keep(func(item audit.Item) bool {
			own, _ := item.Profile.Resource.Split(item.Key)
			return string(own) == namespace
		})
	}
	return o
}

// mixedTable names each object's resource. Objects of one resource get kubectl's columns instead.
func (o *objectRows) mixedTable(ctx context.Context) *table {
	t := o.table()
	o.addDescent(t)
	t.columns[0] = nameColumn("name", func(row int) string {
		item := o.at(row)
		return string(item.Key[min(len(item.Profile.Resource.FolderOf(o.namespace)), len(item.Key)):])
	})
	t.columns[0].least = 24
	if resources := o.resources(); len(resources) == 1 {
		t.above = []line{toned(render.Strong, resources[0].Name)}
		o.addKubectl(ctx, t, resources[0])
		return t
	}
	for i := 1; i < len(t.columns)-1; i++ {
		t.columns[i].minor = true
	}
	resource := o.profileColumn("resource", func(p *audit.Profile) line { return plain(p.Resource.Name) })
	resource.least = 20
	t.columns = slices.Insert(t.columns, 0, resource)
	return t
}

func (o *objectRows) resources() (resources []*cluster.Resource) {
	seen := map[*cluster.Resource]bool{nil: true}
	for _, p := range o.profiles {
		if !seen[p.Resource] {
			seen[p.Resource], resources = true, append(resources, p.Resource)
		}
	}
	return resources
}

func newNamespace(name string) screen {
	return newList(name, func(ctx context.Context, r *reading) (*table, error) {
		t := objectsIn(r, name).mixedTable(ctx)
		t.empty = "no object is stored in this namespace"
		return t, nil
	})
}

func newOwned(key string) screen {
	return newList(path.Base(key), func(ctx context.Context, r *reading) (*table, error) {
		owner, _, err := objectView{objectRef: objectRef{key: key}}.open(ctx, r)
		if err != nil {
			return nil, err
		}
		if owner.Err != nil {
			return nil, refusal{owner.Err}
		}
		var namespace []byte
		if owner.Resource != nil {
			namespace, _ = owner.Resource.Split([]byte(key))
		}
		o := objectsIn(r, string(namespace))
		found, err := listing.Owned(ctx, r.cluster, o.prefixes(), owner)
		if err != nil {
			return nil, err
		}
		note := o.unreadNote(found)
		o.keep(func(item audit.Item) bool { return found[string(item.Key)] == listing.Match })
		t := o.mixedTable(ctx)
		if t.empty = "no object that could be read names it as its owner"; note != nil {
			t.above = append(t.above, note)
		}
		return t, nil
	})
}
