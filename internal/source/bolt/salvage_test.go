package bolt

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/salvage"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func openSalvage(t testing.TB, data []byte) (source.Store, error) {
	file, err := os.Open(testkit.Write(t, "db", data))
	testkit.Check(t, err)
	defer file.Close()
	store, err := Open(t.Context(), file, source.Snapshot, "db", source.Options{Salvage: true})
	if err != nil {
		return nil, err
	}
	return salvage.Open(t.Context(), store)
}

// lived is a member's database after random writes and compactions, and all that was written to it.
type lived struct {
	data    []byte
	history map[string][]source.Record
}

func live(t *testing.T, seed uint64) lived {
	server, dice := etcdtest.Start(t), rand.New(rand.NewPCG(seed, 0))
	l := lived{history: map[string][]source.Record{}}
	for i := range 700 {
		key := fmt.Sprintf("/registry/pods/%03d", dice.IntN(150))
		r := source.Record{Key: []byte(key), Deleted: dice.IntN(4) == 0}
		before := server.Revision()
		var err error
		if r.Deleted {
			_, err = server.Client.Delete(t.Context(), key)
		} else {
			r.Value = bytes.Repeat(fmt.Appendf(nil, "<%04d>", i), []int{20, 60, 100, 1500}[dice.IntN(4)])
			_, err = server.Client.Put(t.Context(), key, string(r.Value))
		}
		testkit.Check(t, err)
		if r.ModRevision = server.Revision(); r.ModRevision > before {
			l.history[key] = append(l.history[key], r)
		}
		if i%5 == 0 {
			server.Etcd.Server.KV().Commit()
		}
		if i == 300 || i == 680 {
			_, err := server.Client.Compact(t.Context(), server.Revision()-20, clientv3.WithCompactPhysical())
			testkit.Check(t, err)
		}
	}
	server.Stop()
	l.data = testkit.Read(t, filepath.Join(server.Dir, "member/snap/db"))
	l.data = l.data[:newestMeta(l.data).end*testPageSize]
	return l
}

// check fails if a record was never written so, or is taken for the key's value at a revision without
// being that and without a mark.
func (l lived) check(t *testing.T, r source.Record, liveAt int64) {
	t.Helper()
	written := l.history[string(r.Key)]
	i := slices.IndexFunc(written, func(w source.Record) bool { return w.ModRevision == r.ModRevision })
	if i < 0 || written[i].Deleted != r.Deleted || !bytes.HasPrefix(written[i].Value, r.Value) ||
		len(r.Value) < len(written[i].Value) && r.Origin.Doubts&source.Torn == 0 {
		t.Fatalf("%s at %d (%+v) was never written so", r.Key, r.ModRevision, r.Origin)
	}
	if i+1 < len(written) && written[i+1].ModRevision <= liveAt && r.Origin.Doubts&source.MaybeStale == 0 {
		t.Errorf("%s at %d (%+v) was replaced at %d, and is not marked", r.Key, r.ModRevision, r.Origin, written[i+1].ModRevision)
	}
}

