package file

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func (f files) zip(t testing.TB) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, data := range f {
		w, err := archive.Create(name)
		testkit.Check(t, err)
		_, err = w.Write(data)
		testkit.Check(t, err)
	}
	testkit.Check(t, archive.Close())
	return packed.Bytes()
}

func gzipped(t testing.TB, data []byte, times int) []byte {
	for range times {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(data)
		testkit.Check(t, errors.Join(err, w.Close()))
		data = packed.Bytes()
	}
	return data
}

func plain(t testing.TB) []byte { return testkit.Gunzip(t, awkward(t, "plain.db.gz")) }

const walName = "0000000000000000-0000000000000000.wal"

func TestWhereAStoreIsFound(t *testing.T) {
	snapshot, kine := plain(t), untar(t, awkward(t, "kine-with-wal.unpack.tar.gz"))
	db := snapshot[:len(snapshot)-32]
	folder := files{
		"k3s/server/db/etcd/member/snap/db":                       db,
		"k3s/server/db/etcd/member/snap/0000000000000009.snap.db": db,
		"k3s/server/db/etcd/member/wal/0.tmp":                     nil,
		"k3s/server/db/state.db.migrated":                         kine["db/state.db"],
		"k3s/server/db/snapshots/on-demand":                       snapshot,
		"small/server/db/state.db":                                kine["db/state.db"],
		"small/server/db/state.db-wal":                            kine["db/state.db-wal"],
		"small/server/db/etcd/name":                               []byte("node"),
		"renamed/x":                                               kine["db/state.db"],
		"renamed/x-wal":                                           kine["db/state.db-wal"],
		"copy/db":                                                 db,
		"nested.db":                                               gzipped(t, files{"../a.gz": gzipped(t, snapshot, 1), "log.gz": gzipped(t, []byte("text"), 1)}.zip(t), 1),
		"two-members.gz":                                          slices.Concat(gzipped(t, snapshot[:999], 1), gzipped(t, snapshot[999:], 1)),
		"pzstd":                                                   slices.Concat([]byte("\x50\x2a\x4d\x18\x04\x00\x00\x00size"), awkward(t, "plain.db.zst")),
		"first-page-lost":                                         slices.Concat(make([]byte, 4096), snapshot[4096:]),
	}.lay(t)
	for kind, paths := range map[source.Type][]string{
		source.DataDirectory: {"k3s", "k3s/server", "k3s/server/db", "k3s/server/db/etcd", "k3s/server/db/etcd/member/",
			"k3s/server/db/etcd/member/snap", "k3s/server/db/etcd/member/wal", "k3s/server/db/etcd/member/snap/db"},
		source.Kine:     {"small", "small/server", "small/server/db", "small/server/db/state.db", "renamed"},
		source.Snapshot: {"k3s/server/db/snapshots", "copy", "copy/db", "nested.db", "two-members.gz", "pzstd", "first-page-lost"},
	} {
		for _, path := range paths {
			t.Run(path, func(t *testing.T) {
				store, err := Open(t.Context(), folder+"/"+path)
				testkit.Check(t, err)
				_, info := sourcetest.ReadAll(t, store)
				lags := strings.Contains(strings.Join(info.Caveats, ""), source.LogUnread)
				if info.Type != kind || info.Revision != 223 || info.Location != folder+"/"+path || lags != (kind == source.DataDirectory) {
					t.Errorf("got %+v", info)
				}
			})
		}
	}
}

