package serve

import (
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/object"
)

// packFrom is the stored size from which an object is worth packing. A smaller one is mostly metadata.
const packFrom = 2 << 10

// pack turns the body of an untyped object into JSON, which takes a tenth of the memory of its maps.
// Upstream's handlers look only at the metadata, and write the rest as it is.
func pack(item object.Item) {
	untyped, ok := item.(*unstructured.Unstructured)
	if !ok {
		return
	}
	for name, value := range untyped.Object {
		if name == "apiVersion" || name == "kind" || name == "metadata" {
			continue
		}
		if text, err := json.Marshal(value); err == nil {
			untyped.Object[name] = json.RawMessage(text)
		}
	}
}

// unpacked returns an object as it was before pack.
func unpacked(item object.Item) object.Item {
	untyped, ok := item.(*unstructured.Unstructured)
	if !ok {
		return item
	}
	members := maps.Clone(untyped.Object)
	for name, value := range members {
		if text, ok := value.(json.RawMessage); ok {
			var body any
			_ = utiljson.Unmarshal(text, &body) // pack wrote it
			members[name] = body
		}
	}
	return &unstructured.Unstructured{Object: members}
}
