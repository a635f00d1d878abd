package repair

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
)

// claim, and then a UID, names an ownerReference that no object has. A write takes a reference from all who hold it, and
// leaves them this one, which the next job redeems.
const claim = "etcdscope-claim-"

func referenceTo(uid string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", uid))
}

func referencesIn(fields *fieldpath.Set) *fieldpath.Set {
	list := fieldpath.MakePathOrDie("metadata", "ownerReferences")
	return fields.WithPrefix(list[0]).WithPrefix(list[1])
}

// repointOwners changes the apiVersion of ownerReferences, and keeps each with the managers that hold it.
func (p *Patcher) repointOwners(object *unstructured.Unstructured, write *patch) {
	job := p.job.Owners
	var uids []string
	for i, reference := range object.GetOwnerReferences() {
		if reference.Kind != job.Kind || !slices.Contains(job.From, reference.APIVersion) {
			continue
		}
		path := fmt.Sprintf("/metadata/ownerReferences/%d/", i)
		write.operations = append(write.operations,
			script.Operation{Op: "test", Path: path + "kind", Value: job.Kind},
			script.Operation{Op: "test", Path: path + "apiVersion", Value: reference.APIVersion},
			script.Operation{Op: "replace", Path: path + "apiVersion", Value: job.To})
		uids = append(uids, string(reference.UID))
	}
	// This patch names no UID, so many objects can share it.
	if name := soleHolder(write.owners, uids); name != "" {
		write.manager = name
		return
	}
	for i, e := range write.owners {
		next := *e
		for _, uid := range uids {
			if e.fields.Has(referenceTo(uid)) {
				next.fields = next.fields.Union(fieldpath.NewSet(referenceTo(claim + uid)))
			}
		}
		write.operations = append(write.operations, e.change(entryPath(i), &next)...)
	}
}

// soleHolder returns the name to write in, if one manager holds all these references and no other holds any.
func soleHolder(entries []*entry, uids []string) string {
	holders := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool {
		return !slices.ContainsFunc(uids, func(uid string) bool { return e.fields.Has(referenceTo(uid)) })
	})
	if len(holders) != 1 || slices.ContainsFunc(uids, func(uid string) bool { return !holders[0].fields.Has(referenceTo(uid)) }) {
		return ""
	}
	name := holders[0].manager
	if holders[0].operation == applied {
		name = borrower + name
	}
	if len(name) > longestManager || strings.ContainsAny(name, "\n\x00") {
		return ""
	}
	return name
}

// redeem turns each claim into its reference.
func redeem(fields *fieldpath.Set) *fieldpath.Set {
	for element := range referencesIn(fields).Members.All() {
		if element.Key == nil || len(*element.Key) != 1 || !(*element.Key)[0].Value.IsString() {
			continue
		}
		if uid, claimed := strings.CutPrefix((*element.Key)[0].Value.AsString(), claim); claimed {
			fields = fields.Difference(fieldpath.NewSet(referenceTo(claim + uid))).Union(fieldpath.NewSet(referenceTo(uid)))
		}
	}
	return fields
}

// AppliesOwners reports whether an applier holds one of an object's ownerReferences.
func AppliesOwners(object map[string]any) bool {
	return slices.ContainsFunc(entriesOf(&unstructured.Unstructured{Object: object}), func(e *entry) bool {
		return e.operation == applied && !referencesIn(e.fields).Empty()
	})
}
