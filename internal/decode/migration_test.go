package decode

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestEveryMigrationLayout(t *testing.T) {
	metadata := wire(1, wire(1, "m"), wire(8, "\x08\x07"))
	running := wire(1, wire(1, "Running"), wire(2, "True"))
	alpha := []string{
		metadata, wire(2, wire(1, wire(1, "a.b"), wire(2, "v2"), wire(3, "lamps")), wire(2, "token")),
		wire(3, wire(1, wire(1, "Failed"), wire(2, "True"), wire(3, "\x08\x09"), wire(4, "Why"), wire(5, "because")), running, wire(2, "12")),
	}
	later := []string{
		metadata, wire(2, wire(1, wire(1, "a.b"), wire(2, "lamps"))),
		wire(3, wire(1, wire(1, "Failed"), wire(2, "True"), "\x18\x01", wire(4, "\x08\x09"), wire(5, "Why"), wire(6, "because")), running),
	}
	check := func(stored, apiVersion string) {
		t.Helper()
		got, err := ReadMigration(read(stored))
		if want := (Migration{"m", apiVersion, "a.b", "lamps", 7, 9, MigrationFailed, "Why", "because"}); err != nil || got != want {
			t.Errorf("%q: %+v, %v", stored, got, err)
		}
	}
	for version, fields := range map[string][]string{"v1alpha1": alpha, "v1beta1": later, "v1": later} {
		apiVersion := "storagemigration.k8s.io/" + version
		stored := envelope(apiVersion, migrationKind, fields...)
		check(stored, apiVersion)
		object, _, err := read(stored).Object()
		testkit.Check(t, err)
		for _, name := range []string{apiVersion, "migration.k8s.io/v1alpha1"} {
			object["apiVersion"] = name
			document, err := json.Marshal(object)
			testkit.Check(t, err)
			check(string(document), name)
		}
	}

	object, missing, err := read(envelope("storagemigration.k8s.io/v1alpha1", migrationKind, alpha...)).Object()
	testkit.Check(t, err)
	got, err := json.Marshal([]any{missing, object["spec"], object["status"]})
	testkit.Check(t, err)
	want := `["",{"continueToken":"token","resource":{"group":"a.b","resource":"lamps","version":"v2"}},{"conditions":[` +
		`{"lastUpdateTime":"1970-01-01T00:00:09Z","message":"because","reason":"Why","status":"True","type":"Failed"},` +
		`{"status":"True","type":"Running"}],"resourceVersion":"12"}]`
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}

func TestMigrationStates(t *testing.T) {
	for conditions, want := range map[string]MigrationState{
		``:                                      MigrationPending,
		`{"type":"Succeeded","status":"False"}`: MigrationPending,
		`{"type":"Running","status":"True"}`:    MigrationRunning,
		`{"type":"Succeeded","status":"True"},{"type":"Running","status":"True"}`: MigrationSucceeded,
	} {
		got, err := ReadMigration(read(`{"apiVersion":"migration.k8s.io/v1alpha1","kind":"StorageVersionMigration","status":{"conditions":[` + conditions + `]}}`))
		if err != nil || got.State != want {
			t.Errorf("%s: %s, %v", conditions, got.State, err)
		}
	}
}

func TestOtherValuesAreNoMigration(t *testing.T) {
	for _, stored := range []string{"", envelope("v1", "Pod"), envelope("storagemigration.k8s.io/v2", migrationKind)} {
		if got, err := ReadMigration(read(stored)); err == nil {
			t.Errorf("%q: %+v", stored, got)
		}
	}
}
