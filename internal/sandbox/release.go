package sandbox

import (
	"context"
	"errors"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"

	"github.com/etcdscope/etcdscope/internal/catalog"
)

// keepsOwners is the first release that keeps the old managedFields when a plain write cannot update them.
const keepsOwners catalog.Release = 37

// ownerEraser makes the code that we hold act as the releases before keepsOwners do, which erase them.
// Upstream hides that failure, so where a write leaves managedFields as they were, a trial write asks again.
type ownerEraser struct {
	server  *Server
	release catalog.Release
}

type trialKey struct{}

var errTrialOver = errors.New("the trial write has shown enough")

func (e ownerEraser) Handles(operation admission.Operation) bool {
	return operation == admission.Update && e.release < keepsOwners
}

func (e ownerEraser) Admit(ctx context.Context, attributes admission.Attributes, _ admission.ObjectInterfaces) error {
	next, isObject := attributes.GetObject().(*unstructured.Unstructured)
	old, wasObject := attributes.GetOldObject().(*unstructured.Unstructured)
	if !isObject || !wasObject {
		return nil // a Scale
	}
	owners := next.GetManagedFields()
	unchanged := len(owners) > 0 && reflect.DeepEqual(owners, old.GetManagedFields())
	if failed, isTrial := ctx.Value(trialKey{}).(*bool); isTrial {
		*failed = unchanged
		return errTrialOver
	}
	if !unchanged {
		return nil
	}
	// The trial adds an entry, which is gone from the result only if the old ones were put back.
	trial := next.DeepCopy()
	trial.SetManagedFields(append(slices.Clone(owners), metav1.ManagedFieldsEntry{
		Manager: "sandbox trial", Operation: metav1.ManagedFieldsOperationApply, APIVersion: next.GetAPIVersion(),
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:sandbox trial":{}}}}`),
	}))
	trial.SetResourceVersion(old.GetResourceVersion())
	var failed bool
	_, err := e.server.serve(context.WithValue(ctx, trialKey{}, &failed), Request{
		Verb: Update, Version: next.GroupVersionKind().Version, Namespace: old.GetNamespace(), Name: old.GetName(), Body: trial.Object,
	})
	if failed {
		next.SetManagedFields(nil)
	}
	return err
}
