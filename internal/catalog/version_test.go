package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
)

func TestLifecyclesAgreeWithUpstream(t *testing.T) {
	for name, object := range persisted() {
		v, listed := catalog.Lookup(name.GroupVersion().String(), name.Kind)
		if !listed || v.Deleted != 0 {
			t.Errorf("%v has a type, and the catalog says %+v", name, v)
		}
		lifecycle, planned := object.(interface{ APILifecycleRemoved() (int, int) })
		if !planned {
			if v.Unserved != 0 && !strings.Contains(name.Version, "alpha") {
				t.Errorf("%v is listed as unserved, but upstream has no such plan", name)
			}
			continue
		}
		_, minor := lifecycle.APILifecycleRemoved()
		if want := catalog.Release(minor); want <= catalog.Newest && v.Unserved != want || want > catalog.Newest && v.Unserved != 0 {
			t.Errorf("%v: got %+v, upstream removes it in %s", name, v, want)
		}
	}
}

func TestVersionsAreConsistent(t *testing.T) {
	for _, b := range catalog.All() {
		kind := b.Kind
		for _, v := range catalog.Versions(kind) {
			if hasType := builtin.Scheme().Recognizes(schema.FromAPIVersionAndKind(v.APIVersion, kind)); hasType != v.DecodedBy(catalog.Newest) {
				t.Errorf("%+v: upstream has its type: %v", v, hasType)
			}
			if (catalog.Releases{From: catalog.Oldest, To: catalog.Newest}).Any(func(r catalog.Release) bool { return (v.ServedBy(r) || v.StoredBy(r)) && !v.DecodedBy(r) }) {
				t.Errorf("%+v is used by a release without its type", v)
			}
		}
		for r := catalog.Oldest; r <= catalog.Newest; r++ {
			if served, stored := catalog.ServedAs(kind, r), catalog.StoredAs(kind, catalog.Only(r)); (served == nil) != (stored == nil) || r >= 34 && len(stored) > 1 {
				t.Errorf("%s serves %s as %v, and stores it as %v", r, kind, served, stored)
			}
		}
	}
}

func TestEveryResourceHasItsVersions(t *testing.T) {
	for _, b := range catalog.All() {
		versions := catalog.Versions(b.Kind)
		if !b.Internal && (versions == nil || schema.FromAPIVersionAndKind(versions[0].APIVersion, "").Group != b.Group) {
			t.Errorf("%s has the versions %v", b.Name(), versions)
		}
	}
}

func TestFates(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind string
		release          catalog.Release
		want             catalog.Fate
	}{
		{"apps/v1", "Deployment", 37, catalog.Current},
		{"discovery.k8s.io/v1beta1", "EndpointSlice", 29, catalog.Current},
		{"discovery.k8s.io/v1beta1", "EndpointSlice", 31, catalog.Converted},
		{"apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 37, catalog.Current},
		{"policy/v1beta1", "PodSecurityPolicy", 25, catalog.Ignored},
		{"networking.k8s.io/v1alpha1", "ServiceCIDR", 33, catalog.Converted},
		{"networking.k8s.io/v1alpha1", "ServiceCIDR", 34, catalog.Undecodable},
		{"networking.k8s.io/v1", "ServiceCIDR", 32, catalog.Undecodable},
		{"apps/v2", "Deployment", 37, catalog.Undecodable},
		{"apps/v1", "Deployment", catalog.Newest + 1, catalog.Untold},
		{"apps/v1", "Deployment", 0, catalog.Untold},
		{"apps/v1", "Gadget", 37, catalog.Untold},
	} {
		if got := catalog.FateOf(c.apiVersion, c.kind, c.release); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestStorageVersionOverARange(t *testing.T) {
	if got := catalog.StoredAs("FlowSchema", catalog.Releases{From: 29, To: 31}); !slices.Equal(got, []string{"flowcontrol.apiserver.k8s.io/v1", "flowcontrol.apiserver.k8s.io/v1beta3"}) {
		t.Errorf("got %v", got)
	}
	if got := catalog.StoredAs("Pod", catalog.Releases{}); got != nil {
		t.Errorf("an unknown release stores Pods as %v", got)
	}
}

func TestParseRelease(t *testing.T) {
	for text, want := range map[string]catalog.Release{
		"1.34": 34, "v1.34": 34, "1.34.2": 34, "v1.30.3+k3s1": 30, "v1.29.4-eks-1": 29, "v1.30.3_vmware.1": 30, "1.99": 99,
		"": 0, "34": 0, "2.1": 0, "1.3x": 0, "1.034": 0, "1.0": 0, "latest": 0, "1. 34": 0, "1.99999999999999999999": 0,
	} {
		if got, ok := catalog.ParseRelease(text); got != want || ok != (want != 0) {
			t.Errorf("%q: got %v, %v", text, got, ok)
		}
	}
}
