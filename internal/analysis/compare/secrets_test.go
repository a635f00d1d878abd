package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestASecretInsideAnObjectIsComparedAndNotShown(t *testing.T) {
	s := store{etcdtest.Start(t)}
	// The spec has the shape of a Secret, so all its values are hidden.
	spec := func(password, more string) string {
		return `"spec":{"kind":"Secret","stringData":{"same":"CANARY","password":"` + password + `"}` + more + `}`
	}
	before := s.state(t, "/registry", map[string]string{crdKey: crd("Webhook", "v1", "v2"), lampKey: lamp("v1", 1, spec("CANARY-1", ""))})
	// "a" was the default of tier, so readers see no change in it.
	for tier, effect := range map[string]string{"a": "added", "c": "changed"} {
		after := s.state(t, "/registry", map[string]string{lampKey: lamp("v2", 1, spec("CANARY-2", `,"tier":"`+tier+`"`))})
		var got []string
		for _, field := range diff(t, before, after).Of("lamps.example.com").Fields {
			got = append(got, fmt.Sprintf("%s %s %s", field.Path, field.Effect, field.New))
		}
		want := `.apiVersion changed "example.com/v2", .spec.stringData.password unmapped <hidden>, .spec.tier ` + effect + " <hidden>"
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
