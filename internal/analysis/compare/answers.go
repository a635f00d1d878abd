package compare

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Harm is what one answer of an API server lacks of another, or holds otherwise.
type Harm struct {
	Lost, Changed []fieldpath.Path
	// Reordered has the lists whose order has a meaning, and is another.
	Reordered []fieldpath.Path
	// Nulls held null, and now hold something else or nothing.
	Nulls []fieldpath.Path
}

// Answers compares two answers with one object, of this version's shape. What after adds is no harm, and neither
// is a set or a map list in another order. Of the metadata, only labels and annotations count.
func Answers(before, after map[string]any, version *schema.Version) (harm Harm) {
	d := differ{listKeys: version.ListKeys}
	for _, delta := range d.diff(contentOf(before), contentOf(after)) {
		switch path := fieldpath.Path(delta.path); {
		case isNull(delta.old):
			harm.Nulls = append(harm.Nulls, path)
		case delta.effect == report.FieldRemoved:
			harm.Lost = append(harm.Lost, path)
		case delta.effect == report.FieldChanged:
			harm.Changed = append(harm.Changed, path)
		case delta.effect == report.FieldReordered && version.Ordered(path):
			harm.Reordered = append(harm.Reordered, path)
		}
	}
	return harm
}

func contentOf(answer map[string]any) []byte {
	content := maps.Clone(answer)
	metadata, _ := answer["metadata"].(map[string]any)
	kept := map[string]any{}
	for _, name := range []string{"labels", "annotations"} {
		if metadata[name] != nil {
			kept[name] = metadata[name]
		}
	}
	content["metadata"] = kept
	delete(content, "apiVersion")
	text, _ := json.Marshal(content) // it was JSON a moment ago
	return text
}

// OfRoundTrip leaves out what sound conversion webhooks do. They drop nulls and what was never stored.
// They keep what one version lacks in an annotation, and write it anew on each way.
func (h Harm) OfRoundTrip(stored map[string]any) Harm {
	neverStored := func(path fieldpath.Path) bool {
		_, found := path.In(stored)
		return !found
	}
	return Harm{
		Lost:      slices.DeleteFunc(h.Lost, neverStored),
		Changed:   slices.DeleteFunc(h.Changed, func(path fieldpath.Path) bool { return isWebhooksOwn(path, stored) }),
		Reordered: h.Reordered,
	}
}

// isWebhooksOwn reports whether a path is an annotation that holds a JSON object, and that no client wrote.
func isWebhooksOwn(path fieldpath.Path, stored map[string]any) bool {
	value, _ := path.In(stored)
	text, _ := value.(string)
	if !path.Within(fieldpath.Annotations) || path == fieldpath.LastApplied || !strings.HasPrefix(text, "{") {
		return false
	}
	managedFields, _ := fieldpath.ManagedFields.In(stored)
	list, _ := managedFields.([]any)
	entries := make([]map[string]any, len(list))
	for i := range list {
		entries[i], _ = list[i].(map[string]any)
	}
	return !anyOwns(managersIn(entries), path)
}

// Paths returns every place.
func (h Harm) Paths() []fieldpath.Path { return slices.Concat(h.Lost, h.Changed, h.Reordered, h.Nulls) }
