package file

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"

	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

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
