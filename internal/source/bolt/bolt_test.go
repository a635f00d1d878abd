package bolt

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func open(t testing.TB, path string, kind source.Type) (source.Store, error) {
	t.Helper()
	file, err := os.Open(path)
	testkit.Check(t, err)
	defer file.Close()
	return Open(t.Context(), file, kind, path, source.Options{})
}

func read(t testing.TB, path string) (map[string]source.Record, source.Info) {
	t.Helper()
	store, err := open(t, path, source.Snapshot)
	testkit.Check(t, err)
	return sourcetest.ReadAll(t, store)
}

func TestSuite(t *testing.T) {
	for _, kind := range []source.Type{source.Snapshot, source.DataDirectory} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
				server := etcdtest.Start(t)
				revisions := sourcetest.Play(t, server.Client, writes)
				path := filepath.Join(server.Dir, "member/snap/db")
				if kind == source.Snapshot {
					path = server.Snapshot(t)
				}
				server.Stop()
				sourcetest.Untouched(t, filepath.Dir(path))
				store, err := open(t, path, kind)
				testkit.Check(t, err)
				return store, revisions
			})
		})
	}
}

func TestInfo(t *testing.T) {
	path := testkit.After(t)
	_, info := read(t, path)
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	testkit.Check(t, err)
	defer db.Close()
	data := testkit.Read(t, path)
	want := source.Info{
		Type: source.Snapshot, Location: path, Revision: 564, CompactRevision: 470, Integrity: source.Verified,
		SHA256:    fmt.Sprintf("%x", sha256.Sum256(data)),
		FileBytes: int64(len(data) - sha256.Size), FreeBytes: int64(db.Stats().FreePageN * db.Info().PageSize),
	}
	testkit.Check(t, db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("members")).ForEach(func(id, _ []byte) error {
			want.Members = append(want.Members, string(id))
			return nil
		})
	}))
	if fmt.Sprint(info) != fmt.Sprint(want) {
		t.Errorf("got  %+v\nwant %+v", info, want)
	}
}

func TestWalkEqualsBboltsCursor(t *testing.T) {
	for _, path := range []string{testkit.Before(t), testkit.After(t), build(t, 6000, nil)} {
		db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
		testkit.Check(t, err)
		var want, got []string
		var root pageID
		testkit.Check(t, db.View(func(tx *bbolt.Tx) error {
			root = pageID(tx.Cursor().Bucket().Root())
			return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
				return bucket.ForEach(func(k, v []byte) error {
					want = append(want, string(name)+string(k)+string(v))
					return nil
				})
			})
		}))
		pages := newPages(testkit.Read(t, path), db.Info().PageSize)
		testkit.Check(t, db.Close())
		pages.tree(root).each(func(bucket element) {
			pages.bucket(bucket.value).each(func(e element) { got = append(got, string(bucket.key)+string(e.key)+string(e.value)) })
		})
		if len(want) < 300 || strings.Join(got, "\n") != strings.Join(want, "\n") {
			t.Errorf("%s: the walk gave %d elements, the cursor %d, or they differ", path, len(got), len(want))
		}
	}
}

func TestRunningEtcdHoldsTheLock(t *testing.T) {
	server := etcdtest.Start(t)
	_, err := open(t, filepath.Join(server.Dir, "member/snap/db"), source.DataDirectory)
	if err == nil || !strings.Contains(err.Error(), "locked by a running etcd") || !strings.Contains(fault.Hint(err), "--endpoints") {
		t.Errorf("got %v, with hint %q", err, fault.Hint(err))
	}
}

