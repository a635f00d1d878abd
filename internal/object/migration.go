package object

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

const migrationKind = "StorageVersionMigration"

// mayQuoteObject is false of an encoded value only where quotesObject is false of all that is in it.
func mayQuoteObject(encoded []byte) bool { return bytes.Contains(encoded, []byte("Migrati")) }

// quotesObject reports whether an object has a migrator's message that may quote what was refused.
func quotesObject(object map[string]any) bool {
	return slices.ContainsFunc(migrationConditions(object), func(condition map[string]any) bool {
		_, private := splitMessage(condition)
		return private != ""
	})
}

// migrationConditions returns the conditions that a migrator wrote, without copying them.
func migrationConditions(object map[string]any) (conditions []map[string]any) {
	kind := object["kind"]
	if kind != migrationKind && kind != crdKind {
		return nil
	}
	field, _, _ := unstructured.NestedFieldNoCopy(object, "status", "conditions")
	items, _ := field.([]any)
	for _, item := range items {
		condition, _ := item.(map[string]any)
		if kind == migrationKind || condition["type"] == string(apiextensionsv1.StorageMigrating) {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

func splitMessage(condition map[string]any) (public, private string) {
	message, _ := condition["message"].(string)
	return cluster.SplitMigrationMessage(message)
}

// migrationMessages returns a copy of an object, with the private part of each such message hidden.
func (m masker) migrationMessages(object map[string]any) map[string]any {
	object = runtime.DeepCopyJSON(object)
	for _, condition := range migrationConditions(object) {
		if public, private := splitMessage(condition); private != "" {
			condition["message"] = strings.TrimPrefix(fmt.Sprint(public, ": ", m.hide(private)), ": ")
		}
	}
	return object
}
