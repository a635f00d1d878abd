package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// persisted returns each kind of k8s.io/api that has metadata and a list, which only stored kinds have.
func persisted() map[schema.GroupVersionKind]any {
	kinds := map[schema.GroupVersionKind]any{}
	for name, goType := range scheme.Scheme.AllKnownTypes() {
		object, hasMeta := reflect.New(goType).Interface().(metav1.Object)
		// A ComponentStatus is made up on each request.
		if hasMeta && name.Kind != "ComponentStatus" && scheme.Scheme.Recognizes(name.GroupVersion().WithKind(name.Kind+"List")) {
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
		if !slices.ContainsFunc(All(), func(b Builtin) bool {
			return b.Kind == name.Kind && (alias || b.Group == name.Group) && b.Plural == plural.Resource && b.Singular == singular.Resource
		}) {
			t.Errorf("%v is not listed as %s", name, plural.Resource)
		}
	}
}

func TestNamesAndFoldersAreUnique(t *testing.T) {
	seen := map[string]bool{}
	for _, b := range All() {
		for _, name := range append([]string{"name " + b.Name(), "folder " + b.Folder}, b.ShortNames...) {
			if seen[name] {
				t.Errorf("%s is used twice", name)
			}
			seen[name] = true
		}
	}
}

func TestRemovalsAgreeWithUpstreamLifecycle(t *testing.T) {
	const newestMinor = 37
	for name, object := range persisted() {
		got, removed := Removal(name.GroupVersion().String(), name.Kind)
		lifecycle, ok := object.(interface{ APILifecycleRemoved() (int, int) })
		if !ok {
			if removed && !strings.Contains(name.Version, "alpha") {
				t.Errorf("%v is listed as removed, but upstream has no such plan", name)
			}
			continue
		}
		major, minor := lifecycle.APILifecycleRemoved()
		if want := fmt.Sprintf("%d.%d", major, minor); removed != (minor <= newestMinor) || removed && got.Release != want {
			t.Errorf("%v: got %+v, upstream removes it in %s", name, got, want)
		}
	}
}

func TestReplacementsAreServed(t *testing.T) {
	for _, r := range removals {
		for _, kind := range r.kinds {
			// The types of CRDs and APIServices are not in k8s.io/api.
			if r.replacement == "" || kind == "CustomResourceDefinition" || kind == "APIService" {
				continue
			}
			if _, removed := Removal(r.replacement, kind); removed || !scheme.Scheme.Recognizes(schema.FromAPIVersionAndKind(r.replacement, kind)) {
				t.Errorf("%s %s is replaced by %s, which is not served", r.apiVersion, kind, r.replacement)
			}
		}
	}
}
