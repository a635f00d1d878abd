package tui

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// liveSample is the sample cluster in a real etcd.
func liveSample(t *testing.T, config live.Config) (*etcdtest.Server, Stores) {
	t.Parallel()
	server := etcdtest.Start(t)
	etcdtest.Load(t, server, testkit.After(t))
	config.Endpoints, config.CommandTimeout = []string{server.Endpoint}, 3*time.Second
	store, err := live.Dial(t.Context(), config)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return server, Stores{Now: cluster.Target{Store: store}, Live: true}
}

func TestALostConnectionLeavesTheScreenMarkedAsOld(t *testing.T) {
	server, stores := liveSample(t, live.Config{})
	u := sit(t, 80, 24, stores).types(":widgets enter").sees("live").misses("OLD")
	server.Stop()
	u.types("ctrl+r").sees("OLD", "ctrl-r", "k3/w1").fillsTerminal()
	u.types("esc").sees("OLD", "gizmos")
}

func TestACompactedRevisionIsReadAgain(t *testing.T) {
	server, stores := liveSample(t, live.Config{})
	u := sit(t, 80, 24, stores).types(":widgets enter")
	deleted, err := server.Client.Delete(t.Context(), "/registry/k3.example.com/widgets/k3/w2")
	testkit.Check(t, err)
	_, err = server.Client.Compact(t.Context(), deleted.Header.Revision)
	testkit.Check(t, err)
	u.types("enter").sees("OLD", "compacted", "ctrl-r")
	u.types("esc").sees("OLD", "k3/w2")
	u.types("enter ctrl+r").sees("shape: circle").misses("OLD")
	u.types("esc").sees("k3/w1").misses("k3/w2")
}

func TestTheBarFollowsAMigration(t *testing.T) {
	server, stores := liveSample(t, live.Config{})
	u := sit(t, 80, 24, stores).types(":crontabs enter v").sees("5 of 12 at v1", "fail    objects")
	migrate := func(namespace string) {
		objects, err := server.Client.Get(t.Context(), "/registry/example.com/crontabs/"+namespace, clientv3.WithPrefix())
		testkit.Check(t, err)
		for _, o := range objects.Kvs {
			_, err := server.Client.Put(t.Context(), string(o.Key), string(bytes.Replace(o.Value, []byte("example.com/v1alpha1"), []byte("example.com/v1"), 1)))
			testkit.Check(t, err)
		}
	}
	migrate("ops/crontab-3")
	u.await("6 of 12 at v1")
	migrate("")
	u.await("pass    objects").sees("12 of 12 at v1")
	server.Stop()
	u.await("OLD").sees("12 of 12 at v1").misses("watching")
}

func TestTheBarFollowsTheStorageVersionAndADeletedMigration(t *testing.T) {
	server, stores := liveSample(t, live.Config{})
	const crd, running = "/registry/apiextensions.k8s.io/customresourcedefinitions/crontabs.example.com", "/registry/storageversionmigrations/m"
	_, err := server.Client.Put(t.Context(), running, `{"apiVersion":"storagemigration.k8s.io/v1","kind":"StorageVersionMigration","metadata":{"name":"m"},
		"spec":{"resource":{"group":"example.com","resource":"crontabs"}},"status":{"conditions":[{"type":"Running","status":"True"}]}}`)
	testkit.Check(t, err)
	u := sit(t, 80, 24, stores).types(":crontabs enter v").await("m is running").sees("5 of 12 at v1 ")
	_, err = server.Client.Delete(t.Context(), running)
	testkit.Check(t, err)
	u.await("no StorageVersionMigration")

	stored, err := server.Client.Get(t.Context(), crd)
	testkit.Check(t, err)
	flipped := strings.NewReplacer(`"storage":true`, `"storage":false`, `"storage":false`, `"storage":true`).Replace(string(stored.Kvs[0].Value))
	_, err = server.Client.Put(t.Context(), crd, flipped)
	testkit.Check(t, err)
	u.await("7 of 12 at v1alpha1")
}

func TestASlowScanShowsItsProgress(t *testing.T) {
	_, stores := liveSample(t, live.Config{Rate: 1 << 20})
	u := arrive(t, 80, 24, func(context.Context) (Stores, error) { return stores, nil })
	u.await(" of 332 keys").sees("█", "esc cancels")
}
