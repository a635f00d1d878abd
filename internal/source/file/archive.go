package file

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/gardener"
	"github.com/etcdscope/etcdscope/internal/source/microk8s"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// archive is the regular files of a zip or a tar. No entry's name is ever used as a path.
type archive struct {
	format  string
	entries []entry
	// microK8s has the files of such a backup, which are not among the entries.
	microK8s microk8s.Backup
}

type entry struct {
	name string
	open func() (io.Reader, error) // from the start, each time
	// unpacked is the content, if it is in a temporary file already.
	unpacked *os.File
}

func (a archive) find(name string) (entry, bool) {
	for _, e := range a.entries {
		if e.name == name {
			return e, true
		}
	}
	return entry{}, false
}

func (a archive) open(name string) (io.ReadCloser, error) {
	e, _ := a.find(name)
	content, err := e.open()
	return io.NopCloser(content), err
}

// openArchive opens the data directory, the Gardener backup or the one store in an archive.
func (in input) openArchive(ctx context.Context, a archive) (source.Store, error) {
	var names, databases []string
	for _, e := range a.entries {
		names = append(names, e.name)
		if database := databaseOf(e.name); database != "" && !slices.Contains(databases, database) {
			databases = append(databases, database)
		}
	}
	// A member keeps other databases beside its own while it catches up, and k3s keeps its snapshots there.
	switch len(databases) {
	case 0:
	case 1:
		return in.openArchivedMember(ctx, a, databases[0])
	default:
		return nil, refuseSeveral(databases, unpackOne)
	}
	if backup, err := gardener.Choose(names); err != nil {
		return nil, err
	} else if backup != nil {
		return in.openGardener(ctx, backup, a.open)
	}
	if a.microK8s.Found() {
		return a.microK8s.Open(ctx, in.location, in.options)
	}
	store, err := in.findStore(ctx, a)
	if err != nil {
		return nil, err
	}
	return in.openEntry(ctx, a, store)
}

const unpackOne = "unpack the one that you mean, and give that"

// databaseOf returns the name of the member's database that an entry is, or is in the log of, or "".
func databaseOf(name string) string {
	if isMemberDatabase(name) {
		return name
	}
	folder, base := path.Split(name)
	if member, ok := strings.CutSuffix(folder, "wal/"); ok && wal.IsSegment(base) && isMemberDatabase(member+"snap/db") {
		return member + "snap/db"
	}
	return ""
}

func (in input) openArchivedMember(ctx context.Context, a archive, database string) (source.Store, error) {
	openDatabase := func(in input) (source.Store, error) {
		e, ok := a.find(database)
		if !ok {
			return nil, fmt.Errorf("%q in this %s: %w", database, a.format, fs.ErrNotExist)
		}
		in.kind = source.DataDirectory
		return in.openEntry(ctx, a, e)
	}
	if in.isBase {
		return openDatabase(in)
	}
	return in.openMember(ctx, openDatabase, func() (*wal.Log, error) { return a.openLog(ctx, database) })
}

func (a archive) openLog(ctx context.Context, database string) (*wal.Log, error) {
	var segments []wal.File
	var total int64
	for _, e := range a.entries {
		if e.name == database || databaseOf(e.name) != database {
			continue
		}
		if e.unpacked == nil {
			content, err := e.open()
			if err != nil {
				return nil, err
			}
			if e.unpacked, err = scratch.File(); err != nil {
				return nil, err
			}
			defer e.unpacked.Close()
			size, err := scratch.Copy(ctx, e.unpacked, content)
			if err != nil {
				return nil, err
			}
			if total += size; total > scratch.MaxBytes {
				return nil, scratch.ErrTooLarge
			}
		}
		segments = append(segments, wal.File{Name: path.Base(e.name), File: e.unpacked})
	}
	return wal.Open(ctx, segments)
}

func (in input) openEntry(ctx context.Context, a archive, e entry) (source.Store, error) {
	if e.unpacked != nil {
		if head, err := headOf(e.unpacked); err == nil && recognise(head) == boltFormat {
			return in.openBolt(ctx, e.unpacked)
		}
	}
	content, err := e.open()
	if err != nil {
		return nil, err
	}
	var kineLog io.Reader
	if log, ok := a.find(e.name + "-wal"); ok {
		if kineLog, err = log.open(); err != nil {
			return nil, err
		}
	}
	return in.openStream(ctx, content, kineLog)
}

func noStoreIn(format string) error {
	return holdsNone{fault.Errorf(whatToGive, "it is a %s that holds no etcd snapshot and no kine database", format)}
}

// findStore returns the one entry that holds a store.
func (in input) findStore(ctx context.Context, a archive) (found entry, _ error) {
	var names []string
	none := noStoreIn(a.format)
	if len(a.entries) == 0 {
		none = fault.Errorf("make the backup again. If `microk8s dbctl backup` wrote it, add --debug there to see why it saved no key",
			"it is an empty %s: it holds no etcd snapshot and no key", a.format)
	}
	for _, e := range a.entries {
		if err := ctx.Err(); err != nil {
			return found, err
		}
		content, err := e.open()
		if err == nil {
			err = checkIsStore(content, in.layers)
		}
		switch {
		case err == nil:
			found, names = e, append(names, e.name)
		case len(a.entries) == 1 && in.options.Salvage:
			return e, nil
		case len(a.entries) == 1 || !isKnownToBeNoStore(err):
			none = fmt.Errorf("%q in this %s: %w", e.name, a.format, err)
		}
	}
	switch len(names) {
	case 0:
		return found, none
	case 1:
		return found, nil
	}
	return found, refuseSeveral(names, unpackOne)
}
