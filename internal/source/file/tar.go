package file

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/gardener"
	"github.com/etcdscope/etcdscope/internal/source/kine"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// openTar reads a tar to its end, since only then is it known which of its files belong together.
func (in input) openTar(ctx context.Context, r io.Reader) (source.Store, error) {
	if in.layers++; in.layers > maxLayers {
		return nil, errTooManyLayers
	}
	a := archive{format: "tar"}
	defer func() {
		for _, e := range a.entries {
			e.close()
		}
	}()
	err := a.readTar(ctx, r)
	return in.openUnpacked(ctx, err, func(in input) (source.Store, error) { return in.openArchive(ctx, a) })
}

func (e entry) close() {
	if e.unpacked != nil {
		_ = e.unpacked.Close()
	}
}

func (a *archive) readTar(ctx context.Context, r io.Reader) error {
	files, left := tar.NewReader(r), int64(scratch.MaxBytes)
	for count := 0; ctx.Err() == nil; count++ {
		header, err := files.Next()
		switch {
		case errors.Is(err, io.EOF):
			// A compressor's checksum comes after the tar's end.
			_, err := io.Copy(io.Discard, io.LimitReader(r, maxTail))
			return err
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return unpackError("tar", err)
		case count == maxEntries:
			return errTooManyFiles
		case header.Size > left:
			return scratch.ErrTooLarge
		}
		left -= max(0, header.Size)
		if header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeGNUSparse {
			if err := a.add(ctx, path.Clean(header.Name), unpacker{files, "tar"}); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// add copies a file that may be a part of a store. Backups also hold private keys, which need no copy.
func (a *archive) add(ctx context.Context, name string, r io.Reader) error {
	content := bufio.NewReaderSize(r, headSize)
	head, err := content.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// An archive that was added to holds a file twice, and the later one counts.
	if i := slices.IndexFunc(a.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		a.entries[i].close()
		a.entries = slices.Delete(a.entries, i, i+1)
	}
	_, isGardeners := gardener.Parse(name)
	if recognise(head) == otherFormat && !mayHaveLostItsHead(head) && !kine.RecogniseWAL(head) && databaseOf(name) == "" && !isGardeners {
		start := bytes.Clone(head[:min(len(head), 1<<10)]) // enough to say what it is
		a.entries = append(a.entries, entry{name: name, open: func() (io.Reader, error) { return bytes.NewReader(start), nil }})
		return nil
	}
	file, err := scratch.File()
	if err != nil {
		return err
	}
	size, err := scratch.Copy(ctx, file, content)
	a.entries = append(a.entries, entry{name, func() (io.Reader, error) { return io.NewSectionReader(file, 0, size), nil }, file})
	return err
}
