package file

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/flate"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

var errNoTable = fault.WithHint(brokenPacking{errors.New("it is a zip that is cut short or damaged: its table of contents cannot be read")}, copyAgain)

// localHeader comes before each file in a zip. archive/zip finds them only through the table at the end.
type localHeader struct {
	_                   [6]byte
	Flags, Method       uint16
	_                   [8]byte
	PackedSize          uint32
	_                   [4]byte
	NameSize, ExtraSize uint16
}

// readCutZip reads the files of a zip that has lost its table. It always ends in an error, which says why it stopped.
func (a *archive) readCutZip(ctx context.Context, r io.Reader) error {
	// From a buffered reader, flate takes no byte past the end of its data.
	packed, left := bufio.NewReader(r), int64(scratch.MaxBytes)
	for range maxEntries + 1 {
		name, content, err := nextZipped(packed)
		if err != nil {
			return err
		}
		limited := &io.LimitedReader{R: content, N: left + 1}
		if !strings.HasSuffix(name, "/") {
			if err := a.add(ctx, name, limited); err != nil {
				return err
			}
		}
		if err := skipRest(ctx, limited); err != nil {
			return err
		}
		if left = limited.N - 1; left < 0 {
			return scratch.ErrTooLarge
		}
	}
	return errTooManyFiles
}

func nextZipped(packed *bufio.Reader) (name string, content io.Reader, _ error) {
	var header localHeader
	if _, err := packed.Discard(nextHeader(packed)); err != nil || binary.Read(packed, binary.LittleEndian, &header) != nil {
		return "", nil, errNoTable
	}
	if header.NameSize > maxNameBytes {
		return "", nil, errNoTable
	}
	nameAndExtra := make([]byte, int(header.NameSize)+int(header.ExtraSize))
	if _, err := io.ReadFull(packed, nameAndExtra); err != nil {
		return "", nil, errNoTable
	}
	name, size := string(nameAndExtra[:header.NameSize]), uint64(header.PackedSize)
	if size == math.MaxUint32 {
		size = zip64Size(nameAndExtra[header.NameSize:])
	}
	switch {
	case header.Flags&zipEncrypted != 0:
	case header.Method == zip.Deflate:
		return name, unpacker{flate.NewReader(packed), "zip"}, nil
	// A size of 0 can also mean that the size follows the content.
	case header.Method == zip.Store && (size > 0 || header.Flags&zipSizeFollows == 0 || nextHeader(packed) >= 0):
		return name, io.LimitReader(packed, int64(min(size, math.MaxInt64))), nil
	}
	return "", nil, fault.WithHint(brokenPacking{fmt.Errorf(
		"it is a zip that is cut short or damaged, and reading stops at %q, which has a password, no size or another method than deflate", name)}, copyAgain)
}

// nextHeader returns how far ahead a header starts, or -1. A file's checksum and sizes may come first.
func nextHeader(packed *bufio.Reader) int {
	const signature, maxDescriptor = "PK\x03\x04", 24
	ahead, _ := packed.Peek(maxDescriptor + len(signature))
	return bytes.Index(ahead, []byte(signature))
}

// zip64Size finds a file's size among its header's extra fields.
func zip64Size(extra []byte) uint64 {
	const zip64Field = 1
	for len(extra) >= 12 {
		if binary.LittleEndian.Uint16(extra) == zip64Field {
			return binary.LittleEndian.Uint64(extra[4:])
		}
		extra = extra[min(len(extra), 4+int(binary.LittleEndian.Uint16(extra[2:]))):]
	}
	return 0
}

func skipRest(ctx context.Context, r io.Reader) error {
	for ctx.Err() == nil {
		if _, err := io.CopyN(io.Discard, r, 16<<20); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
