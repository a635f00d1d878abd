package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// isHarmless tries one short copy for each class. Only a pass is taken from that copy.
func (p *Patcher) isHarmless(ctx context.Context, object *unstructured.Unstructured, write patch) bool {
	hasNoKeys := func(list fieldpath.Path) bool {
		return !slices.ContainsFunc(p.crd.Versions, func(v *schema.Version) bool { return v.ListKeys(list) != nil })
	}
	if p.hasRepeats("", object.Object) {
		return false // a short copy may lack them
	}
	short := &unstructured.Unstructured{Object: sandbox.Shorten(object.Object, hasNoKeys)}
	class := classOf(short, write)
	if _, tried := p.harmless[class]; !tried {
		trial, err := p.try(ctx, sandbox.StoreOf(short), short, write)
		p.harmless[class] = err == nil && trial == Trial{}
	}
	return p.harmless[class]
}

// classOf is equal for objects of one shape, with the same managers. They fare alike in the sandbox, unless one hasRepeats.
func classOf(object *unstructured.Unstructured, write patch) string {
	var class strings.Builder
	class.WriteString(object.GetAPIVersion())
	class.WriteString(sandbox.Shape(object.Object))
	for _, e := range write.owners {
		fmt.Fprintln(&class, e.identity(), e.apiVersion)
	}
	return class.String()
}

// hasRepeats reports whether two items are one to the storage version: in a set, or by the keys of a list.
func (p *Patcher) hasRepeats(path fieldpath.Path, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if _, isText := field.(string); !isText && path.Key(name) != fieldpath.Metadata && p.hasRepeats(path.Key(name), field) {
				return true
			}
		}
	case []any:
		storage, seen := p.crd.Version(p.crd.StorageVersion), sets.New[string]()
		if storage.Ordered(path) {
			return slices.ContainsFunc(value, func(item any) bool { return p.hasRepeats(path.Item(0), item) })
		}
		for _, item := range value {
			if seen.Insert(identityOf(item, storage.ListKeys(path))); p.hasRepeats(path.Item(0), item) {
				return true
			}
		}
		return seen.Len() < len(value)
	}
	return false
}

func identityOf(item any, keys []string) (text string) {
	fields, _ := item.(map[string]any)
	if keys == nil {
		return fmt.Sprintf("%#v", item)
	}
	for _, key := range keys {
		text += fmt.Sprintf("%#v,", fields[key])
	}
	return text
}
