package sourcetest

import (
	"bytes"
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Write is one step of a script: a put, unless Delete or Compact is set.
type Write struct {
	Key     string
	Value   []byte
	Delete  bool
	Compact bool // at the revision of the step before
}

// root holds every key of the script. A store may have others, as kine has.
const root = "/suite/"

// script returns writes that leave each kind of record on both sides of a compaction.
func script() []Write {
	var writes []Write
	put := func(key, value string) { writes = append(writes, Write{Key: root + key, Value: []byte(value)}) }
	remove := func(key string) { writes = append(writes, Write{Key: root + key, Delete: true}) }

	put("lamps/hall/a", "a1")
	put("lamps/hall/a", "a2")
	put("lamps/hall/forgotten", "f1")
	remove("lamps/hall/forgotten")
	put("lamps/hall/back", "b1")
	remove("lamps/hall/back")
	put("lamps/hall/gone", "g1")
	put("lamps/attic/still", "s1")
	writes = append(writes, Write{Compact: true})

	put("lamps/hall/a", "a3")
	put("lamps/hall/back", "b2")
	remove("lamps/hall/gone")
	// Neighbours of "lamps/" in byte order, and keys that a pattern match would confuse with it.
	for _, key := range []string{"lamps", "lamps.old/x", "lamps0/x", "LAMPS/x", "l_mps/x", "lamps/hall/ab", "lamps/hall/é", "lamps/hall/\xff\xfe"} {
		put(key, "near")
	}
	put("lamps/hall/empty", "")
	put("lamps/hall/twice", "t1")
	remove("lamps/hall/twice")
	put("lamps/hall/twice", "t2")
	for i := range 5 {
		put(fmt.Sprint("large/", i), string(bytes.Repeat([]byte{byte(i), 0xff}, 550<<10)))
	}
	for i := range 600 {
		put(fmt.Sprintf("many/%03d", i*7%600), fmt.Sprint(i))
	}
	put("lamps/hall/a", "a4")
	remove("many/300")
	return writes
}

// Play sends writes to etcd or kine in the transactions that the API server uses, which are the
// only ones that kine accepts. It returns the revision after each.
func Play(t testing.TB, client clientv3.KV, writes []Write) (revisions []int64) {
	t.Helper()
	current := map[string]int64{}
	for _, w := range writes {
		if w.Compact {
			last := revisions[len(revisions)-1]
			_, err := client.Compact(t.Context(), last, clientv3.WithCompactPhysical())
			testkit.Check(t, err)
			revisions = append(revisions, last)
			continue
		}
		op := clientv3.OpPut(w.Key, string(w.Value))
		if w.Delete {
			op = clientv3.OpDelete(w.Key)
		}
		txn := client.Txn(t.Context()).If(clientv3.Compare(clientv3.ModRevision(w.Key), "=", current[w.Key])).Then(op)
		if current[w.Key] != 0 {
			txn = txn.Else(clientv3.OpGet(w.Key))
		}
		response, err := txn.Commit()
		testkit.Check(t, err)
		if !response.Succeeded {
			t.Fatalf("the write of %q met another revision", w.Key)
		}
		current[w.Key] = response.Header.Revision
		if w.Delete {
			delete(current, w.Key)
		}
		revisions = append(revisions, response.Header.Revision)
	}
	return revisions
}
