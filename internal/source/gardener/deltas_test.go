package gardener

import (
	"bytes"
	"crypto/sha256"
	"io"
	"testing"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// FuzzDelta wants any delta with a good hash to be applied whole, or named as damage and left out.
func FuzzDelta(f *testing.F) {
	f.Add([]byte(`[{"etcdEvent":{"kv":{"key":"L2E=","create_revision":2,"mod_revision":2}}},{"etcdEvent":{"type":1,"kv":{"key":"L2E=","mod_revision":3}}}]`))
	f.Add([]byte(`[null,{}]`))
	f.Fuzz(func(t *testing.T, events []byte) {
		backup, err := Choose([]string{"Full-0-1-1", "Incr-2-3-2"})
		testkit.Check(t, err)
		empty, err := index.Empty(t.Context())
		testkit.Check(t, err)
		sum := sha256.Sum256(events)
		store, err := backup.Apply(t.Context(), empty, func(string) (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(bytes.NewReader(events), bytes.NewReader(sum[:]))), nil
		})
		testkit.Check(t, err)
		if _, info := sourcetest.ReadAll(t, store); info.Revision != map[bool]int64{true: 1, false: 3}[info.Integrity == source.Damaged] {
			t.Errorf("got %+v", info)
		}
	})
}
