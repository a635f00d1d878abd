// Package kine reads the SQLite database of kine, which is k3s's default store.
//
// The table is read once, in one transaction, into a private file. A running k3s is therefore kept
// from checkpointing only for that long, however long the store stays open.
package kine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// SQLite's ways to open a database. Any other creates or alters files beside it.
const (
	ignoringWAL = "immutable=1"            // takes no lock
	sharingWAL  = "mode=ro&readonly_shm=1" // needs both -wal and -shm
	privately   = "mode=ro"
)

// Recognise tells whether a file that starts with head is an SQLite database.
func Recognise(head []byte) bool { return bytes.HasPrefix(head, []byte("SQLite format 3\x00")) }

// Open reads the database at path, with the write-ahead log beside it. Errors speak of it as "it",
// for the caller to put a name in front.
func Open(ctx context.Context, path, location string, options source.Options) (source.Store, error) {
	// The log lies beside a link's target.
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	before, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	wal, err := os.Stat(path + "-wal")
	hasWAL := err == nil && wal.Mode().IsRegular()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if shm, err := os.Stat(path + "-shm"); err == nil && shm.Mode().IsRegular() && hasWAL {
		return load(ctx, path, sharingWAL, location, options, func() {})
	}

	var store source.Store
	if hasWAL && wal.Size() > 0 {
		store, err = openCopy(ctx, path, location, options)
	} else {
		store, err = load(ctx, path, ignoringWAL, location, options, func() {})
	}
	// Without the -shm file no lock was taken, so kine may have started during the read.
	if after, gone := os.Stat(path); gone != nil || !after.ModTime().Equal(before.ModTime()) {
		if err == nil {
			_ = store.Close()
		}
		return nil, fault.WithHint(errors.New("it was written to while it was being read"), "run the command again")
	}
	return store, err
}

func openCopy(ctx context.Context, path, location string, options source.Options) (source.Store, error) {
	db, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	wal, err := os.Open(path + "-wal")
	if err != nil {
		return nil, err
	}
	defer wal.Close()
	return Read(ctx, db, wal, location, options)
}

// Read is Open for a database that comes as a stream. wal is nil if there is none.
func Read(ctx context.Context, db, wal io.Reader, location string, options source.Options) (source.Store, error) {
	// SQLite finds its files by name, so these keep theirs until it holds them open.
	folder, err := os.MkdirTemp("", "etcdscope-")
	if err != nil {
		return nil, scratch.Explain(err)
	}
	remove := func() { _ = os.RemoveAll(folder) }
	defer remove()

	path := filepath.Join(folder, "state.db")
	if err := save(ctx, path, db); err != nil {
		return nil, err
	}
	if wal != nil {
		if err := save(ctx, path+"-wal", wal); err != nil {
			return nil, err
		}
	}
	return load(ctx, path, privately, location, options, remove)
}

func save(ctx context.Context, path string, r io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return scratch.Explain(err)
	}
	defer file.Close()
	_, err = scratch.Copy(ctx, file, r)
	return err
}
