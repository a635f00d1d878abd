package repair

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
)

// A write gives its manager each field that it changes, a new default too. So ours have managers that the next job takes out again.
const (
	// rewriter's fields are left with no owner, as they were.
	rewriter = "etcdscope-rewrite"
	// borrower, and then the name of an applier, holds fields that go back to that applier.
	borrower = "etcdscope-for-"
	// longestManager is the API server's limit.
	longestManager = 128
)

const applied = string(metav1.ManagedFieldsOperationApply)

// entry is one item of managedFields.
type entry struct {
	manager, operation, apiVersion, subresource string
	fields                                      *fieldpath.Set
}

// identity tells entries apart as the API server does. Of two with the same, it keeps one.
type identity struct{ manager, operation, apiVersion, subresource string }

func (e *entry) identity() identity {
	if e.operation == applied {
		return identity{e.manager, e.operation, "", e.subresource}
	}
	return identity{e.manager, e.operation, e.apiVersion, e.subresource}
}

func entriesOf(object *unstructured.Unstructured) (entries []*entry) {
	for _, stored := range object.GetManagedFields() {
		e := &entry{stored.Manager, string(stored.Operation), stored.APIVersion, stored.Subresource, fieldpath.NewSet()}
		if stored.FieldsV1 != nil && e.fields.FromJSON(bytes.NewReader(stored.FieldsV1.GetRawBytes())) != nil {
			e.fields = fieldpath.NewSet() // the API server reads nothing from it either
		}
		entries = append(entries, e)
	}
	return entries
}

func fieldsJSON(set *fieldpath.Set) json.RawMessage {
	text, _ := set.ToJSON() // its values came from JSON
	return text
}

// repointManagers changes all of an object's entries at once: while one names a removed version, the API server discards the new ones.
func (p *Patcher) repointManagers(object *unstructured.Unstructured) (patch, error) {
	write, before := patch{manager: rewriter}, entriesOf(object)
	// after has nil for an entry that goes.
	after, first := make([]*entry, len(before)), map[identity]*entry{}
	for i, was := range before {
		e := *was
		if slices.Contains(p.job.Managers, e.apiVersion) {
			e.apiVersion = p.crd.Group + "/" + p.crd.StorageVersion
			if p.moves != nil {
				var err error
				if e.fields, err = p.moves.translate(object, was, before); err != nil {
					return patch{}, err
				}
			}
		}
		e.fields = redeem(e.fields)
		if lender, lent := strings.CutPrefix(e.manager, borrower); lent {
			e.manager, e.operation = lender, applied
		}
		if same := first[e.identity()]; same != nil {
			same.fields, write.merges = same.fields.Union(e.fields), true
		} else if e.manager != rewriter {
			after[i], first[e.identity()], write.owners = &e, &e, append(write.owners, &e)
		}
	}
	for i, was := range slices.Backward(before) {
		write.operations = append(write.operations, was.change(entryPath(i), after[i])...)
	}
	return write, nil
}

func entryPath(index int) string { return fmt.Sprintf("/metadata/managedFields/%d", index) }

// change tests only what it relies on, so that many objects can share a patch.
func (e *entry) change(path string, next *entry) (operations []script.Operation) {
	add := func(op, field string, value any) {
		operations = append(operations, script.Operation{Op: op, Path: path + field, Value: value})
	}
	if next == nil || !next.fields.Equals(e.fields) || next.manager != e.manager {
		add("test", "/operation", e.operation)
		add("test", "/fieldsV1", fieldsJSON(e.fields))
		if e.manager != "" {
			add("test", "/manager", e.manager)
		}
	}
	if next == nil {
		add("remove", "", nil)
		return operations
	}
	if next.apiVersion != e.apiVersion {
		add("test", "/apiVersion", e.apiVersion)
		add("replace", "/apiVersion", next.apiVersion)
	}
	if !next.fields.Equals(e.fields) {
		add("replace", "/fieldsV1", fieldsJSON(next.fields))
	}
	if next.manager != e.manager {
		add("replace", "/manager", next.manager)
		add("replace", "/operation", next.operation)
	}
	return operations
}
