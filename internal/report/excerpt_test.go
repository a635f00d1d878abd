package report

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAShortValueKeepsWhatChanged(t *testing.T) {
	padding, context := strings.Repeat("語", 200), strings.Repeat("語", 8)
	subject := `{"apiGroup":"rbac.authorization.k8s.io","kind":"User","name":"mallory@example.com"}`
	for name, c := range map[string]struct{ old, new, wantOld, wantNew string }{
		"short values":     {`"a"`, `"b"`, `"a"`, `"b"`},
		"an added item":    {"", subject, "", subject},
		"in the middle":    {padding + "old" + padding, padding + "new" + padding, "…" + context + "old" + context + "…", "…" + context + "new" + context + "…"},
		"added at the end": {padding, padding + subject, "…" + context, "…" + context + subject},
		"at both ends":     {"a" + padding + "b", "A" + padding + "B", "a" + padding[:297] + "…" + padding[:99] + "b", "A" + padding[:297] + "…" + padding[:99] + "B"},
	} {
		got := FieldChange{Old: c.old, New: c.new}.Short()
		if got.Old != c.wantOld || got.New != c.wantNew || !utf8.ValidString(got.Old+got.New) {
			t.Errorf("%s: got %s → %s", name, got.Old, got.New)
		}
	}
}
