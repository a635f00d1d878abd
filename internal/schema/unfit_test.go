package schema

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// vary changes a few places of a schema, as a release does.
func (g generator) vary(s object) object {
	properties, _ := s["properties"].(object)
	for _, name := range fieldNames {
		switch property, declared := properties[name].(object); {
		case !declared:
		case g.oneIn(10):
			delete(properties, name)
		case g.oneIn(12):
			properties[name] = g.schema(1)
		default:
			g.vary(property)
		}
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if inner, ok := s[keyword].(object); ok {
			g.vary(inner)
		}
	}
	if items, ok := s["items"].(object); ok && items["type"] == "object" && items["nullable"] == nil && g.oneIn(2) {
		s["x-kubernetes-list-type"], items["x-kubernetes-map-type"] = "set", "atomic"
	}
	delete(s, "default") // it may no longer be valid
	return s
}

func TestUnfitIsWhatFailsAnApply(t *testing.T) {
	s := startServer(t)
	s.put(t, "probe", widget("v1", object{}))
	const label = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w","labels":{"a":"b"}}}`
	manager := object{"manager": "old", "operation": "Apply", "apiVersion": "example.com/v2", "fieldsType": "FieldsV1",
		"fieldsV1": object{"f:metadata": object{"f:labels": object{"f:old": object{}}}}}
	var walker Walker
	counts := map[bool]int{}
	for round := range 25 {
		g := newGenerator(round)
		root := g.root()
		other := g.vary(runtime.DeepCopyJSON(root))
		// install adds this default to the first schema.
		stamp := fmt.Sprint("round", round)
		other["properties"].(object)[stamp] = object{"type": "boolean"}
		s.install(t, round, root, other)
		crd := s.storedCRD(t, "widgets.example.com")
		for range 8 {
			stored := widget("v1", g.valid(root).(object))
			stored["metadata"] = object{"name": "w", "uid": "w", "labels": object{"old": "x"}, "managedFields": []any{manager}}
			body := toJSON(t, stored)
			_, err := s.etcd.Client.Put(t.Context(), widgetFolder+"w", string(body))
			testkit.Check(t, err)
			_, refusal := s.widgets("v1").Patch(t.Context(), "w", types.ApplyPatchType, []byte(label), metav1.PatchOptions{FieldManager: "new"})
			unfit := walker.Unfit(crd.Version("v1"), crd.Version("v2"), body)
			same(t, fmt.Sprintf("%s of %s: we find %v, the server says %v", stamp, body, unfit, refusal), len(unfit) > 0, apierrors.IsInternalError(refusal))
			counts[len(unfit) > 0]++
		}
	}
	if min(counts[true], counts[false]) < 30 {
		t.Errorf("too little was tried: %v", counts)
	}
}
