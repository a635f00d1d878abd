package bolt

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func plainSnapshot(t testing.TB) []byte {
	return testkit.Gunzip(t, testkit.Read(t, testkit.Path("awkward/plain.db.gz")))
}

// survive reads any bytes, and tells whether they were refused or found damaged.
func survive(t *testing.T, data []byte) (noticed bool) {
	store, err := open(t, testkit.Write(t, "db", data), source.Snapshot)
	if err != nil {
		if fault.Hint(err) == "" {
			t.Errorf("no hint for: %v", err)
		}
		return true
	}
	_, info := sourcetest.ReadAll(t, store)
	return info.Integrity == source.Damaged
}

func TestRandomDamageIsNoticed(t *testing.T) {
	sound := plainSnapshot(t)
	for seed := range uint64(600) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dice, data := rand.New(rand.NewPCG(seed, 0)), slices.Clone(sound)
			somePage := func() []byte { return data[dice.IntN(len(data)/testPageSize)*testPageSize:][:testPageSize] }
			for bytes.Equal(data, sound) {
				switch seed % 6 {
				case 0:
					data[dice.IntN(len(data))] ^= 1 << dice.IntN(8)
				case 1:
					for range 20 {
						somePage()[dice.IntN(96)] ^= 1 << dice.IntN(8)
					}
				case 2:
					clear(somePage())
				case 3:
					copy(somePage()[8:], somePage()[8:])
				case 4:
					data = data[:1+dice.IntN(len(data)-1)]
				case 5:
					data = data[:len(data)-1-dice.IntN(31)]
				}
			}
			if !survive(t, data) {
				t.Error("the damage went unnoticed")
			}
		})
	}
}

// Without a checksum, only the structure can show that a page is lost.
func TestNoLostPageGoesUnnoticed(t *testing.T) {
	sound := plainSnapshot(t)
	sound = sound[:len(sound)-32]
	whole, _ := read(t, testkit.Write(t, "db", sound))
	pages := newPages(sound, testPageSize)
	pages.tree(rootOf(sound)).each(func(e element) { pages.bucket(e.value) })
	pages.uses[0], pages.uses[1] = usedAsStart, usedAsStart
	for id, use := range pages.uses {
		if use != usedAsStart {
			continue
		}
		data := slices.Clone(sound)
		clear(data[id*testPageSize:][:testPageSize])
		records, info := read(t, testkit.Write(t, "db", data))
		if info.Integrity != source.Damaged || len(records) < len(whole)-40 {
			t.Errorf("without page %d: %s, with %d of %d keys", id, info.Integrity, len(records), len(whole))
		}
	}
}

func TestADamagedBucketNameIsNotAnotherProgram(t *testing.T) {
	data := plainSnapshot(t)
	newPages(data, testPageSize).tree(rootOf(data)).each(func(e element) {
		if string(e.key) == "key" {
			e.key[2] = 'x'
		}
	})
	if records, info := read(t, testkit.Write(t, "db", data)); len(records) < 190 || info.Integrity != source.Damaged {
		t.Errorf("%d keys, %+v", len(records), info)
	}
}

var native = binary.NativeEndian

func newestMeta(data []byte) meta {
	both := metas(data, testPageSize)
	return slices.MaxFunc(both[:], func(a, b meta) int { return cmp.Compare(a.transaction, b.transaction) })
}

func rootOf(data []byte) pageID { return newestMeta(data).buckets.root }

func at(data []byte, id pageID) page { return data[id*testPageSize:][:testPageSize] }

func keyRootOf(data []byte) pageID {
	return load[bucketHeader](at(data, rootOf(data)).bucket("key")).root
}

func TestBrokenTrees(t *testing.T) {
	const keys = 3000
	sound := testkit.Read(t, build(t, keys, nil))
	top := keyRootOf(sound)
	branch := at(sound, top).child(1)
	leaf := at(sound, branch).child(1)
	inLeaf := at(sound, leaf).count()
	first, _ := at(sound, leaf).element(0)
	name, _, _ := parseRevision(first.key)
	from := name.main
	leafLost := fmt.Sprintf("records of revisions %d to %d are unreadable", from, from+int64(inLeaf)-1)
	const secondChild = pageHeaderSize + elementSize + 8

	for name, c := range map[string]struct {
		edit   func(data []byte)
		damage string
		lost   int
	}{
		"zeroed leaf":       {func(d []byte) { clear(at(d, leaf)) }, leafLost, inLeaf},
		"zeroed branch":     {func(d []byte) { clear(at(d, branch)) }, "recovered from unlinked pages", 0},
		"zeroed top":        {func(d []byte) { clear(at(d, top)) }, "3000 records were recovered", 0},
		"cycle":             {func(d []byte) { native.PutUint64(at(d, branch)[secondChild:], uint64(top)) }, leafLost, inLeaf},
		"wild child":        {func(d []byte) { native.PutUint64(at(d, branch)[secondChild:], 1<<63) }, leafLost, inLeaf},
		"wild overflow":     {func(d []byte) { native.PutUint32(at(d, leaf)[12:], 1<<31) }, leafLost, inLeaf},
		"wild count":        {func(d []byte) { native.PutUint16(at(d, leaf)[10:], 0xffff) }, leafLost, inLeaf},
		"wild element":      {func(d []byte) { native.PutUint32(at(d, leaf)[pageHeaderSize+4:], 1<<31) }, fmt.Sprint("revision ", from), 1},
		"too small a count": {func(d []byte) { at(d, leaf)[10]-- }, fmt.Sprint("no record of revision ", from+int64(inLeaf)-1), 1},
		"older header":      {func(d []byte) { clear(at(d, 1)) }, "header pages", 0},
	} {
		t.Run(name, func(t *testing.T) {
			data := slices.Clone(sound)
			c.edit(data)
			records, info := read(t, testkit.Write(t, "db", data))
			checkDamage(t, info, c.damage)
			if len(records) != keys-c.lost {
				t.Errorf("%d keys, want %d", len(records), keys-c.lost)
			}
		})
	}
}

