package file

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func (f files) tar(t testing.TB) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		testkit.Check(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name]))}))
		_, err := archive.Write(f[name])
		testkit.Check(t, err)
	}
	testkit.Check(t, archive.Close())
	return packed.Bytes()
}

// asV7 takes the magic out of a tar's first header, and out of its checksum.
func asV7(packed []byte) []byte {
	header, sum := packed[:512], 0
	clear(header[tarMagicAt:])
	copy(header[148:156], "        ")
	for _, b := range header {
		sum += int(b)
	}
	copy(header[148:], fmt.Sprintf("%06o\x00", sum))
	return packed
}

func tarOfSize(t testing.TB, size int64) []byte {
	var packed bytes.Buffer
	testkit.Check(t, tar.NewWriter(&packed).WriteHeader(&tar.Header{Name: "a", Size: size}))
	return packed.Bytes()
}

func TestArchivesReadAsTheirFoldersDo(t *testing.T) {
	member := untar(t, awkward(t, "data-directory.unpack.tar.gz"))
	logAlone := maps.Clone(member)
	delete(logAlone, "etcd/member/snap/db")
	for name, content := range map[string]files{
		"a k0s backup":     {"etcd-snapshot.db": plain(t), "k0s.yaml": []byte("kind: ClusterConfig"), "pki/ca.key": []byte("text")},
		"a data directory": member,
		"a log alone":      logAlone,
		"kine and its log": untar(t, awkward(t, "kine-with-wal.unpack.tar.gz")),
	} {
		t.Run(name, func(t *testing.T) {
			store, err := Open(t.Context(), content.lay(t))
			testkit.Check(t, err)
			wantRecords, want := sourcetest.ReadAll(t, store)
			dotted := files{}
			for name, data := range content {
				dotted["./"+name] = data
			}
			for _, packed := range [][]byte{dotted.tar(t), asV7(content.tar(t)), gzipped(t, content.tar(t), 1), content.zip(t)} {
				store, err := Read(t.Context(), "-", bytes.NewReader(packed))
				testkit.Check(t, err)
				records, got := sourcetest.ReadAll(t, store)
				if len(records) != len(wantRecords) || got.Type != want.Type || got.Revision != want.Revision ||
					got.Integrity != want.Integrity || got.SHA256 != want.SHA256 || !slices.Equal(got.Caveats, want.Caveats) {
					t.Errorf("got  %+v\nwant %+v", got, want)
				}
			}
		})
	}
}

func TestSalvageOfBrokenPacking(t *testing.T) {
	snapshot := plain(t)
	packed, tarred := gzipped(t, snapshot, 1), files{"backup/etcd.db": snapshot}.tar(t)
	for name, data := range map[string][]byte{
		"half a gzip":      packed[:len(packed)*2/3],
		"no gzip trailer":  packed[:len(packed)-3],
		"half a tar":       tarred[:len(tarred)*2/3],
		"a start of zeros": slices.Concat(make([]byte, 2*headSize), snapshot[2*headSize:]),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(files{"in": data}.lay(t), "in")
			if _, err := Open(t.Context(), path); !strings.Contains(fault.Hint(err), "--salvage") {
				t.Errorf("without salvage: %v, with hint %q", err, fault.Hint(err))
			}
			store, err := OpenWith(t.Context(), path, source.Options{Salvage: true})
			testkit.Check(t, err)
			if records, info := sourcetest.ReadAll(t, store); len(records) < 20 || info.Integrity != source.Damaged || !info.Salvaged {
				t.Errorf("%d keys, %+v", len(records), info)
			}
		})
	}
}