func TestSalvageAgainstEtcd(t *testing.T) {
	l := live(t, 1)
	whole, _ := read(t, testkit.Write(t, "db", l.data))

	t.Run("a compacted file gives back deleted values", func(t *testing.T) { checkCompacted(t, l, whole) })

	for name, c := range map[string]struct {
		edit           func(data []byte) []byte
		exact, hasLive bool
	}{
		"no headers": {edit: func(d []byte) []byte { clear(d[:2*testPageSize]); return d }, exact: true},
		"no newest header": {exact: true, edit: func(d []byte) []byte {
			clear(at(d, pageID(newestMeta(d).transaction%2)))
			return d
		}},
		"an empty root": {hasLive: true, edit: func(d []byte) []byte {
			id := keyRootOf(d)
			copy(at(d, id), bytesOf(&pageHeader{id: id, flags: leafPage}))
			return d
		}},
		"no list of buckets": {hasLive: true, edit: func(d []byte) []byte { clear(at(d, rootOf(d))); return d }},
		"cut in a page":      {edit: func(d []byte) []byte { return d[:len(d)*3/4+1000] }},
		"half, and no start": {edit: func(d []byte) []byte { clear(d[:len(d)/8]); return d[:len(d)/2] }},
	} {
		t.Run(name, func(t *testing.T) {
			store, err := openSalvage(t, c.edit(slices.Clone(l.data)))
			testkit.Check(t, err)
			records, info := sourcetest.ReadAll(t, store)
			for r := range maps.Values(records) {
				l.check(t, r, info.Revision)
			}
			for key, want := range whole {
				if (c.exact || c.hasLive) && records[key].ModRevision != want.ModRevision {
					t.Errorf("%s is at revision %d, want %d", key, records[key].ModRevision, want.ModRevision)
				}
			}
			if info.Integrity != source.Damaged || len(records) < len(whole)/4 || c.exact && len(records) != len(whole) {
				t.Errorf("%d of %d keys, %+v", len(records), len(whole), info)
			}
		})
	}

	t.Run("an old list of buckets gives no place in the log", func(t *testing.T) {
		// Its bucket of keys starts at a page that now holds the newest root.
		data := slices.Clone(l.data)
		copied := pageID(len(data) / testPageSize)
		data = append(data, at(data, rootOf(data))...)
		copy(at(data, copied), bytesOf(&copied))
		clear(at(data, rootOf(data)))
		file, err := os.Open(testkit.Write(t, "db", data))
		testkit.Check(t, err)
		defer file.Close()
		store, err := Open(t.Context(), file, source.Snapshot, "db", source.Options{Salvage: true, Export: true})
		testkit.Check(t, err)
		defer store.Close()
		view, err := store.At(t.Context(), 0)
		testkit.Check(t, err)
		if meta := view.(index.View).Bucket("meta"); meta == nil || meta[consistentIndex] != nil {
			t.Errorf("got %q", meta)
		}
	})
	t.Run("random pages lost", func(t *testing.T) { checkLostPages(t, l) })
}

func TestRefusalsNameSalvage(t *testing.T) {
	sound := testkit.Read(t, build(t, 100, nil))
	emptyRoot := slices.Clone(sound)
	copy(at(emptyRoot, keyRootOf(sound)), bytesOf(&pageHeader{id: keyRootOf(sound), flags: leafPage}))
	for words, data := range map[string][]byte{
		"cut short":               sound[:5*testPageSize],
		"header pages":            slices.Concat(make([]byte, 2*testPageSize), sound[2*testPageSize:]),
		"bucket of keys is empty": emptyRoot,
	} {
		_, err := open(t, testkit.Write(t, "db", data), source.Snapshot)
		if err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(fault.Hint(err), "--salvage") || !Recognise(data) {
			t.Errorf("want %q, got %v with hint %q", words, err, fault.Hint(err))
		}
	}
}

func TestATornValueEndsBeforeAnotherKeysBytes(t *testing.T) {
	value := bytes.Repeat([]byte{'v'}, 3*testPageSize)
	data := testkit.Read(t, build(t, 0, func(tx *bbolt.Tx) error { return put(tx, 2, "/large", value) }))
	large := keyRootOf(data)
	copy(at(data, large+2), append(bytesOf(&pageHeader{id: large + 2, flags: leafPage}), "a Secret"...))
	clear(data[:2*testPageSize])
	clear(at(data, large+4)) // the list of buckets
	store, err := openSalvage(t, data)
	testkit.Check(t, err)
	records, _ := sourcetest.ReadAll(t, store)
	r := records["/large"]
	if r.Origin != (source.Origin{Place: source.UnlinkedPage, Doubts: source.Torn}) || len(r.Value) < testPageSize || !bytes.HasPrefix(value, r.Value) {
		t.Errorf("got %+v with %d bytes", r.Origin, len(r.Value))
	}
}

func TestAValueNeverRunsIntoAPageThatWasUsedAgain(t *testing.T) {
	sound := testkit.Read(t, build(t, 0, func(tx *bbolt.Tx) error { return put(tx, 2, "/large", bytes.Repeat([]byte{'v'}, 5*testPageSize)) }))
	large := keyRootOf(sound)
	for name, edit := range map[string]func([]byte){
		"in a copy made while etcd was writing": func([]byte) {},
		"whose own start is zeroed": func(data []byte) {
			clear(at(data, large+2))
			clear(data[:2*testPageSize])
			clear(at(data, rootOf(sound)))
		},
	} {
		data := slices.Clone(sound)
		copy(at(data, large+2), bytesOf(&pageHeader{id: large + 2, flags: leafPage, overflow: 1}))
		copy(at(data, large+3), "a Secret")
		edit(data)
		store, err := openSalvage(t, data)
		testkit.Check(t, err)
		records, info := sourcetest.ReadAll(t, store)
		if r := records["/large"]; bytes.Contains(r.Value, []byte("a Secret")) || r.Origin.Doubts&source.Torn == 0 || info.Integrity != source.Damaged {
			t.Errorf("%s: got %+v with %d bytes", name, r.Origin, len(r.Value))
		}
	}
}

