package file

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestAPackedFileThatIsCutShortSaysWhatIsLeft(t *testing.T) {
	plain := testkit.Read(t, testkit.After(t))
	var gzipped, zipped bytes.Buffer
	gz, z := gzip.NewWriter(&gzipped), zip.NewWriter(&zipped)
	entry, err := z.Create("snapshot")
	testkit.Check(t, err)
	_, err = io.MultiWriter(gz, entry).Write(plain)
	testkit.Check(t, errors.Join(err, gz.Close(), z.Close()))
	for _, packed := range [][]byte{gzipped.Bytes(), zipped.Bytes(), files{"snapshot": plain}.tar(t)} {
		path := testkit.Write(t, "cut", packed[:len(packed)*3/4])
		store, err := OpenWith(t.Context(), path, source.Options{Salvage: true})
		testkit.Check(t, err)
		_, info := sourcetest.ReadAll(t, store)
		testkit.Check(t, store.Close())
		_, err = Open(t.Context(), path)
		if want := fmt.Sprintf("up to revision %d are left", info.Revision); info.Integrity != source.Damaged || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v and %+v", want, err, info)
		}
	}
}

// A folder is zipped with each way that a size can be given: before the file, or after it.
func TestACutZipOfAFolderReadsAsTheFilesBeforeTheCut(t *testing.T) {
	db := plain(t)
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		var packed bytes.Buffer
		z := zip.NewWriter(&packed)
		add := func(name string, data []byte) {
			header, create := zip.FileHeader{Name: name, Method: method}, z.CreateHeader
			if method == zip.Store {
				header.CompressedSize64, create = uint64(len(data)), z.CreateRaw
			}
			if method == zip.Store && name == "etcd/notes" { // as zip64 gives a size
				header.Extra = binary.LittleEndian.AppendUint64([]byte("UT\x01\x00?\x01\x00\x08\x00"), header.CompressedSize64)
				header.CompressedSize64 = math.MaxUint32
			}
			w, err := create(&header)
			testkit.Check(t, err)
			_, err = w.Write(data)
			testkit.Check(t, err)
		}
		add("etcd/", nil)
		add("etcd/empty", nil)
		add("etcd/notes", bytes.Repeat([]byte("PK\x03\x04 is text here\n"), 9999)[1:])
		add("etcd/member/snap/db", db[:len(db)-32])
		add("etcd/later", db[:999])
		testkit.Check(t, z.Flush())
		path := testkit.Write(t, "cut.zip", packed.Bytes()[:packed.Len()-10])

		_, err := Open(t.Context(), path)
		checkRefusal(t, err, path, "cut short.*up to revision 223 are left")
		store, err := OpenWith(t.Context(), path, source.Options{Salvage: true})
		testkit.Check(t, err)
		if _, info := sourcetest.ReadAll(t, store); info.Type != source.DataDirectory || info.Revision != 223 || info.Integrity != source.Damaged {
			t.Errorf("method %d: got %+v", method, info)
		}
	}
}

func TestACutZipNamesTheFileThatStopsTheReading(t *testing.T) {
	for _, header := range []zip.FileHeader{{Method: zip.Store, Flags: zipSizeFollows}, {Method: zip.Deflate, Flags: zipEncrypted}, {Method: 12}} {
		var packed bytes.Buffer
		z := zip.NewWriter(&packed)
		header.Name = "snapshot"
		w, err := z.CreateRaw(&header)
		testkit.Check(t, err)
		_, err = w.Write(plain(t))
		testkit.Check(t, errors.Join(err, z.Flush()))
		path := testkit.Write(t, "cut.zip", packed.Bytes())
		_, err = Open(t.Context(), path)
		checkRefusal(t, err, path, `cut short.*stops at "snapshot"`)
	}
}

func TestAPackedKineFileThatIsCutShortSaysWhatIsLeft(t *testing.T) {
	packed := gzipped(t, untar(t, awkward(t, "kine-with-wal.unpack.tar.gz"))["db/state.db"], 1)
	half, noChecksum := testkit.Write(t, "half", packed[:len(packed)/2]), testkit.Write(t, "end", packed[:len(packed)-4])
	for _, salvage := range []bool{false, true} {
		_, err := OpenWith(t.Context(), half, source.Options{Salvage: salvage})
		checkRefusal(t, err, half, "gzip data ends early.*no revision can be read")
	}
	store, err := OpenWith(t.Context(), noChecksum, source.Options{Salvage: true})
	testkit.Check(t, err)
	_, info := sourcetest.ReadAll(t, store)
	if info.Integrity != source.Damaged {
		t.Errorf("got %+v", info)
	}
	_, err = Open(t.Context(), noChecksum)
	checkRefusal(t, err, noChecksum, fmt.Sprintf("up to revision %d are left", info.Revision))
}
