package file

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/microk8s"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// maxNameBytes bounds the names that are kept. A tar can give each file one of a megabyte.
const maxNameBytes = 1024

var errLongName = fault.Errorf(unpackYourself, "it has a file whose name is over %d bytes, which is the limit", maxNameBytes)

// walkTar visits each entry of a tar, within the limits on names and on bytes.
func walkTar(r io.Reader, visit func(header *tar.Header, content io.Reader) error) error {
	const headerSize = 512
	for files, left := tar.NewReader(r), int64(scratch.MaxBytes); ; {
		header, err := files.Next()
		switch {
		case errors.Is(err, io.EOF):
			// A compressor's checksum comes after the tar's end.
			_, err := io.Copy(io.Discard, io.LimitReader(r, maxTail))
			return err
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return unpackError("tar", err)
		case len(header.Name) > maxNameBytes:
			return errLongName
		case header.Size > left-headerSize:
			return scratch.ErrTooLarge
		}
		left -= max(0, header.Size) + headerSize
		// A name from an extended header points into all of that header.
		header.Name = strings.Clone(path.Clean(header.Name))
		if err := visit(header, unpacker{files, "tar"}); err != nil {
			return err
		}
	}
}

func (a *archive) readTar(ctx context.Context, r io.Reader) error {
	count := 0
	return walkTar(r, func(header *tar.Header, content io.Reader) error {
		isFile := header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeGNUSparse
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case count == maxEntries:
			return errTooManyFiles
		case isFile && microk8s.Takes(header.Name):
			return a.microK8s.Add(header.Name, content) // it has two files for each key, and a limit of its own
		}
		if count++; !isFile {
			return nil
		}
		return a.add(ctx, header.Name, content)
	})
}
