package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestEachReadsLongFilesPieceByPiece(t *testing.T) {
	const count = 300
	var items, untyped []map[string]any
	var documents []string
	for i := range count {
		// The text has lines that look like the start of an item, and of a document.
		data := map[string]any{"text": strings.Repeat("- items:\n---\n", 700)}
		metadata := map[string]any{"name": fmt.Sprint("c", i)}
		untyped = append(untyped, map[string]any{"metadata": metadata, "data": data})
		items = append(items, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
		document, _ := yaml.Marshal(items[i])
		documents = append(documents, string(document))
	}
	list := map[string]any{"apiVersion": "v1", "items": items, "kind": "List"}
	asJSON, _ := json.MarshalIndent(list, "", "  ")
	asYAML, _ := yaml.Marshal(list)
	array, _ := json.Marshal(items)
	bare, _ := json.Marshal(untyped)
	for name, text := range map[string][]byte{
		"JSON": asJSON, "YAML": asYAML, "CRLF": bytes.ReplaceAll(asYAML, []byte("\n"), []byte("\r\n")), "array": array,
		"documents":  []byte(strings.Join(documents, "---\n")),
		"typed list": fmt.Appendf(nil, `{"kind":"ConfigMapList","apiVersion":"v1","items":%s}`, bare),
	} {
		seen := 0
		err := Each(name, bytes.NewReader(text), func(document []byte) error {
			var got map[string]any
			if err := json.Unmarshal(document, &got); err != nil || seen >= count || fmt.Sprint(got) != fmt.Sprint(items[seen]) {
				t.Fatalf("%s: object %d differs: %v", name, seen, err)
			}
			seen++
			return nil
		})
		if err != nil || seen != count || len(text) < 2*pieceBytes {
			t.Errorf("%s: %d objects in %d bytes: %v", name, seen, len(text), err)
		}
	}
	for _, end := range []int{len(asJSON) / 2, len(asJSON) - 1} {
		if err := Each("cut", bytes.NewReader(asJSON[:end]), func([]byte) error { return nil }); err == nil {
			t.Errorf("JSON that is cut at %d of %d is taken", end, len(asJSON))
		}
	}
}

func TestEachLimitsTheTextForOneObject(t *testing.T) {
	blank := strings.Repeat(" ", pieceBytes)
	for name, c := range map[string]struct {
		start, repeated string
		want            error
	}{
		"a long string":   {`{"items":[{"data":{"a":"`, blank, errLongDocument},
		"empty documents": {"a: b\n", "---\n" + blank + "\n", errLongDocument},
		"empty lists":     {"", "[]" + blank, errLongDocument},
		"YAML objects":    {"", "---\n{}" + blank + "\n", nil},
		"JSON objects":    {"", "{}" + blank, nil},
	} {
		pieces := []io.Reader{strings.NewReader(c.start)}
		for range MaxFileBytes/pieceBytes + 4 {
			pieces = append(pieces, strings.NewReader(c.repeated))
		}
		if err := Each(name, io.MultiReader(pieces...), func([]byte) error { return nil }); fmt.Sprint(err) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
