package file

import (
	"archive/zip"
	"compress/flate"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

func (in input) openZip(ctx context.Context, file *os.File) (source.Store, error) {
	if in.layers++; in.layers > maxLayers {
		return nil, errTooManyLayers
	}
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	contents, err := zip.NewReader(file, stat.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return in.openFirstZipped(ctx, io.NewSectionReader(file, 0, stat.Size()))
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

var errNoTable = fault.WithHint(brokenPacking{errors.New("it is a zip that is cut short or damaged: its table of contents cannot be read")}, copyAgain)

// localHeader comes before each file in a zip. archive/zip finds them only through the table at the end.
type localHeader struct {
	_                   [8]byte
	Method              uint16
	_                   [16]byte
	NameSize, ExtraSize uint16
}

// openFirstZipped opens the first file of a zip that has no table of contents. k3s zips a snapshot alone.
func (in input) openFirstZipped(ctx context.Context, r *io.SectionReader) (source.Store, error) {
	var header localHeader
	if binary.Read(r, binary.LittleEndian, &header) != nil || header.Method != zip.Deflate {
		return nil, errNoTable
	}
	if _, err := r.Seek(int64(header.NameSize)+int64(header.ExtraSize), io.SeekCurrent); err != nil {
		return nil, err
	}
	store, err := in.openStream(ctx, io.MultiReader(unpacker{flate.NewReader(r), "zip"}, failedReader{errNoTable}), nil)
	if err != nil && !isBrokenPacking(err) {
		err = errNoTable
	}
	return store, err
}

// unzip returns an entry's content, which needs no closing: the zip's file holds all there is.
func unzip(entry *zip.File) (io.Reader, error) {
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
