package builtin_test

import (
	"reflect"
	"testing"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestAReadAddsTheSameToACRDWithoutItsSchemas(t *testing.T) {
	effectOf := func(stored []byte) schema.Effect {
		read, err := builtin.Server{}.Read(stored)
		testkit.Check(t, err)
		effect, err := read.Effect()
		testkit.Check(t, err)
		return effect
	}
	crds := [][]byte{[]byte(`{"apiVersion":"apiextensions.k8s.io/v1beta1","kind":"CustomResourceDefinition","spec":{"version":"v1","names":{"kind":"A"},
		"validation":{"openAPIV3Schema":{"properties":{"a":{"default":{"b":1},"enum":[null],"items":[{}],"additionalProperties":true}}}}}}`)}
	for _, entry := range recorded(t) {
		if entry.Resource.Name == cluster.CRDResource {
			crds = append(crds, entry.Value)
		}
	}
	for i, stored := range crds {
		if got, want := effectOf(schema.WithoutSchemas(stored)), effectOf(stored); !reflect.DeepEqual(got, want) || i == 0 && len(want.Defaulted) == 0 {
			t.Errorf("CRD %d: got %+v, want %+v", i, got, want)
		}
	}
}
