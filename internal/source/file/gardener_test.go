package file

import (
	"bytes"
	"compress/lzw"
	"compress/zlib"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// delta returns a watch's events as Gardener saves them: a JSON list, and its SHA-256.
func delta(t *testing.T, server *etcdtest.Server, first, last int64) []byte {
	var events []map[string]*clientv3.Event
	for response := range server.Client.Watch(t.Context(), "", clientv3.WithPrefix(), clientv3.WithRev(first)) {
		for _, event := range response.Events {
			if event.Kv.ModRevision <= last {
				events = append(events, map[string]*clientv3.Event{"etcdEvent": event})
			}
		}
		if response.Events[len(response.Events)-1].Kv.ModRevision >= last {
			break
		}
	}
	data, err := json.Marshal(events)
	testkit.Check(t, err)
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func packedBy(t *testing.T, data []byte, newWriter func(io.Writer) io.WriteCloser) []byte {
	var packed bytes.Buffer
	w := newWriter(&packed)
	_, err := w.Write(data)
	testkit.Check(t, errors.Join(err, w.Close()))
	return packed.Bytes()
}

func TestGardener(t *testing.T) {
	server := etcdtest.Start(t)
	fulls := map[int64][]byte{}
	for i := 0; server.Revision() < 50; i++ {
		op := clientv3.OpPut(fmt.Sprint("/registry/pods/", i%17), fmt.Sprint("value ", i))
		if i%6 == 5 {
			op = clientv3.OpDelete("/registry/pods/1", clientv3.WithPrefix())
		}
		_, err := server.Client.Do(t.Context(), op)
		testkit.Check(t, err)
		if revision := server.Revision(); revision == 10 || revision == 22 {
			fulls[revision] = testkit.Read(t, server.Snapshot(t))
		}
	}
	// The second full snapshot holds two revisions more than its name says, as real ones may.
	const full, middle = "v2/Full-00000000-00000020-200.gz", "v2/Incr-00000031-00000040-400.zlib"
	backup := files{
		"v2/Full-00000000-00000010-100":    fulls[10],
		"v2/Incr-00000011-00000020-150":    delta(t, server, 11, 20),
		full:                               gzipped(t, fulls[22], 1),
		"v2/Incr-00000021-00000030-300.gz": gzipped(t, delta(t, server, 21, 30), 1),
		middle:                             packedBy(t, delta(t, server, 31, 40), func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }),
		"v2/Incr-00000041-00000050-500.Z":  packedBy(t, delta(t, server, 41, 50), func(w io.Writer) io.WriteCloser { return lzw.NewWriter(w, lzw.LSB, 8) }),

		"v2/Full-00000000-00000060-600.gz/0000000001": []byte("a part of an upload"),
	}
	with := func(name string, data []byte) files {
		changed := maps.Clone(backup)
		delete(changed, middle)
		changed[name] = data
		return changed
	}
	// Another history with the same revisions, as etcd writes one after a restore.
	other := etcdtest.Start(t)
	for i := 0; other.Revision() < 50; i++ {
		_, err := other.Client.Put(t.Context(), fmt.Sprint("/registry/pods/", i%5), "of another history")
		testkit.Check(t, err)
	}
	beside := func(name string, data []byte) files {
		changed := maps.Clone(backup)
		changed[name] = data
		return changed
	}
	compacted := files{
		"Incr-00000011-00000022-150": delta(t, server, 11, 22), "Incr-00000023-00000030-180": delta(t, server, 23, 30),
		"Full-00000000-00000022-200": fulls[22],
	}
	const plainMiddle = "v2/Incr-00000031-00000040-400"
	for name, c := range map[string]struct {
		content     files
		path, words string
		revision    int64
		damaged     bool
	}{
		"the folder":                  {backup, "v2", "3 of the 3 deltas", 50, false},
		"the folder above":            {backup, ".", "3 of the 3 deltas", 50, false},
		"a tar of it":                 {files{"in": backup.tar(t)}, "in", "3 of the 3 deltas", 50, false},
		"the full alone":              {backup, full, "deltas beside it (3) were not applied", 22, false},
		"a misnamed delta":            {with(middle+".part", backup[middle]), "v2", `not applied, such as "Incr-00000031`, 30, true},
		"a gap":                       {with("notes", nil), "v2", "no delta holds revisions 31 to 40", 30, true},
		"a bad hash":                  {with(plainMiddle, slices.Concat([]byte(" "), delta(t, server, 31, 40))), "v2", "400 does not match its hash", 30, true},
		"a short delta":               {with(plainMiddle, delta(t, server, 31, 35)), "v2", "ends at revision 35", 30, true},
		"a repeated delta":            {beside("v2/Incr-00000035-00000040-450", delta(t, server, 35, 40)), "v2", "4 of the 4 deltas", 50, false},
		"two that differ":             {beside("v2/Incr-00000035-00000040-450", delta(t, other, 35, 40)), "v2", "contradicts another delta", 34, true},
		"another history":             {with(plainMiddle, delta(t, other, 31, 40)), "v2", "contradicts the files before it", 30, true},
		"older than the full":         {beside("v2/Incr-00000021-00000025-90", delta(t, other, 21, 25)), "v2", "older than the file before them (1)", 50, true},
		"an older full that is ahead": {beside("v2/Full-00000000-00000045-50", fulls[10]), "v2", "3 of the 3 deltas", 50, false},
		"a compacted full":            {compacted, ".", "1 of the 1 deltas", 30, false},
		"a cut delta":                 {with(middle, backup[middle][:40]), "v2", "cannot be unpacked", 30, true},
	} {
		t.Run(name, func(t *testing.T) {
			store, err := Open(t.Context(), c.content.lay(t)+"/"+c.path)
			testkit.Check(t, err)
			records, info := sourcetest.ReadAll(t, store)
			said := strings.Join(slices.Concat(info.Damage, info.Caveats), "\n")
			if info.Revision != c.revision || !strings.Contains(said, c.words) || (info.Integrity == source.Damaged) != c.damaged {
				t.Errorf("got %+v", info)
			}
			want, err := server.Client.Get(t.Context(), "", clientv3.WithPrefix(), clientv3.WithRev(c.revision))
			testkit.Check(t, err)
			for _, kv := range want.Kvs {
				r := records[string(kv.Key)]
				if len(records) != len(want.Kvs) || !bytes.Equal(r.Value, kv.Value) || r.ModRevision != kv.ModRevision || r.CreateRevision != kv.CreateRevision {
					t.Errorf("of %d keys: got %+v, want %v", len(records), r, kv)
				}
			}
		})
	}
}
