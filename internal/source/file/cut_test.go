package file

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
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
