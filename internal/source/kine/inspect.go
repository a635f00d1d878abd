package kine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// fileHeader is the start of https://sqlite.org/fileformat.html#the_database_header.
type fileHeader struct {
	_            [16]byte
	PageSize     uint16 // 1 stands for 65536
	WriteVersion uint8  // 2 if the database uses a write-ahead log
	_            [9]byte
	Pages        uint32
	_            [68]byte
}

// checkFiles finds damage that SQLite would not report. It runs before SQLite opens
// them, because closing any descriptor of a file drops all of the process's locks on it.
func checkFiles(ctx context.Context, path string) (info source.Info, err error) {
	db, err := os.Open(path)
	if err != nil {
		return info, err
	}
	defer db.Close()
	var header fileHeader
	short := binary.Read(io.NewSectionReader(db, 0, math.MaxInt64), binary.BigEndian, &header)
	pageSize, pages := int64(header.PageSize), int64(header.Pages)
	if pageSize <= 1 {
		pageSize = 1 << 16
	}
	usesWAL, hasFrames := header.WriteVersion == 2, false

	switch wal, err := os.Open(path + "-wal"); {
	case err == nil:
		defer wal.Close()
		_, ended := wal.ReadAt(make([]byte, 1), walHeaderSize)
		hasFrames = ended == nil
		info.Damage, info.Caveats = checkWAL(wal)
	case !errors.Is(err, fs.ErrNotExist):
		return info, err
	case usesWAL:
		info.Caveats = []string{"no write-ahead log (WAL) came with the database: if it was copied while in use, the last writes are missing"}
	}

	var size int64
	if info.SHA256, size, err = digest(ctx, db); err != nil {
		return info, err
	}
	// During a checkpoint the header counts whole pages that only the log holds so far.
	if short != nil || size < pages*pageSize && (!hasFrames || size%pageSize != 0) {
		return info, fault.Errorf("copy it again, together with its -wal file, or read an older copy. --salvage cannot read it: see what `sqlite3 COPY .recover` saves",
			"it is an SQLite database that is cut short after %d bytes, so no revision can be read", size)
	}
	return info, nil
}

func digest(ctx context.Context, r io.Reader) (sum string, size int64, err error) {
	hash := sha256.New()
	for ctx.Err() == nil {
		n, err := io.CopyN(hash, r, 16<<20)
		if size += n; errors.Is(err, io.EOF) {
			return hex.EncodeToString(hash.Sum(nil)), size, nil
		} else if err != nil {
			return "", 0, err
		}
	}
	return "", 0, ctx.Err()
}
