package bolt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"slices"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Content is what a new snapshot holds: each key's one record, and no history.
type Content struct {
	Revision int64
	Keys     []Key
	Leases   []source.Lease
	// Written, if set, hears of the keys as they are written.
	Written func(keys int)
}

// Key is a live key of a new snapshot.
type Key struct {
	source.Record
	source.Attributes
}

// etcd's buckets. Those that stay empty are there because a restore expects them.
var etcdBuckets = []string{"key", "meta", "lease", "alarm", "cluster", "members", "members_removed", "auth", "authUsers", "authRoles"}

// transactionBytes bounds the memory of writing.
const transactionBytes = 32 << 20

// Write fills an empty file as `etcdctl snapshot save` would. It returns the file's size, and its
// SHA-256 in hex. The file states no storage version, so etcd 3.4 to 3.7 all take it. It sorts content.Keys.
func Write(ctx context.Context, file *os.File, content Content) (size int64, digest string, err error) {
	db, err := bbolt.Open(file.Name(), 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true})
	if err != nil {
		return 0, "", err
	}
	defer db.Close()
	if err := db.Update(content.putBookkeeping); err != nil {
		return 0, "", err
	}
	if err := content.putKeys(ctx, db); err != nil {
		return 0, "", err
	}
	err = db.View(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return 0, "", err
	}
	return appendChecksum(file, size)
}

func (c Content) putBookkeeping(tx *bbolt.Tx) error {
	for _, name := range etcdBuckets {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	// etcd takes its revision from these when no record has it, as after a deletion.
	for _, name := range []string{scheduledCompaction, finishedCompaction} {
		if err := tx.Bucket([]byte("meta")).Put([]byte(name), revision{main: c.Revision}.bytes()); err != nil {
			return err
		}
	}
	for _, lease := range c.Leases {
		value, err := proto.Marshal(&leasepb.Lease{ID: lease.ID, TTL: lease.TTL})
		if err == nil {
			err = tx.Bucket([]byte("lease")).Put(binary.BigEndian.AppendUint64(nil, uint64(lease.ID)), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Content) putKeys(ctx context.Context, db *bbolt.DB) error {
	slices.SortFunc(c.Keys, func(a, b Key) int {
		if a.ModRevision != b.ModRevision {
			return cmp.Compare(a.ModRevision, b.ModRevision)
		}
		return slices.Compare(a.Key, b.Key)
	})
	var name revision
	putSome := func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte("key"))
		bucket.FillPercent = 1 // Records are only ever appended.
		for size := 0; len(c.Keys) > 0 && size < transactionBytes; c.Keys = c.Keys[1:] {
			k := &c.Keys[0]
			if name.sub++; name.main != k.ModRevision {
				name = revision{main: k.ModRevision}
			}
			value, err := proto.Marshal(&mvccpb.KeyValue{
				Key: k.Key, Value: k.Value, CreateRevision: k.CreateRevision, ModRevision: k.ModRevision, Version: k.Version, Lease: k.Lease,
			})
			if err == nil {
				err = bucket.Put(name.bytes(), value)
			}
			if err != nil {
				return err
			}
			size += len(value)
			if c.Written != nil {
				c.Written(1)
			}
		}
		return ctx.Err()
	}
	for len(c.Keys) > 0 {
		if err := db.Update(putSome); err != nil {
			return err
		}
	}
	return nil
}

// appendChecksum ends the file with its pages, after which bbolt may have grown it, and their SHA-256.
func appendChecksum(file *os.File, pagesSize int64) (size int64, digest string, err error) {
	if err := file.Truncate(pagesSize); err != nil {
		return 0, "", err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, pagesSize)); err != nil {
		return 0, "", err
	}
	_, err = io.MultiWriter(io.NewOffsetWriter(file, pagesSize), hash).Write(hash.Sum(nil))
	return pagesSize + sha256.Size, hex.EncodeToString(hash.Sum(nil)), err
}
