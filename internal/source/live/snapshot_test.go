package live

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestSaveSnapshot(t *testing.T) {
	t.Parallel()
	var messages atomic.Int64
	var garble atomic.Bool
	server := etcdtest.Start(t, beforeSend(func(_ context.Context, message any) error {
		if messages.Add(1) == 3 {
			return rpctypes.ErrGRPCStopped
		}
		if chunk := message.(*pb.SnapshotResponse); garble.Load() && len(chunk.Blob) == sha256.Size {
			chunk.Blob[0]++
		}
		return nil
	}))
	keys := fill(t, server, "/registry/pods/", 200, 1000)
	store, dir := dial(t, Config{Endpoints: []string{server.Endpoint}}), t.TempDir()
	path := filepath.Join(dir, "out.db")

	size, digest, err := store.SaveSnapshot(t.Context(), path)
	testkit.Check(t, err)
	saved := testkit.Read(t, path)
	body := sha256.Sum256(saved[:len(saved)-sha256.Size])
	stat, err := os.Stat(path)
	testkit.Check(t, err)
	if size != stat.Size() || stat.Mode() != 0o600 || digest != fmt.Sprintf("%x", sha256.Sum256(saved)) || !bytes.HasSuffix(saved, body[:]) {
		t.Errorf("after a restarted download: %d bytes and %s, for a file of %d with mode %s", size, digest, stat.Size(), stat.Mode())
	}
	restored := etcdtest.Start(t)
	etcdtest.Load(t, restored, path)
	wantKeys(t, newestView(t, Config{Endpoints: []string{restored.Endpoint}}).Scan, source.Query{}, keys, nil)

	_, _, err = store.SaveSnapshot(t.Context(), path)
	wantFault(t, err, "already exists", "another name")

	garble.Store(true)
	_, _, err = store.SaveSnapshot(t.Context(), path+".2")
	wantFault(t, err, "does not match its checksum", "try again")
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}