// In a copy of a busy file, a page may since have been freed and used again.
func TestTornCopy(t *testing.T) {
	data := testkit.Read(t, build(t, 100, func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("finishedCompactRev"), revisionKey(101))
	}))
	leaves := slices.Collect(newPages(data, testPageSize).unlinked())
	leaves = slices.DeleteFunc(leaves, func(p page) bool { return p.count() < 5 })
	copy(leaves[1][8:], leaves[4][8:])
	_, info := read(t, testkit.Write(t, "db", data))
	checkDamage(t, info, "out of order")
}

func TestEnds(t *testing.T) {
	sound := plainSnapshot(t)
	for name, c := range map[string]struct {
		data   []byte
		damage string
	}{
		"half a checksum": {sound[:len(sound)-16], "16 bytes where a checksum"},
		"a newline":       {append(slices.Clone(sound), '\n'), "33 bytes where a checksum"},
		"a padded block":  {append(slices.Clone(sound), make([]byte, 480)...), "512 bytes where a checksum"},
		"512 bytes more":  {append(slices.Clone(sound), make([]byte, 512)...), "checksum does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			_, info := read(t, testkit.Write(t, "db", c.data))
			checkDamage(t, info, c.damage)
		})
	}
	if _, info := read(t, testkit.Write(t, "db", sound[:len(sound)-32])); info.Integrity != source.Unchecked || len(info.Caveats) != 1 {
		t.Errorf("without a checksum: %+v", info)
	}
	for _, size := range []int{20, 100, 4096, 5000, 8192, len(sound) - 33} {
		if _, err := open(t, testkit.Write(t, "db", sound[:size]), source.Snapshot); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("the first %d bytes: %v", size, err)
		}
	}
	if _, err := open(t, testkit.Write(t, "db", sound[:len(sound)/2]), source.Snapshot); !strings.Contains(fmt.Sprint(err), "records from revisions 2 to ") {
		t.Errorf("the error does not say what is left: %v", err)
	}
}

// FuzzOpen overwrites a small database in two places, and mends its headers' checksums so that
// their fields are tried too. It then salvages the result, cut short and perhaps without headers.
func FuzzOpen(f *testing.F) {
	sound := testkit.Read(f, build(f, 40, nil))
	for id := range uint16(10) {
		f.Add(id*testPageSize+8, []byte{1}, id*testPageSize+24, []byte{3, 0, 0, 0})
	}
	path := filepath.Join(f.TempDir(), "db")
	f.Fuzz(func(t *testing.T, at1 uint16, bytes1 []byte, at2 uint16, bytes2 []byte) {
		data := slices.Clone(sound)
		copy(data[int(at1)%len(data):], bytes1)
		copy(data[int(at2)%len(data):], bytes2)
		for i, m := range metas(data, testPageSize) {
			m.checksum = m.sum()
			copy(data[i*testPageSize+pageHeaderSize:], bytesOf(&m))
		}
		testkit.Check(t, os.WriteFile(path, data, 0o600))
		if store, err := open(t, path, source.Snapshot); err == nil {
			sourcetest.ReadAll(t, store)
		} else if fault.Hint(err) == "" {
			t.Errorf("no hint for: %v", err)
		}
		clear(data[:2*testPageSize*int(at1%2)])
		if store, err := openSalvage(t, data[:1+int(at2)*len(data)>>16]); err == nil {
			sourcetest.ReadAll(t, store)
		} else if fault.Hint(err) == "" {
			t.Errorf("no hint for: %v", err)
		}
	})
}

// FuzzRecord holds parseRecord to the protobuf library.
func FuzzRecord(f *testing.F) {
	seed, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte("/k"), Value: []byte("v"), CreateRevision: 5, ModRevision: 7, Version: 2, Lease: -1})
	testkit.Check(f, err)
	f.Add(revisionKey(7), seed)
	f.Add(append(revisionKey(8), 't'), []byte("\x0a\x02/k"))
	f.Fuzz(func(t *testing.T, name, value []byte) {
		parseRecord(element{key: name, value: value, cut: true})
		got, ok := parseRecord(element{key: name, value: value})
		if !ok {
			return
		}
		var want mvccpb.KeyValue
		testkit.Check(t, proto.Unmarshal(value, &want))
		if !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) ||
			!got.Deleted && (got.CreateRevision != want.CreateRevision || got.ModRevision != want.ModRevision) {
			t.Errorf("got %+v, want %v", got, &want)
		}
	})
}
