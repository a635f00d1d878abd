package file

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"math"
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

// The table of a zip's files is read whole, and takes five times its size.
const maxStoreTable, maxObjectsTable = 16 << 20, 64 << 20

var errLongTable = fault.Errorf(unpackYourself, "its table of files is over %d MiB, which is the limit", maxObjectsTable>>20)

// tableReader fails once left is used up.
type tableReader struct {
	file *os.File
	left int64
}

func (t *tableReader) ReadAt(into []byte, at int64) (int, error) {
	if t.left -= int64(len(into)); t.left < 0 {
		return 0, errLongTable
	}
	return t.file.ReadAt(into, at)
}

func readZipTable(file *os.File, maxBytes int64) (*zip.Reader, error) {
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	table := &tableReader{file, maxBytes}
	contents, err := zip.NewReader(table, stat.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	table.left = math.MaxInt64 // the files are read through it too
	return contents, nil
}

func (in input) openZip(ctx context.Context, file *os.File) (source.Store, error) {
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	contents, err := readZipTable(file, maxStoreTable)
	if errors.Is(err, errLongTable) {
		return nil, errTooManyFiles
	} else if err != nil {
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
