package catalog_test

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
)

// persisted returns each kind of kube-apiserver that has metadata and a list, which only stored kinds have.
func persisted() map[schema.GroupVersionKind]any {
	kinds := map[schema.GroupVersionKind]any{}
	for name, goType := range builtin.Scheme().AllKnownTypes() {
		object, hasMeta := reflect.New(goType).Interface().(metav1.Object)
		// A ComponentStatus is made up on each request.
		if hasMeta && name.Version != runtime.APIVersionInternal && name.Kind != "ComponentStatus" && builtin.Scheme().Recognizes(name.GroupVersion().WithKind(name.Kind+"List")) {
			kinds[name] = object
		}
	}
	return kinds
}

func TestEveryUpstreamKindIsListed(t *testing.T) {
	for name := range persisted() {
		// These two groups are other views of resources that live elsewhere.
		alias := name.Group == "extensions" || name.Group == "events.k8s.io"
		plural, singular := meta.UnsafeGuessKindToResource(name)
		if !slices.ContainsFunc(catalog.All(), func(b catalog.Builtin) bool {
			return b.Kind == name.Kind && (alias || b.Group == name.Group) && b.Plural == plural.Resource && b.Singular == singular.Resource
		}) {
			t.Errorf("%v is not listed as %s", name, plural.Resource)
		}
	}
}

func TestNamesAndFoldersAreUnique(t *testing.T) {
	seen := map[string]bool{}
	for _, b := range catalog.All() {
		for _, name := range append([]string{"name " + b.Name(), "folder " + b.Folder}, b.ShortNames...) {
			if seen[name] {
				t.Errorf("%s is used twice", name)
			}
			seen[name] = true
		}
	}
}
