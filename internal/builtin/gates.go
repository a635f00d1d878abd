package builtin

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"

	"github.com/etcdscope/etcdscope/internal/catalog"
)

// defaultingGates are the feature gates that upstream's defaulting asks for. A test holds the list complete.
var defaultingGates = [...]featuregate.Feature{
	features.H2CContainerProbe,
	features.ImageVolume,
	features.MaxUnavailableStatefulSet,
	features.PodGroupPreemptionPolicy,
	features.PodLevelResources,
	features.PodLevelResourcesFixDefaulting,
	features.SELinuxMountReadWriteOncePod,
	features.VolumeLimitScaling,
}

// gates has the state of each of defaultingGates.
type gates [len(defaultingGates)]bool

var gateHistory = sync.OnceValue(func() map[featuregate.Feature]featuregate.VersionedSpecs {
	all, history := utilfeature.DefaultMutableFeatureGate.GetAllVersioned(), map[featuregate.Feature]featuregate.VersionedSpecs{}
	for _, name := range defaultingGates {
		history[name] = all[name]
	}
	return history
})

// gatesOf asks upstream's versioned gates for a release, after a server's --feature-gates.
func gatesOf(release catalog.Release, flags map[string]bool) (state gates) {
	set := func(flags map[string]bool) (featuregate.FeatureGate, error) {
		gate := featuregate.NewVersionedFeatureGate(version.MajorMinor(1, uint(release)))
		if err := gate.AddVersioned(gateHistory()); err != nil {
			return gate, err
		}
		return gate, gate.SetFromMapWithLogger(klog.Logger{}, flags) // the zero logger is silent
	}
	accepted := map[string]bool{}
	for name, on := range flags {
		// It refuses the gates that change no default, and those that this release lacks or has locked.
		if _, err := set(map[string]bool{name: on}); err == nil {
			accepted[name] = on
		}
	}
	gate, _ := set(accepted) // each has been tried
	for i, name := range defaultingGates {
		state[i] = gate.Enabled(name)
	}
	return state
}

var newestGates = sync.OnceValue(func() gates { return gatesOf(catalog.Newest, nil) })

// Upstream's defaulting asks a global for its gates, and one process can read clusters of several releases.
// So the global answers from borrowed while that is set, and whoever sets it defaults alone.
var (
	defaulting sync.RWMutex
	borrowed   atomic.Pointer[gates]
)

type globalGate struct {
	featuregate.MutableVersionedFeatureGate
}

func init() { utilfeature.DefaultFeatureGate = globalGate{utilfeature.DefaultMutableFeatureGate} }

func (g globalGate) Enabled(name featuregate.Feature) bool {
	if state := borrowed.Load(); state != nil {
		if i := slices.Index(defaultingGates[:], name); i >= 0 {
			return state[i]
		}
	}
	return g.MutableVersionedFeatureGate.Enabled(name)
}

func (g gates) setDefaults(object runtime.Object) {
	if g == newestGates() {
		defaulting.RLock()
		defer defaulting.RUnlock()
	} else {
		defaulting.Lock()
		defer defaulting.Unlock()
		borrowed.Store(&g)
		defer borrowed.Store(nil)
	}
	Scheme().Default(object)
}
