package undo

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
)

// Manager owns the fields that were set back, until they are given back to their managers.
const Manager = remedy.UndoManager

// objectPlan is what a plan's folder has on one object.
type objectPlan struct {
	UID     types.UID `json:"uid"`
	Changes []change  `json:"changes"`
	// Managers is the good state's managedFields.
	Managers []metav1.ManagedFieldsEntry `json:"managedFields"`
}

// text is indented for a reader, unless the object is so large that nobody would read it.
func (p objectPlan) text(objectSize int) ([]byte, error) {
	const readable = 100 << 10
	text, err := json.Marshal(p, json.Deterministic(true), jsontext.Multiline(objectSize <= readable),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return append(text, '\n'), err
}

// Step is what is next for an object.
type Step struct {
	// Patch is nil if there is nothing more to do. It holds only at the object's present resourceVersion.
	Patch []script.Operation
	// Left says what is not taken back.
	Left []string
}

// Next decides from a plan's file and the object as it is now, both JSON. It is asked again after each patch,
// and keeps nothing, so a script may be cut off anywhere. Its errors quote neither.
func Next(planned, current []byte) (step Step, err error) {
	var plan objectPlan
	var live unstructured.Unstructured
	if utiljson.Unmarshal(planned, &plan) != nil || slices.ContainsFunc(plan.Changes, func(c change) bool { return len(c.Path) == 0 }) {
		return step, errors.New("the file is not one of an undo's changes")
	}
	if live.UnmarshalJSON(current) != nil || live.GetResourceVersion() == "" {
		return step, errors.New("standard input is no object of a cluster")
	}
	if live.GetUID() != plan.UID {
		return Step{Left: []string{"it was deleted and created again"}}, nil
	}
	wanted := live.DeepCopy()
	if managers := managersOf(live.Object); slices.ContainsFunc(managers, func(m manager) bool { return m.Manager == Manager }) {
		entries, err := giveBack(managers, parseManagers(plan.Managers))
		wanted.SetManagedFields(entries)
		return Step{Patch: patchTo(live.Object, wanted.Object)}, err
	}
	for _, c := range plan.Changes {
		if !c.takeBack(wanted.Object) {
			step.Left = append(step.Left, c.Path.String()+" has changed again")
		}
	}
	step.Patch = patchTo(live.Object, wanted.Object)
	return step, nil
}

// takeBack reports whether the field now has its good value.
func (c change) takeBack(object map[string]any) bool {
	switch now := c.Path.in(object); {
	case now.equals(c.Good):
		return true
	case !now.equals(c.Bad):
		return false
	}
	c.Good.Value = runtime.DeepCopyJSONValue(c.Good.Value)
	_, ok := c.setGood(slot{true, object}, 0)
	return ok
}

// patchTo sets whole members, which is safe because it also sets the resourceVersion that was read.
func patchTo(live, wanted map[string]any) (patch []script.Operation) {
	for _, name := range differingMembers(live, wanted) {
		if to := member(wanted, name); to.Set {
			patch = append(patch, script.Operation{Op: "add", Path: pointerTo(name), Value: to.Value})
		} else {
			patch = append(patch, script.Operation{Op: "remove", Path: pointerTo(name)})
		}
	}
	if patch == nil {
		return nil
	}
	version := (&unstructured.Unstructured{Object: live}).GetResourceVersion()
	return append(patch, script.Operation{Op: "add", Path: "/metadata/resourceVersion", Value: version})
}

func pointerTo(name string) string { return fieldpath.Path("").Key(name).Pointer() }
