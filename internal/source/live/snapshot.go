package live

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// SaveSnapshot writes a snapshot with a verified checksum to a new file that only its owner can
// read. It returns that file's size and its SHA-256 in hex.
func (s *Store) SaveSnapshot(ctx context.Context, path string) (size int64, digest string, err error) {
	if m := s.current.Load(); m.kine {
		return 0, "", fault.Errorf("back up its SQL database instead; --file reads a copy of state.db", "%s is kine, which makes no snapshots", m.endpoint)
	}
	err = newfile.Write(path, 0o600, func(file *os.File) error {
		return s.do(ctx, func(m *member) (err error) {
			size, digest, err = s.download(ctx, m, file)
			return err
		})
	})
	return size, digest, err
}

// OpenSnapshot returns a private copy of the database, opened for export.
func (s *Store) OpenSnapshot(ctx context.Context) (source.Store, error) {
	file, err := scratch.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = s.do(ctx, func(m *member) error {
		_, _, err := s.download(ctx, m, file)
		return err
	})
	if _, unwritable := errors.AsType[*fs.PathError](err); unwritable {
		return nil, scratch.Explain(err)
	} else if err != nil {
		return nil, err
	}
	return bolt.Open(ctx, file, source.Etcd, s.current.Load().endpoint, source.Options{Export: true})
}

// download starts the file afresh, because the bytes of two members' databases differ.
func (s *Store) download(ctx context.Context, m *member, file *os.File) (size int64, digest string, err error) {
	unwritable := func(err error) error { return fault.WithHint(err, "choose a folder with room for the whole database") }
	if err := file.Truncate(0); err != nil {
		return 0, "", unwritable(err)
	}
	out, hash := io.NewOffsetWriter(file, 0), sha256.New()
	var last []byte // the final message is the checksum of those before it
	err = receive(ctx, s, func(ctx context.Context) (receiver[*pb.SnapshotResponse], error) {
		return m.maintenance().Snapshot(ctx, &pb.SnapshotRequest{})
	}, func(response *pb.SnapshotResponse) error {
		hash.Write(last)
		last = response.Blob
		size += int64(len(last))
		if s.Downloaded != nil {
			s.Downloaded(size, size+int64(response.RemainingBytes))
		}
		if _, err := out.Write(last); err != nil {
			return unwritable(err)
		}
		return nil
	})
	switch {
	case is(err, rpctypes.ErrPermissionDenied):
		return 0, "", fault.Errorf("connect as a user with etcd's root role", "%s: permission denied to take a snapshot", m.endpoint)
	case err != nil:
		return 0, "", err
	case !bytes.Equal(last, hash.Sum(nil)):
		return 0, "", fault.Errorf("try again, or ask another member", "the snapshot from %s does not match its checksum", m.endpoint)
	}
	hash.Write(last)
	return size, hex.EncodeToString(hash.Sum(nil)), nil
}
