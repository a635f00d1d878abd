package file_test

import (
	"archive/tar"
	"bytes"
	"testing"

	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestADatabaseThatAddsUpToATarHeaderIsADatabase(t *testing.T) {
	const unused, checksumAt = 80, 148 // bbolt's header ends at 80
	data := testkit.Read(t, testkit.Unpack(t, "awkward/history.db.unpack.gz"))
	sum := 8 * int(' ') // tar counts its checksum's own field as spaces
	for _, b := range data[:512] {
		sum += int(int8(b))
	}
	for at := unused; sum != 0 && at < checksumAt; at++ {
		step := max(-128, min(127, -sum))
		data[at], sum = byte(step), sum+step
	}
	_, err := tar.NewReader(bytes.NewReader(data)).Next()
	testkit.Check(t, err)
	store, err := file.Open(t.Context(), testkit.Write(t, "snapshot.db", data))
	testkit.Check(t, err)
	testkit.Check(t, store.Close())
}
