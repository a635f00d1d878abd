// Package sourcetest is the suite that every source passes.
package sourcetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Builder returns a store that has taken the writes, and its revision after each, as Play does.
type Builder func(t *testing.T, writes []Write) (store source.Store, revisions []int64)

// Run holds the store that build returns to the contract of source.Store, and closes it.
func Run(t *testing.T, build Builder) {
	writes := script()
	store, revisions := build(t, writes)
	defer func() { testkit.Check(t, store.Close()) }()
	want := newModel(writes, revisions)
	last := revisions[len(revisions)-1]
	newest, err := store.At(t.Context(), 0)
	testkit.Check(t, err)

	for name, revision := range map[string]int64{"newest": last, "compact revision": want.compacted, "between": want.compacted + 3, "before last": last - 1} {
		t.Run(name, func(t *testing.T) {
			view, err := store.At(t.Context(), revision)
			testkit.Check(t, err)
			checkScans(t, view, want, revision)
			checkHistory(t, view, want, revision)
			info, err := view.Info(t.Context())
			testkit.Check(t, err)
			if view.Revision() != revision || info.Revision != revision || info.Integrity == source.Damaged || len(info.Damage) > 0 {
				t.Errorf("at revision %d: Revision is %d, Info is %+v", revision, view.Revision(), info)
			}
		})
	}
	t.Run("revisions out of range", func(t *testing.T) {
		for asked, cause := range map[int64]string{want.compacted - 1: "compacted", last + 1000: "future"} {
			_, err := store.At(t.Context(), asked)
			if err == nil || !strings.Contains(err.Error(), cause) || fault.Hint(err) == "" ||
				!strings.Contains(err.Error(), fmt.Sprint(want.compacted, " to ", newest.Revision())) {
				t.Errorf("At(%d) = %v, want %q with the range and a hint", asked, err, cause)
			}
		}
	})
	t.Run("concurrent scans", func(t *testing.T) {
		var group errgroup.Group
		got := make([][]source.Record, 4)
		for i := range got {
			group.Go(func() error { return newest.Scan(t.Context(), source.Query{}, collect(&got[i])) })
		}
		testkit.Check(t, group.Wait())
		for _, records := range got {
			same(t, "Scan", records, want.scan(last, source.Query{}))
		}
	})
	t.Run("visitors", func(t *testing.T) { checkVisitors(t, newest) })
}

func checkScans(t *testing.T, view source.View, want model, revision int64) {
	for _, q := range []source.Query{
		{},
		{Prefix: root},
		{Prefix: root + "lamps/"},
		{Prefix: root + "l_mps/"},
		{Prefix: root + "nothing/"},
		{Prefix: root, KeysOnly: true},
		{Prefix: root, Limit: 1},
		{Prefix: root + "many/", Limit: 550},
		{Prefix: root + "lamps/", From: root + "lamps/hall/ab"},
		{Prefix: root + "lamps/", From: root + "lamps/hall/a\x00", Limit: 2},
		{Prefix: root + "lamps/", From: root},
		{Prefix: root + "lamps/", From: root + "z"},
		{From: root + "lamps0"},
		{Key: root + "lamps"},
		{Key: root + "lamps/hall/a"},
		{Key: root + "lamps/hall/gone"},
		{Key: root + "lamps/hall/empty"},
		{Key: root + "lamps/hall/\xff\xfe"},
		{Key: root + "lamps/hall"},
	} {
		var got []source.Record
		testkit.Check(t, view.Scan(t.Context(), q, collect(&got)))
		wanted := want.scan(revision, q)
		if q.KeysOnly {
			got, wanted = withoutValues(got), withoutValues(wanted)
		}
		same(t, fmt.Sprintf("Scan(%+v)", q), got, wanted)
	}
	for _, prefix := range []string{root, root + "lamps/", root + "many/", root + "nothing/"} {
		count, err := view.Count(t.Context(), prefix)
		testkit.Check(t, err)
		if wanted := len(want.scan(revision, source.Query{Prefix: prefix})); count != int64(wanted) {
			t.Errorf("Count(%q) = %d, want %d", prefix, count, wanted)
		}
	}
}

func checkHistory(t *testing.T, view source.View, want model, revision int64) {
	for _, q := range []source.Query{
		{},
		{Prefix: root + "lamps/"},
		{Prefix: root + "nothing/"},
		{Key: root + "lamps/hall/a"},
		{Key: root + "lamps/hall/twice"},
		{Key: root + "lamps/hall/forgotten"},
		{Key: root + "lamps/attic/still"},
	} {
		var got []source.Record
		testkit.Check(t, view.History(t.Context(), q, collect(&got)))
		sortByKey(got)
		same(t, fmt.Sprintf("History(%+v)", q), got, want.history(revision, q))
	}
}

func checkVisitors(t *testing.T, view source.View) {
	q := source.Query{Prefix: root}
	for name, walk := range map[string]func(context.Context, source.Query, source.Visitor) error{"Scan": view.Scan, "History": view.History} {
		stop, calls := errors.New("stop"), 0
		if err := walk(t.Context(), q, func([]source.Record) error { calls++; return stop }); !errors.Is(err, stop) || calls != 1 {
			t.Errorf("%s returned %v after %d calls of a visitor that failed", name, err, calls)
		}

		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if err := walk(cancelled, q, func([]source.Record) error { return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("%s returned %v when cancelled", name, err)
		}

		var batches [][]source.Record
		var then []string
		testkit.Check(t, walk(t.Context(), q, func(batch []source.Record) error {
			batches, then = append(batches, batch), append(then, describe(batch)...)
			// A visitor may read the view, as one that looks up an owner does.
			_, _, err := source.Get(t.Context(), view, root+"lamps")
			return err
		}))
		if !slices.Equal(then, describe(slices.Concat(batches...))) {
			t.Errorf("%s changed a batch that its visitor kept", name)
		}
	}
}

func collect(into *[]source.Record) source.Visitor {
	return source.Each(func(r source.Record) error {
		if bytes.HasPrefix(r.Key, []byte(root)) {
			*into = append(*into, r)
		}
		return nil
	})
}

func withoutValues(records []source.Record) []source.Record {
	for i := range records {
		records[i].Value = nil
	}
	return records
}

func same(t *testing.T, call string, got, want []source.Record) {
	t.Helper()
	if got, want := describe(got), describe(want); !slices.Equal(got, want) {
		t.Errorf("%s (-want +got):\n%s", call, cmp.Diff(want, got))
	}
}

func describe(records []source.Record) []string {
	lines := make([]string, len(records))
	for i, r := range records {
		lines[i] = fmt.Sprintf("%q at %d deleted", r.Key, r.ModRevision)
		if !r.Deleted {
			lines[i] = fmt.Sprintf("%q at %d created %d: %d bytes, crc %x", r.Key, r.ModRevision, r.CreateRevision, len(r.Value), crc32.ChecksumIEEE(r.Value))
		}
	}
	return lines
}
