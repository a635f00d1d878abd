package replay_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// history is a stopped member that rewrote ten keys, with a value that names each revision.
type history struct {
	dir       string
	snapshots map[int64]string
}

const (
	compactedAt = 250
	newest      = 300
)

func record(t *testing.T, cluster string) history {
	server := etcdtest.Start(t, keepSegments)
	h := history{dir: server.Dir, snapshots: map[int64]string{}}
	var writes []sourcetest.Write
	for revision := 2; revision <= newest; revision++ {
		key := fmt.Sprint("/", cluster, "/", revision%10)
		if revision < 7 {
			key = fmt.Sprint("/unchanged/", revision)
		}
		writes = append(writes, sourcetest.Write{Key: key, Value: fmt.Appendf(nil, "%s at %d.%300s", cluster, revision, "")})
	}
	sourcetest.Play(t, beforeEachWrite{server.Client, func() {
		if revision := server.Revision(); revision == 10 || revision == 100 || revision == 280 {
			h.snapshots[revision] = server.Snapshot(t)
		}
	}}, writes)
	_, err := server.Client.Compact(t.Context(), compactedAt, clientv3.WithCompactPhysical())
	testkit.Check(t, err)
	server.Stop()
	return h
}

// holding returns the segment with a revision's value, and where in it that is.
func (d directory) holding(revision int) (path string, at int) {
	for _, path := range d.segments() {
		if at := bytes.Index(testkit.Read(d.t, path), fmt.Appendf(nil, "ours at %d.", revision)); at >= 0 {
			return path, at
		}
	}
	d.t.Fatalf("no segment holds revision %d", revision)
	return "", 0
}

func (d directory) spoil(revision int, change func(data []byte, at int) []byte) directory {
	path, at := d.holding(revision)
	return d.edit(path, func(data []byte) []byte { return change(data, at) })
}

// endingWith removes the segments after the one with a revision's value.
func (d directory) endingWith(revision int) directory {
	last, _ := d.holding(revision)
	for _, later := range d.segments()[slices.Index(d.segments(), last)+1:] {
		d.remove(later)
	}
	return d
}

// withoutPagesOf zeroes each page of the database that holds one of the values.
func (d directory) withoutPagesOf(values ...string) directory {
	return d.edit(d.database(), func(data []byte) []byte {
		for _, value := range values {
			for at := bytes.Index(data, []byte(value)); at >= 0; at = bytes.Index(data, []byte(value)) {
				clear(data[at&^4095:][:4096])
			}
		}
		return data
	})
}

func flip(data []byte, at int) []byte { data[at] ^= 1; return data }

