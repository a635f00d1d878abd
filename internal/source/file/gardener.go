package file

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/gardener"
)

// gardenerBackupIn returns the backup that a folder holds, or nil.
func gardenerBackupIn(folder string) (*gardener.Backup, error) {
	var names []string
	for _, pattern := range gardener.Patterns {
		matches, _ := fs.Glob(os.DirFS(folder), pattern) // It fails only on a bad pattern.
		names = append(names, matches...)
	}
	if len(names) > maxEntries {
		return nil, errTooManyFiles
	}
	// The parts of an upload lie in a folder with the file's name.
	return gardener.Choose(slices.DeleteFunc(names, func(name string) bool {
		stat, err := os.Stat(filepath.Join(folder, name))
		return err == nil && !stat.Mode().IsRegular()
	}))
}

func (in input) openGardener(ctx context.Context, backup *gardener.Backup, open gardener.Opener) (source.Store, error) {
	in.options.Export = true
	if len(backup.Misnamed) > 0 {
		in.notes.Caveats = append(in.notes.Caveats, fmt.Sprintf("files that lack Gardener's exact name (%d) were not applied, such as %q", len(backup.Misnamed), backup.Misnamed[0]))
	}
	full, err := in.openGardenerFull(ctx, backup.Full, open)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", backup.Full.Name, err)
	}
	// A base must be one file, and the log goes on from there.
	if len(backup.Deltas) == 0 || in.isBase {
		return full, nil
	}
	return backup.Apply(ctx, full, open)
}

func (in input) openGardenerFull(ctx context.Context, full gardener.File, open gardener.Opener) (source.Store, error) {
	packed, err := open(full.Name)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	plain, err := full.Unpack(packed)
	if err != nil {
		return nil, unpackError("compressed", err)
	}
	return in.openStream(ctx, unpacker{plain, "compressed"}, nil)
}

// noteDeltasBeside says so if a full snapshot was given alone, and has deltas after it.
func (in input) noteDeltasBeside(path string) {
	if _, ok := gardener.Parse(filepath.Base(path)); !ok {
		return
	}
	if backup, _ := gardenerBackupIn(filepath.Dir(path)); backup != nil && backup.Full.Name == filepath.Base(path) && len(backup.Deltas) > 0 {
		in.notes.Caveats = append(in.notes.Caveats,
			fmt.Sprintf("Gardener's deltas beside it (%d) were not applied: give their folder to read the newest state", len(backup.Deltas)))
	}
}

func openerIn(folder string) gardener.Opener {
	return func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(folder, name)) }
}
