package spool

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Overlay is a view in which some folders have other records. Only Scan shows them.
type Overlay struct {
	source.View
	folders map[string]source.View
	stores  []source.Store
}

// Over returns a view that is as yet the same as another.
func Over(base source.View) *Overlay { return &Overlay{View: base, folders: map[string]source.View{}} }

// Replace ends a spool, and puts its records in the place of a folder's own.
func (o *Overlay) Replace(ctx context.Context, folder string, records *Spool) error {
	store, err := records.Store(ctx, source.Info{})
	if err != nil {
		return err
	}
	o.stores = append(o.stores, store)
	o.folders[folder], err = store.At(ctx, 0)
	return err
}

// Close ends the records that Replace was given.
func (o *Overlay) Close() {
	for _, store := range o.stores {
		_ = store.Close() // nothing was written
	}
}

// Scan takes a Limit only within one folder.
func (o *Overlay) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	start := q.Key + q.Prefix
	for end := range len(start) {
		if folder := o.folders[start[:end+1]]; folder != nil {
			return folder.Scan(ctx, q, visit)
		}
	}
	ahead := slices.DeleteFunc(slices.Sorted(maps.Keys(o.folders)), func(folder string) bool { return q.Key != "" || !strings.HasPrefix(folder, start) })
	var passed string
	next := func() error {
		passed, ahead = ahead[0], ahead[1:]
		return o.folders[passed].Scan(ctx, q, visit)
	}
	err := o.View.Scan(ctx, q, func(batch []source.Record) (err error) {
		for len(batch) > 0 && err == nil {
			if passed != "" && strings.HasPrefix(string(batch[0].Key), passed) {
				batch = batch[1:]
				continue
			}
			switch before := slices.IndexFunc(batch, func(r source.Record) bool { return len(ahead) > 0 && string(r.Key) >= ahead[0] }); {
			case before < 0:
				return visit(batch)
			case before == 0:
				err = next()
			default:
				err, batch = visit(batch[:before]), batch[before:]
			}
		}
		return err
	})
	for len(ahead) > 0 && err == nil {
		err = next()
	}
	return err
}
