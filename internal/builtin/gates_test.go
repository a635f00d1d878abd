package builtin

import (
	"slices"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"sigs.k8s.io/randfill"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

type recordingGate struct {
	featuregate.FeatureGate
	asked map[featuregate.Feature]bool
}

func (g recordingGate) Enabled(name featuregate.Feature) bool {
	g.asked[name] = true
	return g.FeatureGate.Enabled(name)
}

func TestEveryGateOfADefaultIsListed(t *testing.T) {
	recorder := recordingGate{utilfeature.DefaultFeatureGate, map[featuregate.Feature]bool{}}
	utilfeature.DefaultFeatureGate = recorder
	t.Cleanup(func() { utilfeature.DefaultFeatureGate = recorder.FeatureGate })
	for name := range Scheme().AllKnownTypes() {
		if _, stored := catalog.Lookup(name.GroupVersion().String(), name.Kind); !stored || name.Kind == "CustomResourceDefinition" {
			continue
		}
		for seed, nilChance := range []float64{1, 0.5, 0} {
			object, _ := Scheme().New(name)
			randfill.NewWithSeed(int64(seed)).NilChance(nilChance).NumElements(1, 1).Funcs(
				func(*appsv1.StatefulSetUpdateStrategy, randfill.Continue) {},
				func(*runtime.RawExtension, randfill.Continue) {}, func(*metav1.ObjectMeta, randfill.Continue) {},
			).Fill(object)
			Scheme().Default(object)
		}
	}
	for name := range recorder.asked {
		if !slices.Contains(defaultingGates[:], name) {
			t.Errorf("%s changes a default, and is not listed", name)
		}
	}
	if len(recorder.asked) != len(defaultingGates) {
		t.Errorf("only %v were asked for", recorder.asked)
	}
}

func serverOf(from, to catalog.Release) Server {
	return Server{Defaults: NewDefaults([]Setting{{Releases: catalog.Releases{From: from, To: to}}})}
}

func TestClustersOfTwoReleasesInOneProcess(t *testing.T) {
	var group sync.WaitGroup
	for _, release := range []catalog.Release{34, 37, 36, 37} {
		group.Go(func() {
			server := serverOf(release, release)
			for range 2000 {
				object, _ := server.Read([]byte(`{"apiVersion": "apps/v1", "kind": "StatefulSet"}`))
				typed, _ := object.Typed("apps/v1")
				if added := typed.(*appsv1.StatefulSet).Spec.UpdateStrategy.RollingUpdate.MaxUnavailable != nil; added != (release == 37) {
					t.Errorf("%s adds maxUnavailable: %v", release, added)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestUncertainFields(t *testing.T) {
	const driver = `{"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "spec": {"attachRequired": true, "podInfoOnMount": true,
		"storageCapacity": true, "fsGroupPolicy": "File", "volumeLifecycleModes": ["Persistent"], "seLinuxMount": true}}`
	// Until 1.36 a read fills in a Pod's own requests, so the newest release lacks what is uncertain.
	const pod = `{"apiVersion": "v1", "kind": "Pod", "spec": {"resources": {"limits": {"cpu": "1"}}}}`
	for _, c := range []struct {
		from, to catalog.Release
		value    string
		want     []fieldpath.Path
	}{
		{34, 36, driver, nil},
		{34, 37, driver, []fieldpath.Path{"/spec/preventPodSchedulingIfMissing"}},
		{20, 20, driver, []fieldpath.Path{"/spec/requiresRepublish"}},
		{36, 37, pod, []fieldpath.Path{"/spec/resources/requests"}},
	} {
		object, err := serverOf(c.from, c.to).Read([]byte(c.value))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := object.Uncertain(); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s to %s: got %v, %v", c.from, c.to, got, err)
		}
	}
}
