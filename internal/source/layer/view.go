package layer

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// View is a layer at one revision.
type View interface {
	source.View
	source.Exporter
}

type view struct {
	layer    *Layer
	base     index.View
	revision int64
}

// Oldest returns the first revision that can be read.
func (l *Layer) Oldest() int64 { return max(1, l.top.Compacted()) }

// At returns a View.
func (l *Layer) At(ctx context.Context, revision int64) (source.View, error) {
	if revision == 0 {
		revision = l.revision
	}
	if err := source.RefuseRevision(revision, l.Oldest(), l.revision, source.Snapshot); err != nil {
		return nil, err
	}
	if revision >= l.top.Revision() {
		return &view{l, l.top, revision}, nil
	}
	return l.base.At(ctx, revision)
}

func (v *view) Revision() int64 { return v.revision }

func (v *view) Info(ctx context.Context) (source.Info, error) {
	info, err := v.base.Info(ctx)
	info.Revision = v.revision
	return info, err
}

// added returns the keys that the query selects and that have added versions, at any revision.
func (v *view) added(q source.Query) []*key {
	keys, from := v.layer.sorted(), max(q.Key, q.Prefix, q.From)
	keys = keys[sort.Search(len(keys), func(i int) bool { return string(keys[i].name) >= from }):]
	return keys[:sort.Search(len(keys), func(i int) bool {
		name := string(keys[i].name)
		return !strings.HasPrefix(name, q.Prefix) || q.Key != "" && name != q.Key
	})]
}

type visitor = func(source.Record, source.Attributes) error

// merge visits the live records of the layer, given a walk over those of the base.
func (v *view) merge(q source.Query, walkBase func(visitor) error, visit visitor) error {
	added := v.added(q)
	// takeFirst visits the first added key, and tells whether it hides the base's record.
	takeFirst := func() (hides bool, err error) {
		k := added[0]
		added = added[1:]
		versions := k.upTo(v.revision)
		if len(versions) == 0 {
			return false, nil
		}
		if newest := &versions[len(versions)-1]; newest.exists() {
			err = visit(k.record(newest), newest.attributes)
		}
		return true, err
	}
	err := walkBase(func(r source.Record, attributes source.Attributes) error {
		for len(added) > 0 {
			order := bytes.Compare(added[0].name, r.Key)
			if order > 0 {
				break
			}
			if hides, err := takeFirst(); err != nil || hides && order == 0 {
				return err
			}
		}
		return visit(r, attributes)
	})
	for err == nil && len(added) > 0 {
		_, err = takeFirst()
	}
	return err
}

var errLimit = errors.New("the query's limit is reached")

func (v *view) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	return source.Guard(func() error {
		if len(v.added(q)) == 0 {
			return v.base.Scan(ctx, q, visit)
		}
		batcher, left := index.NewBatcher(ctx, visit), q.Limit
		q.Limit = 0
		err := v.merge(q, func(each visitor) error {
			return v.base.Scan(ctx, q, source.Each(func(r source.Record) error { return each(r, source.Attributes{}) }))
		}, func(r source.Record, _ source.Attributes) error {
			err := batcher.Add(r)
			if left--; left == 0 && err == nil {
				return errLimit
			}
			return err
		})
		if err != nil && !errors.Is(err, errLimit) {
			return err
		}
		return batcher.Flush()
	})
}

func (v *view) Export(ctx context.Context, visit visitor) error {
	return source.Guard(func() error {
		return v.merge(source.Query{}, func(each visitor) error { return v.base.Export(ctx, each) }, visit)
	})
}

func (v *view) Count(ctx context.Context, prefix string) (int64, error) {
	count, err := v.base.Count(ctx, prefix)
	if err != nil {
		return 0, err
	}
	err = source.Guard(func() error {
		for _, k := range v.added(source.Query{Prefix: prefix}) {
			switch versions := k.upTo(v.revision); {
			case len(versions) == 0 || versions[len(versions)-1].exists() == k.base.exists():
			case k.base.exists():
				count--
			default:
				count++
			}
		}
		return nil
	})
	return count, err
}

func (v *view) History(ctx context.Context, q source.Query, visit source.Visitor) error {
	return source.Guard(func() error {
		batcher, added := index.NewBatcher(ctx, visit), v.added(source.Query{Key: q.Key, Prefix: q.Prefix})
		// takeBefore keeps each key's records together, and the keys in order. nil takes all.
		takeBefore := func(name []byte) error {
			for ; len(added) > 0 && (name == nil || bytes.Compare(added[0].name, name) < 0); added = added[1:] {
				versions := added[0].upTo(v.revision)
				for i := range versions {
					if err := batcher.Add(added[0].record(&versions[i])); err != nil {
						return err
					}
				}
			}
			return nil
		}
		err := v.base.History(ctx, q, source.Each(func(r source.Record) error {
			if err := takeBefore(r.Key); err != nil {
				return err
			}
			return batcher.Add(r)
		}))
		if err != nil {
			return err
		}
		if err := takeBefore(nil); err != nil {
			return err
		}
		return batcher.Flush()
	})
}

func (v *view) Leases(ctx context.Context) ([]source.Lease, error) {
	inBase, err := v.base.Leases(ctx)
	if err != nil {
		return nil, err
	}
	byID := map[int64]source.Lease{}
	for _, granted := range inBase {
		byID[granted.ID] = granted
	}
	for _, event := range v.layer.leases {
		switch {
		case event.revision > v.revision:
		case event.revoked:
			delete(byID, event.ID)
		default:
			byID[event.ID] = event.Lease
		}
	}
	leases := make([]source.Lease, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		leases = append(leases, byID[id])
	}
	return leases, nil
}
