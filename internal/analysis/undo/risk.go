package undo

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// deletes is what Kubernetes, and most operators, call a policy under which data goes with its object.
const deletes = "Delete"

// whyRisky names the changes whose undoing can delete something.
func whyRisky(c change, is state) string {
	switch field := c.Path.String(); {
	case c.reordered:
		return "its items changed places, and stay in today's order"
	case strings.HasPrefix(field, ".metadata.ownerReferences"):
		return "the garbage collector would delete the object if its old owner is gone"
	case strings.HasPrefix(field, ".metadata.finalizers"):
		return "finalizers are their controllers' to set"
	case field == ".spec.persistentVolumeReclaimPolicy" && c.Good.Value != string(corev1.PersistentVolumeReclaimRetain):
		return "the old policy may delete the volume's data"
	case strings.Contains(field, "Policy") && c.Good.Value == deletes:
		return "the old policy may delete data"
	case strings.HasPrefix(field, ".spec.claimRef"):
		return "its claim would lose the volume, which may then be deleted"
	case (field == ".spec.replicas" && isLess(c.Good, c.Bad) || strings.HasPrefix(field, ".spec.ordinals")) && deletesClaims(is, "whenScaled"),
		is.scalesClaims && strings.HasPrefix(field, ".spec"):
		return "the claims of the Pods that go would be deleted"
	}
	return ""
}

func isLess(a, b slot) bool {
	first, _ := a.Value.(int64)
	second, _ := b.Value.(int64)
	return first < second
}

// deletesClaims reports whether a StatefulSet's claims go with it, or with its Pods.
func deletesClaims(is state, when string) bool {
	policy, _, _ := unstructured.NestedString(is.Stored(), "spec", "persistentVolumeClaimRetentionPolicy", when)
	return policy == deletes
}

// scalesClaims reports whether an object is the autoscaler of a StatefulSet whose claims go with its Pods.
func (p *planner) scalesClaims(ctx context.Context, s subject, is state) (bool, error) {
	name, _, _ := unstructured.NestedString(is.served.Object, "spec", "scaleTargetRef", "name")
	if kind, _, _ := unstructured.NestedString(is.served.Object, "spec", "scaleTargetRef", "kind"); kind != "StatefulSet" {
		return false, nil
	}
	entry, err := entryAt(ctx, p.now, p.now.Named("statefulsets.apps").Key(s.Namespace, name))
	if entry == nil {
		return false, err
	}
	target, readable := p.glance(*entry)
	return !readable || deletesClaims(target, "whenScaled"), nil
}