func TestBadInput(t *testing.T) {
	ours, theirs := record(t, "ours"), record(t, "theirs")
	fresh := func(t *testing.T) directory { return copyOf(t, ours.dir).purged() }
	base := ours.snapshots[100]

	t.Run("a break in the log", func(t *testing.T) { checkBreaks(t, ours) })
	t.Run("a break after the database", func(t *testing.T) {
		_, info := fresh(t).lagging(ours.snapshots[280]).spoil(290, flip).open("")
		says(t, info.Damage, "CRC", "writes after revision 289 are missing")
	})
	t.Run("a log that starts after the database", func(t *testing.T) {
		_, info := fresh(t).lagging(ours.snapshots[10]).open("")
		says(t, info.Damage, "starts at entry", "writes after revision 10 are missing")
		_, info = fresh(t).lagging(ours.snapshots[10]).open(ours.snapshots[280])
		if says(t, info.Damage, "rebuilt from the log"); info.Revision != newest {
			t.Errorf("with a base, got %+v", info)
		}
	})
	t.Run("no last segment", func(t *testing.T) {
		d := fresh(t).zeroed()
		_, info := d.remove(d.segments()[len(d.segments())-1]).open(base)
		says(t, info.Caveats, "is full, and there is none after it", "may be missing")
	})
	t.Run("a last segment that has just filled", func(t *testing.T) {
		_, info := fresh(t).lagging(ours.snapshots[100]).endingWith(200).open("")
		sound(t, info, info.Revision)
		says(t, info.Caveats, "just filled")
	})
	t.Run("a last segment that was not copied to its end", func(t *testing.T) {
		store, info := fresh(t).zeroed().endingWith(280).spoil(280, func(data []byte, at int) []byte { return data[:at] }).open(base)
		says(t, info.Caveats, "cut short", "writes after revision 279 may be missing")
		_, err := store.At(t.Context(), 290)
		refused(t, err, "cut short", "revisions 1 to 279")
	})
	t.Run("a torn last record", func(t *testing.T) {
		for _, tear := range []func([]byte, int) []byte{
			func(data []byte, at int) []byte { clear(data[at:]); return data },
			func(data []byte, at int) []byte { return data[:at] },
		} {
			_, info := fresh(t).lagging(ours.snapshots[280]).endingWith(newest).spoil(newest, tear).open("")
			sound(t, info, newest-1)
		}
	})
	t.Run("a log that was copied before the database", func(t *testing.T) {
		store, info := fresh(t).endingWith(280).spoil(280, func(data []byte, at int) []byte { return data[:at] }).open(base)
		sound(t, info, newest)
		says(t, info.Caveats, "ends before the database")
		if got := len(historyOf(t, store, source.Query{})); got != newest-1 {
			t.Errorf("the history has %d records", got)
		}
	})
	t.Run("what the database still holds", func(t *testing.T) {
		store, _ := fresh(t).open(base)
		alone, _ := fresh(t).open("")
		if got, want := historyOf(t, store, source.Query{InDatabase: true}), historyOf(t, alone, source.Query{}); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
	t.Run("what lies before a break", func(t *testing.T) {
		_, info := fresh(t).spoil(200, flip).open(base)
		says(t, []string{info.Reach()}, "gap between revisions 199 and 250", "--revision 199")
	})
	t.Run("a log in a folder of any name", func(t *testing.T) {
		d := fresh(t)
		testkit.Check(t, os.Rename(d.path+"/member/wal", d.path+"/saved"))
		if _, info := (directory{t, d.path + "/saved"}).open(base); info.Revision != newest || !info.Replayed {
			t.Errorf("got %+v", info)
		}
	})
	t.Run("a base that is cut short", func(t *testing.T) {
		_, err := fresh(t).try(source.Options{Base: testkit.Write(t, "cut.db", testkit.Read(t, base)[:20<<10]), Salvage: true})
		refused(t, err, "cut short", "a base must be whole")
	})
	t.Run("a damaged database that is ahead of the replay", func(t *testing.T) {
		lose := func(d directory) directory { return d.withoutPagesOf("ours at 260.", "ours at 2.") }
		store, info := lose(fresh(t).endingWith(290).spoil(290, func(data []byte, at int) []byte {
			return append(data[:at], make([]byte, 16<<10)...)
		})).open(base)
		says(t, info.Damage, "rebuilt from the log", "has records up to 300")
		if values, _ := liveValues(t, store); len(values) != 15 || !info.Replayed {
			t.Errorf("got %d keys, %+v", len(values), info)
		}
		store, _ = lose(fresh(t).spoil(290, flip)).open(base)
		view, err := store.At(t.Context(), 265)
		testkit.Check(t, err)
		if keys, err := view.Count(t.Context(), "/"); err != nil || keys != 15 {
			t.Errorf("before the break, got %d keys, %v", keys, err)
		}
	})
	t.Run("no base", func(t *testing.T) {
		store, _ := fresh(t).open("")
		_, err := store.At(t.Context(), 200)
		refused(t, err, "compacted", "250 to 300", "--base", "--salvage")
		_, err = fresh(t).zeroed().try(source.Options{})
		refused(t, err, "zeros", "does not go back to the first entry", "--base", "--salvage")
	})
	t.Run("no database", func(t *testing.T) {
		d := copyOf(t, ours.dir)
		if _, info := d.remove(d.database()).open(""); info.Revision != newest || info.Integrity != source.Damaged {
			t.Errorf("got %+v", info)
		}
	})
	t.Run("a base that the log does not reach", func(t *testing.T) {
		_, err := fresh(t).try(source.Options{Base: ours.snapshots[10]})
		refused(t, err, "does not reach the base", "newer snapshot", "revisions 1 to 10", "revisions 250 to 300")
	})
	t.Run("a base from another cluster", func(t *testing.T) {
		for _, d := range []directory{fresh(t), fresh(t).zeroed()} {
			_, err := d.try(source.Options{Base: theirs.snapshots[100]})
			refused(t, err, "another cluster")
		}
	})
	t.Run("a base for a snapshot", func(t *testing.T) {
		_, err := file.OpenWith(t.Context(), ours.snapshots[280], source.Options{Base: base})
		refused(t, err, "--base needs a write-ahead log")
		_, err = fresh(t).try(source.Options{Base: filepath.Join(t.TempDir(), "none")})
		refused(t, err, "none", "no such file")
	})
	t.Run("a database that differs from its log", func(t *testing.T) {
		d := fresh(t)
		db, err := bbolt.Open(d.database(), 0, nil)
		testkit.Check(t, err)
		testkit.Check(t, db.Update(func(tx *bbolt.Tx) error {
			revision, value := tx.Bucket([]byte("key")).Cursor().Last()
			return tx.Bucket([]byte("key")).Put(revision, bytes.Replace(value, []byte("ours at"), []byte("OURS at"), 1))
		}))
		testkit.Check(t, db.Close())
		_, info := d.open(base)
		says(t, info.Damage, "differs from a replay of its log", `"/ours/0"`)
	})
}

func checkBreaks(t *testing.T, ours history) {
	for cause, spoil := range map[string]func(directory) directory{
		"checksum (CRC)":  func(d directory) directory { return d.spoil(200, flip) },
		"lacks a segment": func(d directory) directory { path, _ := d.holding(200); return d.remove(path) },
		"is damaged": func(d directory) directory {
			return d.spoil(200, func(data []byte, at int) []byte { clear(data[at-min(at, 200):]); return data })
		},
		"cut short": func(d directory) directory {
			return d.spoil(200, func(data []byte, at int) []byte { return data[:at] })
		},
	} {
		d := spoil(copyOf(t, ours.dir).purged())
		store, info := d.open(ours.snapshots[100])
		says(t, info.Damage, cause, "revisions 1 to 1", "250 to 300")
		_, err := store.At(t.Context(), 200)
		refused(t, err, cause, "revisions 1 to 1", "250 to 300", "--salvage")
		_, err = store.At(t.Context(), 150)
		testkit.Check(t, err)
		// The newest state does not depend on that part of the log.
		_, info = d.open("")
		sound(t, info, newest)
		says(t, info.Caveats, cause)
	}
}

func historyOf(t *testing.T, store source.Store, q source.Query) (records []string) {
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	testkit.Check(t, view.History(t.Context(), q, source.Each(func(r source.Record) error {
		records = append(records, fmt.Sprintf("%s %d", r.Key, r.ModRevision))
		return nil
	})))
	return records
}
