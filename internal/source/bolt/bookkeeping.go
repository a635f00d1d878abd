package bolt

import (
	"bytes"

	"github.com/etcdscope/etcdscope/internal/source/index"
)

// keep notes an element of one of etcd's own buckets, which a replay of the log starts from.
func (d *database) keep(bucket string, e element) {
	switch bucket {
	case "meta", "alarm", "members", "auth", "authUsers", "authRoles":
	default:
		return
	}
	if bucket == "members" {
		d.info.Members = append(d.info.Members, string(e.key))
	}
	if d.buckets == nil {
		d.buckets = map[string]index.Bucket{}
	}
	if d.buckets[bucket] == nil {
		d.buckets[bucket] = index.Bucket{}
	}
	d.buckets[bucket][string(e.key)] = bytes.Clone(e.value)
}

func (d *database) Bucket(name string) index.Bucket { return d.buckets[name] }