func TestAWriterMayStartAndIsNoticed(t *testing.T) {
	path := build(t, 10, nil)
	store, err := open(t, path, source.DataDirectory)
	testkit.Check(t, err)
	defer store.Close()
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)

	update(t, path, func(tx *bbolt.Tx) error { return put(tx, 12, "/new", nil) })

	_, _, scanErr := source.First(t.Context(), view, source.Query{})
	_, infoErr := view.Info(t.Context())
	for _, err := range []error{scanErr, infoErr} {
		if err == nil || !strings.Contains(err.Error(), "written to while") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBookkeeping(t *testing.T) {
	alarm := func(kind etcdserverpb.AlarmType) func(*bbolt.Tx) error {
		key, err := proto.Marshal(&etcdserverpb.AlarmMember{MemberID: 0xabc, Alarm: kind})
		testkit.Check(t, err)
		return func(tx *bbolt.Tx) error { return tx.Bucket([]byte("alarm")).Put(key, nil) }
	}
	schedule := func(tx *bbolt.Tx, revision int64) error {
		return tx.Bucket([]byte("meta")).Put([]byte("scheduledCompactRev"), revisionKey(revision))
	}
	for name, c := range map[string]struct {
		edit                func(*bbolt.Tx) error
		damage              string
		noSpace             bool
		revision, compacted int64
	}{
		"CORRUPT": {edit: alarm(etcdserverpb.AlarmType_CORRUPT), damage: "CORRUPT alarm for member abc", revision: 11},
		"NOSPACE": {edit: alarm(etcdserverpb.AlarmType_NOSPACE), noSpace: true, revision: 11},
		"compacted past the last record": {
			edit: func(tx *bbolt.Tx) error { return schedule(tx, 20) }, revision: 20, compacted: 20,
		},
		"restored with a bumped revision": {
			edit: func(tx *bbolt.Tx) error {
				testkit.Check(t, tx.Bucket([]byte("key")).Put(revisionKey(1000), nil))
				testkit.Check(t, put(tx, 1001, "/after", nil))
				return schedule(tx, 1000)
			},
			revision: 1001, compacted: 1000,
		},
		"a gap": {edit: func(tx *bbolt.Tx) error { return put(tx, 15, "/late", nil) }, damage: "no record of revisions 12 to 14", revision: 15},
		"a record that is no protobuf": {
			edit:   func(tx *bbolt.Tx) error { return tx.Bucket([]byte("key")).Put(revisionKey(5), []byte("\x0a\x7f")) },
			damage: "records of revision 5 are unreadable", revision: 11,
		},
		"a compact revision that is none": {
			edit: func(tx *bbolt.Tx) error {
				return tx.Bucket([]byte("meta")).Put([]byte("finishedCompactRev"), []byte("?"))
			},
			damage: "cannot be read in full", revision: 11,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, info := read(t, build(t, 10, c.edit))
			checkDamage(t, info, c.damage)
			if info.NoSpace != c.noSpace || info.Revision != c.revision || info.CompactRevision != c.compacted {
				t.Errorf("got %+v", info)
			}
		})
	}
}

func TestValueOverTheLimit(t *testing.T) {
	path := build(t, 1, func(tx *bbolt.Tx) error { return put(tx, 3, "/huge", make([]byte, index.MaxValueBytes+1)) })
	if _, err := open(t, path, source.Snapshot); err == nil || !strings.Contains(err.Error(), "over 64 MiB") {
		t.Errorf("got %v", err)
	}
}

// checkDamage wants one sentence of damage that has some words or, if they are "", none.
func checkDamage(t *testing.T, info source.Info, words string) {
	t.Helper()
	if len(info.Damage) > 1 || !strings.Contains(strings.Join(info.Damage, ""), words) || (info.Integrity == source.Damaged) != (words != "") {
		t.Errorf("%s with %q, want %q", info.Integrity, info.Damage, words)
	}
}

// build makes a database with etcd's buckets and one key at each revision from 2, and edits it.
func build(t testing.TB, keys int, edit func(*bbolt.Tx) error) string {
	path := filepath.Join(t.TempDir(), "db")
	update(t, path, func(tx *bbolt.Tx) error {
		for _, name := range []string{"key", "meta", "alarm"} {
			_, err := tx.CreateBucket([]byte(name))
			testkit.Check(t, err)
		}
		for i := range keys {
			testkit.Check(t, put(tx, int64(i+2), fmt.Sprintf("/registry/pods/team-%03d/%08x", i%500, uint32(i)*2654435761), bytes.Repeat([]byte{'v'}, 200)))
		}
		if edit == nil {
			return nil
		}
		return edit(tx)
	})
	return path
}

func update(t testing.TB, path string, edit func(*bbolt.Tx) error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoFreelistSync: true, PageSize: testPageSize, Timeout: lockPatience})
	testkit.Check(t, err)
	testkit.Check(t, db.Update(edit))
	testkit.Check(t, db.Close())
}

const testPageSize = 4096

func revisionKey(main int64) []byte { return revision{main: main}.bytes() }

func put(tx *bbolt.Tx, revision int64, key string, value []byte) error {
	record, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte(key), Value: value, CreateRevision: revision, ModRevision: revision, Version: 1})
	if err != nil {
		return err
	}
	return tx.Bucket([]byte("key")).Put(revisionKey(revision), record)
}

// BenchmarkOpen indexes ETCDSCOPE_BENCH_STORE, or else a database that it makes.
func BenchmarkOpen(b *testing.B) {
	path := os.Getenv("ETCDSCOPE_BENCH_STORE")
	if path == "" {
		path = build(b, 200_000, nil)
	}
	b.ReportAllocs()
	for b.Loop() {
		store, err := open(b, path, source.Snapshot)
		testkit.Check(b, err)
		view, err := store.At(b.Context(), 0)
		testkit.Check(b, err)
		_, err = view.Count(b.Context(), "")
		testkit.Check(b, err)
		testkit.Check(b, store.Close())
	}
}
