//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestSourceEtcd34(t *testing.T) {
	endpoint, client := sourceEtcd34(t)
	sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
		return sourceDial(t, live.Config{Endpoints: []string{endpoint}}), sourcetest.Play(t, client, writes)
	})

	store, path := sourceDial(t, live.Config{Endpoints: []string{endpoint}}), filepath.Join(t.TempDir(), "out.db")
	_, digest, err := store.SaveSnapshot(t.Context(), path)
	testkit.Check(t, err)
	saved, err := file.Open(t.Context(), path)
	testkit.Check(t, err)
	defer saved.Close()
	running, copied := sourceInfo(t, store), sourceInfo(t, saved)
	if copied.Integrity != source.Verified || copied.SHA256 != digest || copied.Revision != running.Revision || copied.CompactRevision != running.CompactRevision {
		t.Errorf("the snapshot with digest %s of %+v is %+v", digest, running, copied)
	}
}

// This etcd reports progress that it has not made, and sends a watch 1,000 revisions at a time.
func TestSourceEtcd34LongHistory(t *testing.T) {
	endpoint, client := sourceEtcd34(t)
	const key, writes = "/registry/leases/a", 2500
	for _, key := range append(slices.Repeat([]string{key}, writes), "/other") {
		_, err := client.Put(t.Context(), key, strings.Repeat("x", 2000))
		testkit.Check(t, err)
	}
	for _, prefix := range []string{"", "/registry/"} {
		view, err := sourceDial(t, live.Config{Endpoints: []string{endpoint}, Prefix: prefix}).At(t.Context(), 0)
		testkit.Check(t, err)
		records := 0
		err = view.History(t.Context(), source.Query{Key: key}, func(batch []source.Record) error { records += len(batch); return nil })
		if err != nil || records != writes {
			t.Errorf("under %q: %d records of %d, %v", prefix, records, writes, err)
		}
	}
}

func TestSourceKine(t *testing.T) {
	for name, config := range map[string]live.Config{"stream": {}, "pages": {Rate: 1 << 50, Serializable: true}} {
		t.Run(name, func(t *testing.T) {
			endpoint, _, client := sourceKine(t)
			config.Endpoints = []string{endpoint}
			sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
				return sourceDial(t, config), sourcetest.Play(t, client, writes)
			})

			store := sourceDial(t, config)
			if info := sourceInfo(t, store); info.Type != source.Kine || info.CompactRevision == 0 {
				t.Errorf("got %+v", info)
			}
			if _, _, err := store.SaveSnapshot(t.Context(), t.TempDir()+"/out.db"); err == nil || !strings.Contains(err.Error(), "is kine") {
				t.Errorf("a snapshot gave %v", err)
			}
		})
	}
}

// Kine keeps the API server's compact_rev_key under another name, beside a row of its own.
func TestSourceKineHidesItsOwnRows(t *testing.T) {
	endpoint, _, client := sourceKine(t)
	const key = "compact_rev_key"
	_, err := client.Txn(t.Context()).If(clientv3.Compare(clientv3.Version(key), "=", 0)).Then(clientv3.OpPut(key, "7")).Else(clientv3.OpGet(key)).Commit()
	testkit.Check(t, err)
	// At so low a rate each key has a page to itself, after the first.
	for i := range 31 {
		sourcetest.Play(t, client, []sourcetest.Write{{Key: fmt.Sprint("/", i), Value: bytes.Repeat([]byte("x"), 1000)}})
	}
	view, err := sourceDial(t, live.Config{Endpoints: []string{endpoint}, Rate: 9000}).At(t.Context(), 0)
	testkit.Check(t, err)
	var got []string
	testkit.Check(t, view.Scan(t.Context(), source.Query{}, source.Each(func(r source.Record) error {
		if r.Key[0] != '/' {
			got = append(got, fmt.Sprintf("%s=%s", r.Key, r.Value))
		}
		return nil
	})))
	if !slices.Equal(got, []string{key + "=7"}) {
		t.Errorf("got %q", got)
	}
}

func TestSourceKineFile(t *testing.T) {
	_, database, client := sourceKine(t)
	sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
		revisions := sourcetest.Play(t, client, writes)
		store, err := file.Open(t.Context(), database)
		testkit.Check(t, err)
		return store, revisions
	})
}

func sourceEtcd34(t *testing.T) (endpoint string, client *clientv3.Client) {
	endpoint, peer := "http://"+etcdtest.FreeAddress(t), "http://"+etcdtest.FreeAddress(t)
	return endpoint, sourceServe(t, "ETCD_34", endpoint, "--data-dir", t.TempDir()+"/etcd", "--unsafe-no-fsync",
		"--listen-client-urls", endpoint, "--advertise-client-urls", endpoint,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
}

func sourceKine(t *testing.T) (endpoint, database string, client *clientv3.Client) {
	dir := t.TempDir()
	endpoint, database = "unix://"+dir+"/kine.sock", dir+"/state.db"
	return endpoint, database, sourceServe(t, "KINE", endpoint, "--listen-address", endpoint, "--metrics-bind-address", "0",
		"--endpoint", "sqlite://"+database+"?_journal=WAL&_busy_timeout=30000&_txlock=immediate", "--compact-min-retain", "0")
}

// sourceServe runs the program that an environment variable names, until the test ends.
func sourceServe(t *testing.T, variable, endpoint string, arguments ...string) *clientv3.Client {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Fatalf("%s must name the program; make e2e sets it", variable)
	}
	var log bytes.Buffer
	server := exec.CommandContext(t.Context(), os.Getenv(variable), arguments...)
	// Both programs take settings from the environment, and etcd would take ETCD_34 for one.
	server.Env, server.Dir, server.Stdout, server.Stderr = []string{}, t.TempDir(), &log, &log
	testkit.Check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // it has been killed
		if t.Failed() {
			t.Log(log.String())
		}
	})
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	testkit.Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	ready, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = client.Get(ready, "/registry/health")
	testkit.Check(t, err)
	return client
}

func sourceDial(t *testing.T, config live.Config) *live.Store {
	t.Helper()
	store, err := live.Dial(t.Context(), config)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func sourceInfo(t *testing.T, store source.Store) source.Info {
	t.Helper()
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	info, err := view.Info(t.Context())
	testkit.Check(t, err)
	return info
}
