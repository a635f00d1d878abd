package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func logOf(keys []string) (*Log, []byte) {
	log, data := NewLog(len(keys)), []byte(nil)
	for i, key := range keys {
		log.Add([]byte(key), Entry{KeyAt: int64(len(data)), ModRevision: int64(len(keys) - i)})
		data = append(data, key...)
	}
	return log, data
}

// plainSort is the order that sorted must give.
func plainSort(keys []string) []uint32 {
	order := make([]uint32, len(keys))
	for i := range order {
		order[i] = uint32(i)
	}
	slices.SortFunc(order, func(a, b uint32) int { return cmp.Or(strings.Compare(keys[a], keys[b]), cmp.Compare(b, a)) })
	return order
}

func checkOrder(t *testing.T, keys []string) {
	log, data := logOf(keys)
	order, err := log.sorted(t.Context(), data)
	testkit.Check(t, err)
	if want := plainSort(keys); !slices.Equal(order, want) {
		t.Fatalf("keys %q are sorted as %v, want %v", keys, order, want)
	}
	for i, at := range order {
		if want := i+1 < len(order) && keys[order[i+1]] == keys[at]; (log.entries[at].marks == superseded) != want {
			t.Fatalf("of keys %q, number %d has superseded = %v", keys, at, !want)
		}
	}
}

func TestOrderIsByteOrder(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	parts := []string{"/", "/", "a", "a", ".", "0", "\x00", "\xff", "seven77", "a-long-shared-name"}
	for range 2000 {
		keys := make([]string, dice.IntN(40))
		for i := range keys {
			for range 1 + dice.IntN(6) {
				keys[i] += parts[dice.IntN(len(parts))]
			}
		}
		checkOrder(t, keys)
	}
}

func FuzzOrder(f *testing.F) {
	f.Add("/a/z /a/b/c /a/ /a /a/b/c /a/b/c\x00 compact_rev_key")
	f.Fuzz(func(t *testing.T, keys string) { checkOrder(t, strings.Fields(keys)) })
}

func TestSortingStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	log, data := logOf([]string{"/a/b"})
	if _, err := log.sorted(ctx, data); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestGuardSurvivesAFileThatShrinks(t *testing.T) {
	path := testkit.Write(t, "db", make([]byte, 1<<17))
	file, err := os.Open(path)
	testkit.Check(t, err)
	defer file.Close()
	data, err := Map(file, 1<<17)
	testkit.Check(t, err)
	defer func() { testkit.Check(t, Unmap(data)) }()
	testkit.Check(t, os.Truncate(path, 0))
	err = source.Guard(func() error { return fmt.Errorf("read %d", data[1<<16]) })
	if !strings.Contains(err.Error(), "cut short") || fault.Hint(err) == "" {
		t.Errorf("got %v", err)
	}
}

func BenchmarkSort(b *testing.B) {
	dice, keys := rand.New(rand.NewPCG(1, 2)), make([]string, 1_000_000)
	for i := range keys {
		keys[i] = fmt.Sprintf("/registry/pods/team-%03d/object-%016x", dice.IntN(500), dice.Uint64())
	}
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			log, data := logOf(keys)
			_, err := log.sorted(b.Context(), data)
			testkit.Check(b, err)
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			plainSort(keys)
		}
	})
}

func TestRecordsOfOneRevisionKeepTheirOrder(t *testing.T) {
	var keys []string
	for i := range 200 {
		keys = append(keys, fmt.Sprint("/", i%7))
	}
	log, data := logOf(keys)
	for i := range log.entries {
		log.entries[i].ModRevision = 5
	}
	order, err := log.sorted(t.Context(), data)
	testkit.Check(t, err)
	if !slices.IsSortedFunc(order, func(a, b uint32) int { return cmp.Or(strings.Compare(keys[a], keys[b]), cmp.Compare(a, b)) }) {
		t.Errorf("got %v", order)
	}
}
