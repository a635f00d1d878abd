package compare

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
)

// pair is one key in both stores. A side that lacks it has a nil Key.
type pair struct{ before, after cluster.Entry }

func (p pair) latest() cluster.Entry {
	if p.after.Key == nil {
		return p.before
	}
	return p.after
}

// span is a range of keys, by the prefix that it has in each store.
type span struct{ before, after string }

func spans(before, after *cluster.Cluster, resources []*cluster.Resource) (all []span) {
	oldHome, home := before.Prefixes[0]+"/", after.Prefixes[0]+"/"
	var prefixes []string
	for _, resource := range resources {
		prefixes = append(prefixes, resource.Folder)
	}
	if len(resources) == 0 {
		if oldHome == home {
			return []span{{}}
		}
		for _, prefix := range slices.Concat(before.Prefixes[1:], after.Prefixes) {
			prefixes = append(prefixes, prefix+"/")
		}
	}
	slices.Sort(prefixes)
	for _, prefix := range slices.Compact(prefixes) {
		s := span{prefix, prefix}
		if rest, ok := strings.CutPrefix(prefix, home); ok {
			s.before = oldHome + rest
		}
		all = append(all, s)
	}
	return all
}

var errAbandoned = errors.New("the reader has stopped")

// join visits each key of either store once, in order, while both are being read.
func (s span) join(ctx context.Context, before, after *cluster.Cluster, visit func(pair) error) error {
	var beforeErr error
	next, stop := iter.Pull(func(yield func(cluster.Entry) bool) {
		beforeErr = before.Scan(ctx, source.Query{Prefix: s.before}, func(entry cluster.Entry) error {
			if !yield(entry) {
				return errAbandoned
			}
			return nil
		})
	})
	defer stop()
	old, more := next()
	// catchUp visits the keys that only BEFORE has, up to a name or to the end.
	catchUp := func(name []byte, toEnd bool) error {
		for ; more && (toEnd || bytes.Compare(old.Key[len(s.before):], name) < 0); old, more = next() {
			if err := visit(pair{before: old}); err != nil {
				return err
			}
		}
		return beforeErr
	}
	err := after.Scan(ctx, source.Query{Prefix: s.after}, func(entry cluster.Entry) error {
		p, name := pair{after: entry}, entry.Key[len(s.after):]
		if err := catchUp(name, false); err != nil {
			return err
		}
		if more && bytes.Equal(old.Key[len(s.before):], name) {
			p.before = old
			old, more = next()
		}
		return visit(p)
	})
	if err != nil {
		return err
	}
	return catchUp(nil, true)
}
