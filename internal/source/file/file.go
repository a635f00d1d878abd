// Package file opens a snapshot, a data directory, a Gardener backup or a kine database, plain
// or packed. It tells them apart by content.
package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
	"github.com/etcdscope/etcdscope/internal/source/kine"
	"github.com/etcdscope/etcdscope/internal/source/salvage"
)

const whatToGive = "give an etcd snapshot, an etcd data directory, a kine database or Kubernetes objects; a file may be packed with gzip, zstd, zip or tar"

// input is the thing being opened.
type input struct {
	location string
	kind     source.Type // what a bbolt database in it counts as
	options  source.Options
	layers   int          // of packing, opened so far
	isBase   bool         // a data directory's log is then left unread
	base     io.Reader    // if set, it holds what Options.Base names
	notes    *source.Info // damage and caveats that the packing shows
}

func newInput(location string, options source.Options) input {
	return input{location: location, kind: source.Snapshot, options: options, notes: &source.Info{}}
}

// finish ends an opening. It explains an error, or adds the notes and what was salvaged to the store.
func (in input) finish(ctx context.Context, store source.Store, err error) (source.Store, error) {
	if store, err = checkBase(ctx, in.location, in.options, store, err); err != nil {
		return nil, err
	}
	if len(in.notes.Damage)+len(in.notes.Caveats) > 0 {
		store = source.Amend(store, func(info *source.Info) {
			info.Damage, info.Caveats = slices.Concat(in.notes.Damage, info.Damage), slices.Concat(info.Caveats, in.notes.Caveats)
		})
	}
	if in.options.Salvage {
		store, err = salvage.Open(ctx, store)
	}
	return store, explain(ctx, in.location, err)
}

// Open opens a file, a folder or a named pipe. ctx bounds only the opening.
func Open(ctx context.Context, path string) (source.Store, error) {
	return OpenWith(ctx, path, source.Options{})
}

// OpenWith is Open with options.
func OpenWith(ctx context.Context, path string, options source.Options) (source.Store, error) {
	in := newInput(path, options)
	store, err := in.openPath(ctx, path)
	if err != nil {
		store, err = in.orObjects(ctx, path, err)
	}
	return in.finish(ctx, store, err)
}

// Read opens what r holds, through a private copy. name stands for it in reports and errors.
func Read(ctx context.Context, name string, r io.Reader) (source.Store, error) {
	return ReadWith(ctx, name, r, source.Options{})
}

// ReadWith is Read with options.
func ReadWith(ctx context.Context, name string, r io.Reader, options source.Options) (source.Store, error) {
	return ReadOver(ctx, name, r, nil, options)
}

// ReadOver is ReadWith for a base that comes as a stream too. Options.Base is then only its name.
func ReadOver(ctx context.Context, name string, r, base io.Reader, options source.Options) (source.Store, error) {
	in := newInput(name, options)
	in.base = base
	store, err := in.openPipe(ctx, func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
	return in.finish(ctx, store, err)
}

func (in input) openPath(ctx context.Context, path string) (source.Store, error) {
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case stat.IsDir():
		return in.openFolder(ctx, path)
	case stat.Mode()&fs.ModeSocket != 0:
		return nil, fault.WithHint(errors.New("it is a socket, not a file"), "read a running kine or etcd with --endpoints unix://PATH")
	case !stat.Mode().IsRegular():
		return in.openPipe(ctx, func(w io.Writer) error {
			pipe, err := os.Open(path)
			if err != nil {
				return err
			}
			defer pipe.Close()
			_, err = io.Copy(w, pipe)
			return err
		})
	}
	return in.openFile(ctx, path)
}

func (in input) openFile(ctx context.Context, path string) (source.Store, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head, err := headOf(file)
	if err != nil {
		return nil, err
	}
	in.noteDeltasBeside(path)
	if isMemberDatabase(resolve(path)) {
		in.kind = source.DataDirectory
	}
	switch in.formatOf(head) {
	case boltFormat:
		return in.openBolt(ctx, file)
	case sqliteFormat:
		return kine.Open(ctx, path, in.location, in.options)
	case zipFormat:
		return in.openZip(ctx, file)
	case otherFormat:
		if isDqlite(filepath.Dir(path)) {
			return nil, errDqlite
		}
	}
	store, err := in.openStream(ctx, file, nil)
	return store, nameDump(err, path, recognise(head))
}

func headOf(file *os.File) ([]byte, error) {
	head := make([]byte, headSize)
	n, err := file.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return head[:n], nil
}

func (in input) openBolt(ctx context.Context, file *os.File) (source.Store, error) {
	return bolt.Open(ctx, file, in.kind, in.location, in.options)
}

// openPipe opens what fill writes. fill runs in its own goroutine, so that a signal ends the
// command even if the pipe never sends anything.
func (in input) openPipe(ctx context.Context, fill func(io.Writer) error) (source.Store, error) {
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
	go func() { w.CloseWithError(fill(w)) }()
	return in.openStream(ctx, r, nil)
}

// explain puts the input's name before an error, and a hint after one that has none.
func explain(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	hint := fault.Hint(err)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && hint == "" {
		name, err = failed.Path, failed.Err
	}
	switch {
	case hint != "":
	case errors.Is(err, fs.ErrPermission):
		hint = "run etcdscope with sudo, or read a copy that you own"
	case errors.Is(err, fs.ErrNotExist):
		hint = "check the path; " + whatToGive
	default:
		hint = "check the path and its disk, or read another copy"
	}
	return fault.Errorf(hint, "%s: %w", name, err)
}
