package kine

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

const pageSize = 4096

// writer keeps a database the way kine does, and never checkpoints until it is closed.
type writer struct {
	t    testing.TB
	db   *sql.DB
	path string
	live map[string][2]int64 // create and mod revision
}

func newWriter(t testing.TB) *writer {
	w := &writer{t: t, path: filepath.Join(t.TempDir(), "state.db"), live: map[string][2]int64{}}
	var err error
	w.db, err = sql.Open("sqlite", "file:"+w.path+"?_pragma=journal_mode(WAL)&_pragma=wal_autocheckpoint(0)&_pragma=synchronous(OFF)")
	testkit.Check(t, err)
	t.Cleanup(w.close)
	w.exec(`CREATE TABLE kine (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, created INTEGER, deleted INTEGER,
		create_revision INTEGER, prev_revision INTEGER, lease INTEGER, value BLOB, old_value BLOB)`)
	w.play(sourcetest.Write{Key: "compact_rev_key"})
	return w
}

func (w *writer) close() { testkit.Check(w.t, w.db.Close()) }

func (w *writer) exec(statement string, args ...any) (id int64) {
	result, err := w.db.Exec(statement, args...)
	testkit.Check(w.t, err)
	id, err = result.LastInsertId()
	testkit.Check(w.t, err)
	return id
}

func (w *writer) play(writes ...sourcetest.Write) (revisions []int64) {
	for _, write := range writes {
		if write.Compact {
			last := revisions[len(revisions)-1]
			w.exec(`DELETE FROM kine WHERE deleted != 0 OR id IN (SELECT prev_revision FROM kine WHERE name != 'compact_rev_key')`)
			w.exec(`UPDATE kine SET prev_revision = ? WHERE name = 'compact_rev_key'`, last)
			revisions = append(revisions, last)
			continue
		}
		old, exists := w.live[write.Key]
		id := w.exec(`INSERT INTO kine (name, created, deleted, create_revision, prev_revision, lease, value) VALUES (?, ?, ?, nullif(?, 0), ?, 0, ?)`,
			write.Key, !exists, write.Delete, old[0], old[1], write.Value)
		if !exists {
			old[0] = id
		}
		if w.live[write.Key] = [2]int64{old[0], id}; write.Delete {
			delete(w.live, write.Key)
		}
		revisions = append(revisions, id)
	}
	return revisions
}

func (w *writer) fill(keys int) *writer {
	for i := range keys {
		w.play(sourcetest.Write{Key: fmt.Sprint("/registry/pods/", len(w.live)), Value: bytes.Repeat([]byte{byte(i)}, 300)})
	}
	return w
}

// copy copies the database and some of the files beside it, as cp does.
func (w *writer) copy(suffixes ...string) string {
	path := testkit.Write(w.t, "odd ?#%20name.db", testkit.Read(w.t, w.path))
	for _, suffix := range suffixes {
		testkit.Check(w.t, os.WriteFile(path+suffix, testkit.Read(w.t, w.path+suffix), 0o600))
	}
	return path
}

func read(t *testing.T, path string) (map[string]source.Record, source.Info) {
	t.Helper()
	store, err := Open(t.Context(), path, path, source.Options{})
	testkit.Check(t, err)
	return sourcetest.ReadAll(t, store)
}

func TestSuite(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
		w := newWriter(t)
		revisions := w.play(writes...)
		store, err := Open(t.Context(), w.copy("-wal"), "state.db", source.Options{})
		testkit.Check(t, err)
		return store, revisions
	})
}

func TestNothingBesideItChanges(t *testing.T) {
	for name, c := range map[string]struct {
		checkpointed bool
		beside       []string
		keys         int
		caveats      int
	}{
		"alone":              {keys: 11, caveats: 1},
		"wal":                {beside: []string{"-wal"}, keys: 16},
		"shm":                {beside: []string{"-shm"}, keys: 11, caveats: 1},
		"wal and shm":        {beside: []string{"-wal", "-shm"}, keys: 16},
		"empty wal":          {checkpointed: true, beside: []string{"-wal"}, keys: 16},
		"empty wal, and shm": {checkpointed: true, beside: []string{"-wal", "-shm"}, keys: 16},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t).fill(10)
			w.exec("PRAGMA wal_checkpoint(RESTART)")
			if w.fill(5); c.checkpointed {
				w.exec("PRAGMA wal_checkpoint(TRUNCATE)")
			}
			path, link, temporary := w.copy(c.beside...), filepath.Join(t.TempDir(), "link"), t.TempDir()
			testkit.Check(t, os.Symlink(path, link))
			t.Setenv("TMPDIR", temporary)
			sourcetest.Untouched(t, filepath.Dir(path))

			records, info := read(t, link)
			if len(records) != c.keys || len(info.Caveats) != c.caveats || info.Integrity != source.Unchecked || info.FileBytes == 0 {
				t.Errorf("%d keys, %+v", len(records), info)
			}
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("the temporary folder holds %v while the store is open", left)
			}
		})
	}
}

func TestARunningKineIsNotHeldUp(t *testing.T) {
	w := newWriter(t).fill(10)
	store, err := Open(t.Context(), w.path, w.path, source.Options{})
	testkit.Check(t, err)
	w.fill(5)
	var busy, logged, moved int
	testkit.Check(t, w.db.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &logged, &moved))
	if records, _ := sourcetest.ReadAll(t, store); busy != 0 || len(records) != 11 {
		t.Errorf("the checkpoint was busy: %d; the store has %d keys, want the 11 that it opened with", busy, len(records))
	}
}

