package cli

import (
	"iter"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/source"
)

// writeNames is kubectl's -o name. It goes by the keys, so that a sealed or damaged object has a name too.
func (a *app) writeNames(keys iter.Seq2[*cluster.Resource, string]) error {
	namespaces := map[string]bool{}
	err := source.Guard(func() error {
		return a.text(func(t *render.Text) {
			for resource, key := range keys {
				if resource == nil || resource.Internal {
					t.Line(render.Plain.Of(key))
					continue
				}
				namespace, name := resource.Split([]byte(key))
				if len(namespace) > 0 {
					namespaces[string(namespace)] = true
				}
				t.Line(render.Plain.Of(typeName(resource) + "/" + string(name)))
			}
		})
	})
	// kubectl would look for each of them in one namespace.
	if len(namespaces) > 1 {
		a.warn("these names are from %d namespaces, and do not say which; give -n before you pass them to kubectl", len(namespaces))
	}
	return err
}

func typeName(resource *cluster.Resource) string {
	if resource.Kind == "" {
		return resource.Name
	}
	return strings.TrimSuffix(strings.ToLower(resource.Kind)+"."+resource.Group, ".")
}
