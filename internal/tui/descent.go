package tui

import (
	"context"
	"path"
	"slices"
	"strings"

	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// workloads are there for what they own. A Pod or a ConfigMap may own something too, but is mostly wanted itself.
var workloads = []string{"CronJob", "DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"}

// addDescent lets Enter go down from a namespace, a Node, or a workload of a kind that owns something in this store.
// o does so from any object.
func (o *objectRows) addDescent(t *table) {
	owners := map[kubeschema.GroupKind]bool{{Kind: "Namespace"}: true, {Kind: "Node"}: true}
	for _, p := range o.audit.Profiles {
		for _, owner := range p.Owners {
			if slices.Contains(workloads, owner.Kind) {
				owners[kubeschema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()] = true
			}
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

// namedTable leaves the folder, and a namespace that all share, off the names.
func (o *objectRows) namedTable(note line) *table {
	t := o.table()
	o.addDescent(t)
	t.columns[0] = nameColumn("name", func(row int) string {
		item := o.at(row)
		return string(item.Key[min(len(item.Profile.Resource.FolderOf(o.namespace)), len(item.Key)):])
	})
	if note != nil {
		t.above = []line{note}
	}
	return t
}

// newMixed names each object's resource. Objects of one resource get kubectl's columns instead.
func newMixed(title, empty string, objects selection) screen {
	return newList(title, func(ctx context.Context, r *reading) (*table, error) {
		o, note, err := objects(ctx, r)
		if err != nil {
			return nil, err
		}
		t := o.namedTable(note)
		t.empty = empty
		if resources := o.resources(); len(resources) == 1 {
			t.above = slices.Insert(t.above, 0, toned(render.Strong, resources[0].Name))
			o.addKubectl(ctx, t, resources[0], objects)
			return t, nil
		}
		o.makeWay(t)
		resource := o.profileColumn("resource", func(p *audit.Profile) line { return plain(p.Resource.Name) })
		resource.least = 20
		t.columns = slices.Insert(t.columns, 0, resource)
		t.contains = func(word string) func(int) bool {
			inOwn := o.contains(word)
			return func(row int) bool { return inOwn(row) || strings.Contains(o.at(row).Profile.Resource.Name, word) }
		}
		return t, nil
	})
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
	return newMixed(name, "no object is stored in this namespace", func(_ context.Context, r *reading) (*objectRows, line, error) {
		return objectsIn(r, name), nil, nil
	})
}

func newOwned(key string) screen {
	return newMixed(path.Base(key), "no object that could be read names it as its owner", func(ctx context.Context, r *reading) (*objectRows, line, error) {
		owner, _, err := objectView{objectRef: objectRef{key: key}}.open(ctx, r)
		if err != nil {
			return nil, nil, err
		}
		if owner.Err != nil {
			return nil, nil, refusal{owner.Err}
		}
		var namespace []byte
		if owner.Resource != nil {
			namespace, _ = owner.Resource.Split([]byte(key))
		}
		o := objectsIn(r, string(namespace))
		found, err := query.Below(ctx, r.cluster, o.selection(), owner)
		if err != nil {
			return nil, nil, err
		}
		note := o.unjudgedNote(found)
		o.keep(func(item audit.Item) bool { return found[string(item.Key)] == query.Match })
		return o, note, nil
	})
}
