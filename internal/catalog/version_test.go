package catalog

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/builtin"
)

func TestLifecyclesAgreeWithUpstream(t *testing.T) {
	for name, object := range persisted() {
		v, listed := Lookup(name.GroupVersion().String(), name.Kind)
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
		if want := Release(minor); want <= Newest && v.Unserved != want || want > Newest && v.Unserved != 0 {
			t.Errorf("%v: got %+v, upstream removes it in %s", name, v, want)
		}
	}
}

func TestVersionsAreConsistent(t *testing.T) {
	for kind, versions := range versionsByKind() {
		for _, v := range versions {
			if hasType := builtin.Scheme().Recognizes(schema.FromAPIVersionAndKind(v.APIVersion, kind)); hasType != v.DecodedBy(Newest) {
				t.Errorf("%+v: upstream has its type: %v", v, hasType)
			}
			if (Releases{Oldest, Newest}).Any(func(r Release) bool { return (v.ServedBy(r) || v.StoredBy(r)) && !v.DecodedBy(r) }) {
				t.Errorf("%+v is used by a release without its type", v)
			}
		}
		for r := Oldest; r <= Newest; r++ {
			if served, stored := ServedAs(kind, r), StoredAs(kind, Only(r)); (served == nil) != (stored == nil) || r == Newest && len(stored) > 1 {
				t.Errorf("%s serves %s as %v, and stores it as %v", r, kind, served, stored)
			}
		}
	}
}

func TestEveryResourceHasItsVersions(t *testing.T) {
	for _, b := range All() {
		versions := Versions(b.Kind)
		if !b.Internal && (versions == nil || schema.FromAPIVersionAndKind(versions[0].APIVersion, "").Group != b.Group) {
			t.Errorf("%s has the versions %v", b.Name(), versions)
		}
	}
}

func TestFates(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind string
		release          Release
		want             Fate
	}{
		{"apps/v1", "Deployment", 37, Current},
		{"discovery.k8s.io/v1beta1", "EndpointSlice", 29, Current},
		{"discovery.k8s.io/v1beta1", "EndpointSlice", 31, Converted},
		{"apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 37, Current},
		{"policy/v1beta1", "PodSecurityPolicy", 25, Ignored},
		{"networking.k8s.io/v1alpha1", "ServiceCIDR", 33, Converted},
		{"networking.k8s.io/v1alpha1", "ServiceCIDR", 34, Undecodable},
		{"networking.k8s.io/v1", "ServiceCIDR", 32, Undecodable},
		{"apps/v2", "Deployment", 37, Undecodable},
		{"apps/v1", "Deployment", Newest + 1, Untold},
		{"apps/v1", "Deployment", 0, Untold},
		{"apps/v1", "Gadget", 37, Untold},
	} {
		if got := FateOf(c.apiVersion, c.kind, c.release); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestStorageVersionOverARange(t *testing.T) {
	if got := StoredAs("FlowSchema", Releases{29, 31}); !slices.Equal(got, []string{"flowcontrol.apiserver.k8s.io/v1", "flowcontrol.apiserver.k8s.io/v1beta3"}) {
		t.Errorf("got %v", got)
	}
	if got := StoredAs("Pod", Releases{}); got != nil {
		t.Errorf("an unknown release stores Pods as %v", got)
	}
}

func TestParseRelease(t *testing.T) {
	for text, want := range map[string]Release{
		"1.34": 34, "v1.34": 34, "1.34.2": 34, "v1.30.3+k3s1": 30, "v1.29.4-eks-1": 29, "v1.30.3_vmware.1": 30, "1.99": 99,
		"": 0, "34": 0, "2.1": 0, "1.3x": 0, "1.034": 0, "1.0": 0, "latest": 0, "1. 34": 0, "1.99999999999999999999": 0,
	} {
		if got, ok := ParseRelease(text); got != want || ok != (want != 0) {
			t.Errorf("%q: got %v, %v", text, got, ok)
		}
	}
}