func TestRefusals(t *testing.T) {
	snapshot, packed := plain(t), awkward(t, "plain.db.gz")
	member := untar(t, awkward(t, "data-directory.unpack.tar.gz"))
	age := []byte("age-encryption.org/v1\n-> X25519 abc\n\xff\x00")
	wrongCRC := slices.Clone(packed)
	wrongCRC[len(wrongCRC)-6]++
	zipWith := func(header zip.FileHeader) []byte {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		_, err := archive.CreateRaw(&header)
		testkit.Check(t, errors.Join(err, archive.Close()))
		return packed.Bytes()
	}
	crowd := files{}
	for i := range maxEntries + 1 {
		crowd[fmt.Sprint(i, "/")] = nil
	}
	for name, c := range map[string]struct {
		content  files // the input is "in"
		mentions string
	}{
		"missing":          {files{"other": nil}, "no such file"},
		"age":              {files{"in": age}, "encrypted with age"},
		"armored age":      {files{"in": []byte("\r\n-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n")}, "encrypted with age"},
		"age in a zip":     {files{"in": files{"a.age": age, "notes": []byte("text")}.zip(t)}, "a.age.*encrypted with age"},
		"age in a folder":  {files{"in/a.age": age}, "a.age.*encrypted with age"},
		"none in a tar":    {files{"in": files{"a": []byte("text"), "b": nil}.tar(t)}, "tar that holds no"},
		"two in a tar":     {files{"in": files{"a": snapshot, "b": packed}.tar(t)}, "2 stores"},
		"two members":      {files{"in": files{"a/member/snap/db": snapshot, "b/member/snap/db": snapshot}.tar(t)}, "2 stores"},
		"cut tar":          {files{"in": files{"a": snapshot}.tar(t)[:99999]}, "cut short"},
		"tar entries":      {files{"in": crowd.tar(t)}, "over 10000 files"},
		"tar size":         {files{"in": tarOfSize(t, 1<<40)}, "over 32 GiB"},
		"deltas alone":     {files{"in/Incr-00000002-00000003-1": nil}, "no full snapshot"},
		"a lone delta":     {files{"in": gzipped(t, []byte(`[{"etcdEvent":{"kv":{"key":"L2E="}}}]`), 1)}, "Gardener's deltas"},
		"xz":               {files{"in": []byte("\xfd7zXZ\x00\x00")}, "packed with xz"},
		"dqlite":           {files{"in/cluster.yaml": nil, "in/info.yaml": nil, "in/open-1": {1, 0}}, "dqlite"},
		"a dqlite segment": {files{"in": {1, 0}, "metadata1": nil}, "dqlite"},
		"v2 directory":     {files{"in/member/snap/" + strings.Replace(walName, "wal", "snap", 1): nil}, "etcd v2"},
		"log alone":        {files{"in/member/wal/" + walName: nil}, "without member/snap/db"},
		"v2 snapshot":      {files{"in": []byte("\x08\x01\x12\x40\x0a\x30" + `{"Root":{"Path":"/","CreatedIndex":0`)}, "etcd v2"},
		"etcd's log":       {files{"in": member["etcd/member/wal/"+walName]}, "etcd's write-ahead log"},
		"SQLite's log":     {files{"in": untar(t, awkward(t, "kine-with-wal.unpack.tar.gz"))["db/state.db-wal"]}, "SQLite's write-ahead log"},
		"zeros":            {files{"in": make([]byte, 1<<20)}, "zeros"},
		"other bytes":      {files{"in": []byte("\x7fELF\x00")}, "not an etcd snapshot"},
		"other folder":     {files{"in/notes": []byte("text")}, "folder that holds no"},
		"two in a folder":  {files{"in/a": snapshot, "in/b": packed}, `2 stores.*"a" "b"`},
		"etcd and kine":    {files{"in/etcd/member/snap/db": snapshot, "in/state.db": nil}, "2 stores"},
		"two in a zip":     {files{"in": files{"a": snapshot, "b\n": packed}.zip(t)}, "2 stores"},
		"none in a zip":    {files{"in": files{"a": nil, "b": nil}.zip(t)}, "zip that holds no"},
		"cut zip":          {files{"in": awkward(t, "k3s.zip")[:9000]}, "cut short"},
		"cut zstd":         {files{"in": awkward(t, "plain.db.zst")[:9000]}, "cut short"},
		"cut gzip header":  {files{"in": packed[:5]}, "cut short"},
		"cut gzip trailer": {files{"in": packed[:len(packed)-3]}, "cut short"},
		"cut, then packed": {files{"in": gzipped(t, snapshot[:99999], 1)}, "cut short"},
		"wrong CRC":        {files{"in": wrongCRC}, "gzip data is damaged"},
		"gzipped nothing":  {files{"in": gzipped(t, nil, 1)}, "empty"},
		"zip password":     {files{"in": zipWith(zip.FileHeader{Name: "a", Flags: 1})}, "password"},
		"zip method":       {files{"in": zipWith(zip.FileHeader{Name: "a", Method: 9})}, "another method"},
		"layers":           {files{"in": gzipped(t, snapshot, maxLayers+1)}, "more than 4 times"},
		"zip size":         {files{"in": zipWith(zip.FileHeader{Name: "a", UncompressedSize64: 1 << 40})}, "over 32 GiB"},
		"zip entries":      {files{"in": crowd.zip(t)}, "over 10000 files"},
		"zstd size":        {files{"in": []byte("\x28\xb5\x2f\xfd\xc0\x00\x00\x00\x00\x00\x00\x01\x00\x00\x01\x00\x00")}, "over 32 GiB"},
		"zstd window":      {files{"in": []byte("\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00")}, "zstd window"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(c.content.lay(t), "in")
			_, err := Open(t.Context(), path)
			checkRefusal(t, err, path, c.mentions)
		})
	}
}

