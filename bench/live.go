package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// live compares an audit of a running etcd with etcdctl's dump. The heap shown is what the server gains.
func live(version, program, dir, snapshot string) string {
	dataDir := filepath.Join(dir, version)
	endpoint, peer := freeURL(), freeURL()
	// Each client meets a fresh process, since a Go server keeps the heap that it has grown.
	with := func(use func(pid int, client *clientv3.Client)) {
		server := exec.Command(program, "--data-dir", dataDir, "--listen-client-urls", endpoint, "--advertise-client-urls", endpoint,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer, "--snapshot-count", "100", "--unsafe-no-fsync")
		check(server.Start())
		defer func() {
			check(server.Process.Signal(os.Interrupt))
			_ = server.Wait() // etcd ends by raising the signal again
		}()
		client := must(clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()}))
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		must(client.Get(ctx, "ready"))
		use(server.Process.Pid, client)
	}
	added := func(program string, args ...string) (c cost) {
		with(func(pid int, _ *clientv3.Client) {
			idle := heapMB(pid)
			c = run(pid, program, append(args, "--endpoints", endpoint)...)
			c.heapMB = max(0, c.heapMB-idle)
		})
		return c
	}
	with(func(_ int, client *clientv3.Client) { load(client, snapshot) })

	dump := added(*etcdctl, "get", "--prefix", "/", "--command-timeout", "60s")
	audit := added(*etcdscope, "audit", "--summary", "-o", "json")
	return cmp.Or(dump.failure, audit.failure, fmt.Sprintf(
		"An audit of a live etcd %s with 100,000 objects takes %.1f s, and adds %.0f MB to the server. `etcdctl get --prefix /` takes %.1f s, and adds %.0f MB.",
		version, audit.seconds, audit.heapMB, dump.seconds, dump.heapMB))
}

func load(client *clientv3.Client, snapshot string) {
	ctx := context.Background()
	store := must(file.Open(ctx, snapshot))
	defer store.Close()
	view := must(store.At(ctx, 0))
	check(view.Scan(ctx, source.Query{}, func(batch []source.Record) error {
		var puts []clientv3.Op
		size := 0
		for i, record := range batch {
			puts, size = append(puts, clientv3.OpPut(string(record.Key), string(record.Value))), size+len(record.Value)
			// A transaction holds at most 128 operations and 1.5 MiB.
			if i+1 == len(batch) || len(puts) == 128 || size+len(batch[i+1].Value) > 1<<20 {
				must(client.Txn(ctx).Then(puts...).Commit())
				puts, size = nil, 0
			}
		}
		return nil
	}))
	// An audit reads the last 5,000 revisions, and an API server makes one write in each.
	check(view.Scan(ctx, source.Query{Prefix: "/registry/pods/", Limit: 5000}, source.Each(func(record source.Record) error {
		_, err := client.Put(ctx, string(record.Key), string(record.Value))
		return err
	})))
}

func freeURL() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return "http://" + listener.Addr().String()
}
