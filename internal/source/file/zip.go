package file

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

func (in input) openZip(ctx context.Context, file *os.File) (source.Store, error) {
	if in.layers++; in.layers > maxLayers {
		return nil, errTooDeep
	}
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, stat.Size())
	// No entry's name is ever used as a path.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fault.WithHint(errors.New("it is a zip that is cut short or damaged: its table of contents cannot be read"), "copy or download it again")
	}
	entry, err := in.findInZip(ctx, archive.File)
	if err != nil {
		return nil, err
	}
	if isMemberDatabase(entry.Name) {
		in.kind = source.DataDirectory
	}
	content, err := openEntry(entry)
	if err != nil {
		return nil, err
	}
	var wal io.Reader
	if i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return f.Name == entry.Name+"-wal" }); i >= 0 {
		if wal, err = openEntry(archive.File[i]); err != nil {
			return nil, err
		}
	}
	return in.openStream(ctx, content, wal)
}

// findInZip returns the one entry that holds a store.
func (in input) findInZip(ctx context.Context, entries []*zip.File) (*zip.File, error) {
	if len(entries) > maxEntries {
		return nil, errTooManyFiles
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(f *zip.File) bool { return !f.Mode().IsRegular() })
	// A member keeps other databases beside its own while it catches up.
	hasMember := slices.ContainsFunc(entries, func(f *zip.File) bool { return isMemberDatabase(f.Name) })

	var found *zip.File
	var names []string
	none := fault.WithHint(errors.New("it is a zip that holds no etcd snapshot and no kine database"), whatToGive)
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if hasMember && !isMemberDatabase(entry.Name) {
			continue
		}
		content, err := openEntry(entry)
		if err == nil {
			err = holdsStore(content, in.layers)
		}
		switch {
		case err == nil:
			found, names = entry, append(names, entry.Name)
		case len(entries) == 1 || !isPlainlyNoStore(err):
			none = fmt.Errorf("%q in this zip: %w", entry.Name, err)
		}
	}
	switch len(names) {
	case 0:
		return nil, none
	case 1:
		return found, nil
	}
	return nil, several(names, "unzip the one that you mean, and give that")
}

// openEntry returns an entry's content, which needs no closing: the zip's file holds all there is.
func openEntry(entry *zip.File) (io.Reader, error) {
	const encrypted = 0x1
	if entry.Flags&encrypted != 0 {
		return nil, fault.WithHint(errors.New("it is protected by a password"), unpackYourself)
	}
	if entry.UncompressedSize64 > scratch.MaxBytes {
		return nil, scratch.ErrTooLarge
	}
	content, err := entry.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, fault.WithHint(errors.New("it is packed by another method than deflate"), unpackYourself)
	}
	if err != nil {
		return nil, unpackError("zip", err)
	}
	return unpacker{content, "zip"}, nil
}