type zeros struct{}

func (zeros) Read(into []byte) (int, error) {
	clear(into)
	return len(into), nil
}

func TestAnEndlessStreamIsRefused(t *testing.T) {
	_, err := Read(t.Context(), "-", io.MultiReader(bytes.NewReader(plain(t)), zeros{}))
	checkRefusal(t, err, "-", "after its database ends")
}

// Root is denied nothing, so the error is made here.
func TestPermissionDeniedSuggestsSudo(t *testing.T) {
	err := explain(t.Context(), "/var/lib/etcd", &fs.PathError{Op: "open", Path: "/var/lib/etcd/member", Err: unix.EACCES})
	if err.Error() != "/var/lib/etcd/member: permission denied" || !strings.Contains(fault.Hint(err), "sudo") {
		t.Errorf("got %q with hint %q", err, fault.Hint(err))
	}
}

func TestNoTemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	for _, name := range []string{"plain.db.gz", "kine-checkpointed.db.unpack.gz"} {
		if _, err := Read(t.Context(), name, bytes.NewReader(awkward(t, name))); !strings.Contains(fault.Hint(err), "TMPDIR") {
			t.Errorf("got %v with hint %q", err, fault.Hint(err))
		}
	}
}

func TestAStalledPipeEndsOnCancelAndLeavesNothing(t *testing.T) {
	for name, data := range map[string][]byte{"snapshot": plain(t), "kine": awkward(t, "kine-checkpointed.db.unpack.gz")} {
		t.Run(name, func(t *testing.T) {
			temporary := t.TempDir()
			t.Setenv("TMPDIR", temporary)
			ctx, cancel := context.WithCancel(t.Context())
			r, w := io.Pipe()
			defer w.Close()
			go func() {
				_, _ = w.Write(data[:3*headSize])
				cancel()
			}()
			if _, err := Read(ctx, "-", r); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestNamedPipe(t *testing.T) {
	path, temporary, data := filepath.Join(t.TempDir(), "pipe"), t.TempDir(), awkward(t, "k3s.zip")
	t.Setenv("TMPDIR", temporary)
	testkit.Check(t, unix.Mkfifo(path, 0o600))
	go func() { _ = os.WriteFile(path, data, 0) }()
	store, err := Open(t.Context(), path)
	testkit.Check(t, err)
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("a kill would leave behind %v", left)
	}
	if _, info := sourcetest.ReadAll(t, store); info.Integrity != source.Verified {
		t.Errorf("got %+v", info)
	}
}

func FuzzRead(f *testing.F) {
	small := testkit.Read(f, testkit.Path("awkward/service-discovery.db.unpack.gz"))
	zipped := files{"a": small, "b": nil}.zip(f)
	for _, seed := range [][]byte{small, zipped, zipped[:len(zipped)-30], files{"a": small, "b": nil}.tar(f), awkward(f, "plain.db.zst")[:200], []byte("SQLite format 3\x00")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		store, err := ReadWith(t.Context(), "-", bytes.NewReader(data), source.Options{Salvage: len(data)%2 == 1})
		if err != nil {
			checkRefusal(t, err, "-", `\w`)
			return
		}
		sourcetest.ReadAll(t, store)
	})
}
