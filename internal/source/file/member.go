package file

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
	"github.com/etcdscope/etcdscope/internal/source/replay"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// ErrBaseNeedsLog refuses Options.Base for a source that has no log to lay over it.
var ErrBaseNeedsLog = fault.WithHint(errors.New("--base needs a write-ahead log, and this source has none"),
	"give a member's whole data directory as --file: the folder that holds member/wal. To read the base alone, give that as --file")

// openFolder opens the store in a folder, with its log if it is a data directory.
func (in input) openFolder(ctx context.Context, folder string) (source.Store, error) {
	if backup, err := gardenerBackupIn(folder); err != nil {
		return nil, err
	} else if backup != nil {
		return in.openGardener(ctx, backup, openerIn(folder))
	}
	path, err := findIn(folder)
	// etcd's --wal-dir, or all that was saved of a member.
	if errors.Is(err, errNoDatabase) && hasMatch(folder, segmentPattern) && !in.isBase {
		return in.openMember(ctx,
			func(input) (source.Store, error) { return nil, fs.ErrNotExist },
			func() (*wal.Log, error) { return wal.OpenFolder(ctx, folder) })
	}
	if err != nil {
		return nil, err
	}
	logFolder := logBeside(path)
	if logFolder == "" || in.isBase {
		return in.openFile(ctx, path)
	}
	return in.openMember(ctx,
		func(in input) (source.Store, error) { return in.openFile(ctx, path) },
		func() (*wal.Log, error) { return wal.OpenFolder(ctx, logFolder) })
}

// logBeside returns the folder of the log that belongs to a member's database, or "".
func logBeside(database string) string {
	// snap or the database may be a link to another disk, so the path as given comes first.
	if path := filepath.ToSlash(database); isMemberDatabase(path) {
		return path[:len(path)-len("snap/db")] + "wal"
	}
	if snap := resolve(filepath.Dir(database)); isMemberDatabase(snap + "/" + filepath.Base(database)) {
		return filepath.Join(filepath.Dir(snap), "wal")
	}
	return ""
}

// openMember joins a member's database, its log and the base. Either of the first two may fail.
func (in input) openMember(ctx context.Context, openDatabase func(input) (source.Store, error), openLog func() (*wal.Log, error)) (source.Store, error) {
	member := replay.Member{Location: in.location, BaseName: in.options.Base, Salvage: in.options.Salvage}
	part := in
	part.kind, part.options.Export, part.options.Base = source.DataDirectory, true, ""
	// The database comes first: a log that is read later reaches it, even if etcd was running.
	member.Database, member.DatabaseErr = openDatabase(part)
	member.Locked = errors.Is(member.DatabaseErr, bolt.ErrLocked)
	var err error
	if member.Log, err = openLog(); errors.Is(err, wal.ErrNoLog) {
		if in.options.Base == "" {
			return member.Database, member.DatabaseErr
		}
		err = ErrBaseNeedsLog
	}
	// Lacking the right to read a file is no damage to work around.
	if err == nil && errors.Is(member.DatabaseErr, fs.ErrPermission) {
		err = member.DatabaseErr
	}
	if err == nil && in.options.Base != "" {
		base := newInput(in.options.Base, source.Options{Export: true, Decrypt: in.options.Decrypt})
		base.isBase = true
		if in.base != nil {
			member.Base, err = base.openStream(ctx, in.base, nil)
		} else {
			member.Base, err = base.openPath(ctx, base.location)
		}
		if strings.Contains(fault.Hint(err), "--salvage") { // which is not applied to a base
			err = fault.WithHint(err, "a base must be whole, so give another snapshot; to see what is left in this one, give it as --file with --salvage")
		}
		err = explain(ctx, "the base "+base.location, err)
	}
	if err != nil {
		_ = member.Close()
		return nil, err
	}
	return replay.Open(ctx, member)
}

// checkBase ends an opening: it explains an error, and refuses a base that went unused.
func checkBase(ctx context.Context, name string, options source.Options, store source.Store, err error) (source.Store, error) {
	if err == nil && options.Base != "" && !replay.Is(store) {
		_ = store.Close()
		store, err = nil, ErrBaseNeedsLog
	}
	return store, explain(ctx, name, err)
}
