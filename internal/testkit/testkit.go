// Package testkit gives tests the recorded clusters and what real servers answered about them.
package testkit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/etcdscope/etcdscope/internal/demo"
)

// Root returns the folder that holds the project's go.mod.
var Root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	panic("testkit: no go.mod above the working directory")
})

// Path returns the path of a file under testdata, such as "upgrade/encryption.json".
func Path(name string) string {
	return filepath.Join(Root(), "testdata", name)
}

// Before returns a private copy of the sample cluster's snapshot at revision 470.
func Before(t testing.TB) string { return Write(t, "before.db", Gunzip(t, demo.Before)) }

// After returns a private copy of the sample cluster's snapshot at revision 564.
func After(t testing.TB) string { return Write(t, "after.db", Gunzip(t, demo.After)) }

// Unpack gunzips a file under testdata into a private folder.
func Unpack(t testing.TB, name string) string {
	t.Helper()
	plain := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(name), ".gz"), ".unpack")
	return Write(t, plain, Gunzip(t, Read(t, Path(name))))
}

// Write puts data into a new file in a private folder.
func Write(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, data, 0o600))
	return path
}

// Read returns a file's content.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Check(t, err)
	return data
}

// Gunzip unpacks data.
func Gunzip(t testing.TB, packed []byte) []byte {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	Check(t, err)
	data, err := io.ReadAll(reader)
	Check(t, err)
	return data
}

// Untar returns the content of each member of a tar, by name.
func Untar(t testing.TB, data []byte) map[string][]byte {
	content, archive := map[string][]byte{}, tar.NewReader(bytes.NewReader(data))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return content
		}
		Check(t, err)
		content[header.Name], err = io.ReadAll(archive)
		Check(t, err)
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Truth is what etcd and kube-apiserver answered about a recorded store.
type Truth struct {
	Revision int64
	Prefix   string
	Keys     []TruthKey
	// Served holds each custom object as the API server returned it, by key and version.
	Served map[string]map[string]json.RawMessage
}

// TruthKey is one live key of a recorded store.
type TruthKey struct {
	Key                         string
	KeyBase64                   []byte
	CreateRevision, ModRevision int64
	Size                        int
	Encoding, APIVersion, Kind  string
	Encryption                  *struct{ Provider, Version, Key string }
}

// ReadTruth reads a truth file under testdata, such as "upgrade/after.truth.json.gz".
func ReadTruth(t testing.TB, name string) Truth {
	t.Helper()
	var truth Truth
	Check(t, json.Unmarshal(Gunzip(t, Read(t, Path(name))), &truth))
	return truth
}
