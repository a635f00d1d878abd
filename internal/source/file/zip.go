package file

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"os"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// An entry's flags.
const (
	zipEncrypted   = 0x1
	zipSizeFollows = 0x8
)

func (in input) openZip(ctx context.Context, file *os.File) (source.Store, error) {
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	contents, err := zip.NewReader(file, stat.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return in.openInOrder(ctx, "zip", func(a *archive) error { return a.readCutZip(ctx, io.NewSectionReader(file, 0, stat.Size())) })
	}
	if in.layers++; in.layers > maxLayers {
		return nil, errTooManyLayers
	}
	if len(contents.File) > maxEntries {
		return nil, errTooManyFiles
	}
	a := archive{format: "zip"}
	for _, f := range contents.File {
		if f.Mode().IsRegular() {
			a.entries = append(a.entries, entry{name: f.Name, open: func() (io.Reader, error) { return unzip(f) }})
		}
	}
	return in.openArchive(ctx, a)
}

// unzip returns an entry's content, which needs no closing: the zip's file holds all there is.
func unzip(entry *zip.File) (io.Reader, error) {
	if entry.Flags&zipEncrypted != 0 {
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
