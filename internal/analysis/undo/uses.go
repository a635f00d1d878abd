package undo

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
)

// uses knows which changed fields name a new object. That may go only once they are set back.
// It goes by the name alone, since a reference can have any form.
type uses struct {
	// created has the names of the new objects, and staying those that are in a field which is left.
	created, staying sets.Set[string]
	users            map[string][]*script.Object
}

func newUses() uses {
	return uses{sets.New[string](), sets.New[string](), map[string][]*script.Object{}}
}

// add takes as user the object that the script sets back, or nil if it leaves all of it.
func (u uses) add(verdicts []verdict, user *script.Object) {
	if len(u.created) == 0 {
		return
	}
	going := sets.New[string]()
	for _, v := range verdicts {
		if v.stays != "" || user == nil {
			u.find(v.Bad.Value, u.staying)
		} else {
			u.find(v.Bad.Value, going)
		}
	}
	for name := range going {
		u.users[name] = append(u.users[name], user)
	}
}

func (u uses) find(value any, found sets.Set[string]) {
	switch value := value.(type) {
	case string:
		if u.created.Has(value) {
			found.Insert(value)
		}
	case map[string]any:
		for _, field := range value {
			u.find(field, found)
		}
	case []any:
		for _, item := range value {
			u.find(item, found)
		}
	}
}