func TestGapRowsAreNoKeys(t *testing.T) {
	w := newWriter(t)
	w.exec(`INSERT INTO kine VALUES (2, 'gap-2', 0, 1, 0, 0, 0, NULL, NULL)`)
	store, err := Open(t.Context(), w.copy("-wal"), "state.db", source.Options{})
	testkit.Check(t, err)
	defer store.Close()
	view, err := store.At(t.Context(), 2)
	testkit.Check(t, err)
	testkit.Check(t, view.History(t.Context(), source.Query{Key: "gap-2"}, func([]source.Record) error { return errors.New("it is in the history") }))
}

func TestRefusals(t *testing.T) {
	edited := func(statement string) []byte {
		w := newWriter(t).fill(40)
		w.exec(statement)
		w.close()
		return testkit.Read(t, w.path)
	}
	sound := edited("SELECT 1")
	for _, c := range []struct {
		data  []byte
		cause string
	}{
		{edited("ALTER TABLE kine RENAME TO other"), "no kine table"},
		{edited(fmt.Sprintf("UPDATE kine SET value = zeroblob(%d) WHERE id = 3", index.MaxValueBytes+1)), "over 64 MiB"},
		{sound[:50], "cut short"},
		{sound[:2*pageSize], "cut short"},
		{sound[:len(sound)-1], "cut short"},
		{slices.Concat(sound[:100], make([]byte, pageSize-100), sound[pageSize:]), "schema is damaged"},
		{slices.Concat(sound[:pageSize], make([]byte, pageSize), sound[2*pageSize:]), "none of its keys"},
	} {
		_, err := Read(t.Context(), bytes.NewReader(c.data), nil, "state.db", source.Options{})
		if err == nil || !strings.Contains(err.Error(), c.cause) || fault.Hint(err) == "" {
			t.Errorf("got %v, want %q with a hint", err, c.cause)
		}
	}
}

func TestRowsBeyondBadPagesAreRead(t *testing.T) {
	w := newWriter(t).fill(300)
	w.close()
	sound := testkit.Read(t, w.path)
	last := len(sound)/pageSize - 1
	for _, lost := range [][]int{{3}, {10}, {last}, {6, 7, 8}, {5, 15}} {
		data, want := slices.Clone(sound), 301
		for _, page := range lost {
			want -= int(data[page*pageSize+4]) // its count of rows
			clear(data[page*pageSize:][:pageSize])
		}
		records, info := read(t, testkit.Write(t, "state.db", data))
		if len(records) != want || info.Integrity != source.Damaged ||
			!strings.Contains(info.Damage[0], "records of revisions") {
			t.Errorf("without pages %v: %d keys of the %d that are left, %+v", lost, len(records), want, info)
		}
	}
}

func TestDamagedWAL(t *testing.T) {
	w := newWriter(t).fill(1)
	w.exec("PRAGMA wal_checkpoint(TRUNCATE)")
	path := w.fill(10).copy()
	sound, dice := testkit.Read(t, w.path+"-wal"), rand.New(rand.NewPCG(1, 2))
	places := []int{0, 9, 17, 30, walHeaderSize, walHeaderSize + 9, len(sound) - 1}
	for range 30 {
		places = append(places, dice.IntN(len(sound)))
	}
	for _, at := range places {
		wal := slices.Clone(sound)
		wal[at] ^= 0x10
		testkit.Check(t, os.WriteFile(path+"-wal", wal, 0o600))
		inLastFrame := at >= len(sound)-frameHeaderSize-pageSize
		if records, info := read(t, path); len(records) >= 12 || (info.Integrity == source.Damaged) == inLastFrame || (len(info.Caveats) > 0) != inLastFrame {
			t.Errorf("with byte %d wrong: %d keys, %+v", at, len(records), info)
		}
	}
}

// survive reads any bytes: a refusal must have a hint, and a store must be readable to its end.
func survive(t *testing.T, data []byte) {
	path := testkit.Write(t, "state.db", data)
	if store, err := Open(t.Context(), path, path, source.Options{}); err == nil {
		sourcetest.ReadAll(t, store)
	} else if fault.Hint(err) == "" {
		t.Errorf("no hint for: %v", err)
	}
}

func TestRandomDamageIsSurvived(t *testing.T) {
	w := newWriter(t).fill(60)
	w.close()
	sound := testkit.Read(t, w.path)
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dice, data := rand.New(rand.NewPCG(seed, 0)), slices.Clone(sound)
			for range 1 + seed%4 {
				// A page has its header at the start, and its first rows at the end.
				at := dice.IntN(len(data)/pageSize)*pageSize + (pageSize-350+dice.IntN(400))%pageSize
				data[at] ^= 1 << dice.IntN(8)
			}
			survive(t, data)
		})
	}
}

func FuzzOpen(f *testing.F) {
	w := newWriter(f).fill(40)
	w.close()
	sound := testkit.Read(f, w.path)
	for page := range uint16(len(sound) / pageSize) {
		f.Add(page*pageSize+3, []byte{1}, page*pageSize+pageSize-330, []byte{0xff, 2})
	}
	f.Fuzz(func(t *testing.T, at1 uint16, bytes1 []byte, at2 uint16, bytes2 []byte) {
		data := slices.Clone(sound)
		copy(data[int(at1)%len(data):], bytes1)
		copy(data[int(at2)%len(data):], bytes2)
		survive(t, data)
	})
}

func FuzzWAL(f *testing.F) {
	f.Add(testkit.Read(f, newWriter(f).path+"-wal"))
	f.Fuzz(func(t *testing.T, wal []byte) {
		if end := findEnd(bytes.NewReader(wal)); end.at > int64(len(wal)) || end.inCommit && end.at == 0 {
			t.Errorf("%+v in a log of %d bytes", end, len(wal))
		}
	})
}