// The verdict on each list is bbolt's own, which `etcdutl snapshot status` gives too.
func TestFreeList(t *testing.T) {
	path := build(t, 300, nil)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	testkit.Check(t, err)
	testkit.Check(t, db.Update(func(tx *bbolt.Tx) error { return put(tx, 302, "/more", nil) }))
	testkit.Check(t, db.Close())
	sound := testkit.Read(t, path)
	list := newestMeta(sound).freeList
	setFirst := func(id pageID) func(page) { return func(p page) { copy(p[pageHeaderSize:], bytesOf(&id)) } }
	for words, edit := range map[string]func(page){
		"":                 func(page) {},
		"which is in use":  setFirst(keyRootOf(sound)),
		"twice":            setFirst(load[pageID](at(sound, list)[pageHeaderSize+pageIDSize:])),
		"does not exist":   setFirst(1 << 40),
		"leaves out pages": func(p page) { copy(p, bytesOf(&pageHeader{id: list, flags: freeListPage, count: 1})) },
		"cannot be read":   func(p page) { clear(p) },
	} {
		data := slices.Clone(sound)
		edit(at(data, list))
		path := testkit.Write(t, "db", data)
		_, info := read(t, path)
		checkDamage(t, info, words)
		db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
		testkit.Check(t, err)
		faults := 0
		testkit.Check(t, db.View(func(tx *bbolt.Tx) error {
			for range tx.Check() {
				faults++
			}
			return nil
		}))
		testkit.Check(t, db.Close())
		if (faults > 0) != (words != "") {
			t.Errorf("%q: bbolt finds %d faults", words, faults)
		}
	}
}

func checkCompacted(t *testing.T, l lived, whole map[string]source.Record) {
	store, err := openSalvage(t, l.data)
	testkit.Check(t, err)
	records, info := sourcetest.ReadAll(t, store)
	if len(records) != len(whole) || !info.Salvaged || info.Integrity == source.Damaged {
		t.Errorf("%d of %d keys, %+v", len(records), len(whole), info)
	}
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	last, found := map[string]source.Record{}, 0
	testkit.Check(t, view.History(t.Context(), source.Query{}, source.Each(func(r source.Record) error {
		if r.Origin.Place == source.UnlinkedPage {
			found++
		}
		if r.Origin.Place != source.Inferred {
			l.check(t, r, 0)
		}
		if r.ModRevision <= last[string(r.Key)].ModRevision {
			t.Errorf("%s: revision %d comes after %d", r.Key, r.ModRevision, last[string(r.Key)].ModRevision)
		}
		last[string(r.Key)] = r
		return nil
	})))
	for key, r := range last {
		if _, isLive := whole[key]; isLive == r.Deleted {
			t.Errorf("the history of %s ends with %+v", key, r)
		}
	}
	if found < 50 {
		t.Errorf("only %d records came from unlinked pages", found)
	}
}

func checkLostPages(t *testing.T, l lived) {
	for seed := range uint64(40) {
		data, dice := slices.Clone(l.data), rand.New(rand.NewPCG(seed, 1))
		pages := newPages(data, testPageSize)
		for range 1 + dice.IntN(30) {
			// Nothing can show that the overflow of a value was zeroed.
			id := pageID(dice.IntN(len(pages.uses)))
			if _, ok := pages.headerOf(id); ok || seed%2 == 0 {
				if !ok {
					id = rootOf(l.data)
				}
				clear(at(data, id))
			}
		}
		store, err := openSalvage(t, data)
		testkit.Check(t, err)
		records, info := sourcetest.ReadAll(t, store)
		for r := range maps.Values(records) {
			l.check(t, r, info.Revision)
		}
	}
}
