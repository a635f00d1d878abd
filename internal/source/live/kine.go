package live

import (
	"context"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// Kine hands the ends of a range to SQL as text, and finds nothing in etcd's open range.
const (
	kineFirstKey = "\x01"
	kineEnd      = "\U0010FFFF"
)

// checkKine refuses a kine that takes every range for a folder, and so answers other questions than
// it was asked. Its version cannot be told, but each writes this key when it starts.
func checkKine(ctx context.Context, m *member) error {
	const health = "/registry/health"
	response, err := m.kv().Range(ctx, &pb.RangeRequest{Key: []byte(health), RangeEnd: []byte(health + "!")})
	if err != nil || len(response.Kvs) == 1 && string(response.Kvs[0].Key) == health {
		return err
	}
	return fault.Errorf("read its SQLite database with --file, or upgrade to kine 0.17 or later",
		"%s is a kine too old to list a range of keys correctly", m.endpoint)
}

const (
	compactKey = "compact_rev_key"
	// Kine has a row of its own named compactKey, and shows this one under that name too.
	kineCompactKey = "compact_rev_key_apiserver"
)

// kineRow returns the name of the row behind a record, and whether that row is kine's bookkeeping.
func kineRow(kv *mvccpb.KeyValue) (name string, internal bool) {
	name = string(kv.Key)
	if name == compactKey && len(kv.Value) > 0 {
		return kineCompactKey, false
	}
	return name, name == compactKey || strings.HasPrefix(name, "gap-") && len(kv.Value) == 0
}
