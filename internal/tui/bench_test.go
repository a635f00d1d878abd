package tui

import (
	"context"
	"fmt"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// memory is the bytes of a store that is never written to disk.
type memory struct {
	data     []byte
	revision int64
}

func (m *memory) Bytes() []byte             { return m.data }
func (m *memory) Revisions() (int64, int64) { return 0, m.revision }
func (m *memory) Unchanged() error          { return nil }
func (m *memory) Close() error              { return nil }

func (m *memory) Info(context.Context) (source.Info, error) {
	return source.Info{Type: source.Snapshot, Location: "grown.db", Integrity: source.Unchecked}, nil
}

// grown is the sample cluster with more Widgets.
func grown(b *testing.B, widgets int) Stores {
	m, log := &memory{}, index.NewLog(widgets)
	put := func(key, value []byte) {
		m.revision++
		log.Add(key, index.Entry{KeyAt: int64(len(m.data)), CreateRevision: m.revision, ModRevision: m.revision, ValueGap: uint32(len(key)), ValueSize: uint32(len(value))})
		m.data = append(append(m.data, key...), value...)
	}
	records, _ := sourcetest.ReadAll(b, sample(b).Now.Store)
	for _, record := range records {
		put(record.Key, record.Value)
	}
	for i := range widgets {
		put(fmt.Appendf(nil, "/registry/k3.example.com/widgets/k3/widget-%d", i),
			fmt.Appendf(nil, `{"apiVersion":"k3.example.com/v1","kind":"Widget","metadata":{"name":"widget-%d","namespace":"k3"},"spec":{"size":%d}}`, i, i*i%1000))
	}
	store, err := index.NewStore(b.Context(), m, log)
	testkit.Check(b, err)
	return Stores{Now: cluster.Target{Store: store}}
}

// BenchmarkKey times a key and the frame after it, which must not grow with the list.
// Filter and sort run beside the keys, and are timed until their rows are on the screen.
func BenchmarkKey(b *testing.B) {
	for _, widgets := range []int{1_000, 1_000_000} {
		u := sit(b, 200, 50, grown(b, widgets)).types(":widgets enter")
		b.Run(fmt.Sprint("page/", widgets), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				u.burst([]string{"pgdown", "G", "g"}[i%3])
			}
		})
		b.Run(fmt.Sprint("filter/", widgets), func(b *testing.B) {
			u.types("/widget-9")
			for i := 0; b.Loop(); i++ {
				u.types([]string{"9", "backspace"}[i%2])
			}
			u.types("esc")
		})
		b.Run(fmt.Sprint("sort/", widgets), func(b *testing.B) {
			u.types("s s s s s").sees("SIZE↓")
			for b.Loop() {
				u.types("S")
			}
			u.types("s s")
		})
	}
}

// BenchmarkLargeObject times the 1.3 MB ConfigMap until it is on the screen, and then a key in it.
func BenchmarkLargeObject(b *testing.B) {
	u := sit(b, 200, 50, sample(b)).types(":cm space dashboards enter")
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			u.types("enter esc")
		}
	})
	b.Run("page", func(b *testing.B) {
		u.types("enter").sees("1.2 MiB")
		for b.Loop() {
			u.burst("pgdown")
		}
	})
}
