package audit

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
)

// Reference is the apiVersion and kind that an ownerReference or a Helm manifest names.
type Reference = decode.Owner

type groupKind struct{ group, kind string }

// resourceOf returns the custom resource that a reference names, or nil.
func (r *Result) resourceOf(reference decode.Owner) *cluster.Resource {
	group, _ := cluster.SplitAPIVersion(reference.APIVersion)
	return r.byKind[groupKind{group, reference.Kind}]
}

// referrers returns, for each custom resource, the profiles that refer to it.
func (r *Result) referrers() map[*cluster.Resource][]*Profile {
	referrers := map[*cluster.Resource][]*Profile{}
	for _, p := range r.Profiles {
		for _, reference := range slices.Concat(p.Owners, p.Release.Objects) {
			resource := r.resourceOf(reference)
			if others := referrers[resource]; resource != nil && (len(others) == 0 || others[len(others)-1] != p) {
				referrers[resource] = append(others, p)
			}
		}
	}
	return referrers
}

// isUnserved reports whether a reference names a version that a readable CRD does not serve.
func (r *Result) isUnserved(reference decode.Owner) bool {
	resource := r.resourceOf(reference)
	if resource == nil {
		return false
	}
	_, name := cluster.SplitAPIVersion(reference.APIVersion)
	crd, err := resource.CRD()
	return err == nil && (crd.Version(name) == nil || !crd.Version(name).Served)
}

// unserved returns those references, as "apiVersion kind".
func (r *Result) unserved(references []decode.Owner) (names []string) {
	for _, reference := range references {
		if r.isUnserved(reference) {
			names = append(names, reference.APIVersion+" "+reference.Kind)
		}
	}
	return names
}
