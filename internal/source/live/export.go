package live

import (
	"context"
	"errors"
	"math"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdscope/etcdscope/internal/source"
)

// IsKine tells whether the server is kine, which makes no snapshots.
func (s *Store) IsKine() bool { return s.current.Load().kine }

// Export serves kine alone. etcd's leases take calls that are not among the readMethods, and its
// snapshot holds them all.
func (v *view) Export(ctx context.Context, visit func(source.Record, source.Attributes) error) error {
	if !v.store.IsKine() {
		return errors.New("a live etcd is exported through its snapshot")
	}
	leases := map[int64]int64{} // by revision, since kine writes one key at each
	scan := scanner{
		cursor: newCursor(kineFirstKey, kineEnd), store: v.store, revision: v.revision, wanted: math.MaxInt64,
		observe: func(kv *mvccpb.KeyValue) { leases[kv.ModRevision] = kv.Lease },
		emit: source.Each(func(r source.Record) error {
			return visit(r, source.Attributes{Lease: leases[r.ModRevision]})
		}),
	}
	scan.inside = true
	return scan.run(ctx)
}

// Leases returns none: kine keeps a time to live in place of a lease's id.
func (v *view) Leases(context.Context) ([]source.Lease, error) { return nil, nil }
