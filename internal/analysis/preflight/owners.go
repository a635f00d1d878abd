package preflight

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// manager is one entry of managedFields.
type manager struct {
	name, version, subresource string
	applies                    bool
	fields                     map[string]any // its FieldsV1
}

func managersOf(object map[string]any) (managers []manager) {
	entries, _, _ := unstructured.NestedFieldNoCopy(object, "metadata", "managedFields")
	list, _ := entries.([]any)
	for _, item := range list {
		entry, _ := item.(map[string]any)
		text := func(name string) string {
			value, _ := entry[name].(string)
			return value
		}
		m := manager{name: text("manager"), subresource: text("subresource"), applies: text("operation") == "Apply"}
		_, m.version = cluster.SplitAPIVersion(text("apiVersion"))
		m.fields, _ = entry["fieldsV1"].(map[string]any)
		managers = append(managers, m)
	}
	return managers
}

// same tells entries apart as the API server does.
func (m manager) same(other manager) bool {
	sameWriter := m.name == other.name && m.subresource == other.subresource && m.applies == other.applies
	return sameWriter && (m.applies || m.version == other.version)
}

// ownedPart returns the part of a value that a set of fields names. Upstream's needs the schema's types for this.
// If p is not nil, it leaves out the defaults inside what is owned whole.
func ownedPart(value any, set map[string]any, p *place) any {
	if len(set) == 0 {
		return withoutDefaults(value, p)
	}
	switch value := value.(type) {
	case map[string]any:
		part := map[string]any{}
		for name, field := range value {
			if inner, owned := set["f:"+name].(map[string]any); owned {
				part[name] = ownedPart(field, inner, p.below(fieldpath.Step{Key: name}))
			}
		}
		return part
	case []any:
		return ownedItems(value, set, p.below(fieldpath.Step{IsItem: true}))
	}
	return value
}

func withoutDefaults(value any, p *place) any {
	switch value := value.(type) {
	case map[string]any:
		rest := map[string]any{}
		for name, field := range value {
			if inner := p.below(fieldpath.Step{Key: name}); !inner.isDefault(field) {
				rest[name] = withoutDefaults(field, inner)
			}
		}
		return rest
	case []any:
		rest := []any{}
		for _, item := range value {
			rest = append(rest, withoutDefaults(item, p.below(fieldpath.Step{IsItem: true})))
		}
		return rest
	}
	return value
}

func (p *place) isDefault(value any) bool {
	return p != nil && slices.ContainsFunc(p.defaults, func(text []byte) bool {
		var declared any
		return utiljson.Unmarshal(text, &declared) == nil && reflect.DeepEqual(declared, value)
	})
}

func ownedItems(list []any, set map[string]any, p *place) []any {
	keys := map[string]any{}
	for member := range set {
		var key any
		if len(member) > 2 && utiljson.Unmarshal([]byte(member[2:]), &key) == nil {
			keys[member] = key
		}
	}
	part := []any{}
	for _, item := range list {
		for member, key := range keys {
			inner, _ := set[member].(map[string]any)
			if strings.HasPrefix(member, "v:") && reflect.DeepEqual(key, item) {
				part = append(part, item)
			} else if strings.HasPrefix(member, "k:") && hasKey(item, key) {
				part = append(part, withKey(ownedPart(item, inner, p), key))
			}
		}
	}
	return part
}

func hasKey(item, key any) bool {
	fields, isObject := item.(map[string]any)
	wanted, _ := key.(map[string]any)
	for name, value := range wanted {
		isObject = isObject && reflect.DeepEqual(fields[name], value)
	}
	return isObject
}

func withKey(item, key any) any {
	whole := map[string]any{}
	for _, part := range []any{key, item} {
		fields, _ := part.(map[string]any)
		maps.Copy(whole, fields)
	}
	return whole
}

// dispossessed returns the stored managers that own less after a write under the next CRD than after the same write today.
// The writer may restate its own fields in other terms.
func dispossessed(stored, today, next []manager, writer string) (names []string) {
	for _, was := range today {
		if !slices.ContainsFunc(stored, was.same) {
			continue
		}
		at := slices.IndexFunc(next, was.same)
		if at < 0 || was.name != writer && !covers(next[at].fields, was.fields) {
			names = append(names, was.name)
		}
	}
	return names
}

// covers reports whether a set has all of another. A list or map that becomes atomic is owned whole, and named alone.
func covers(set, other map[string]any) bool {
	for member, wanted := range other {
		inner, found := set[member].(map[string]any)
		wantedInner, _ := wanted.(map[string]any)
		if member != "." && (!found || len(inner) > 0 && !covers(inner, wantedInner)) {
			return false
		}
	}
	return true
}
