package bag

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// ErrNotArchive means that the input is no tar.gz at all.
var ErrNotArchive = errors.New("it is not a tar.gz")

// Refusal is a reason to read no further: the archive is broken, or two programs could unpack it differently.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// framingBytes is room for each entry's headers and padding, beside MaxBytes of content.
const framingBytes = MaxEntries * 4096

func checkLimits(path string, size, total int64, entries int, held bool) error {
	switch {
	case held && size > MaxHeldBytes:
		return refuse("%s is over %d MiB, which is the limit", path, MaxHeldBytes>>20)
	case size > MaxFileBytes:
		return refuse("%s is over %d GiB, which is the limit", path, MaxFileBytes>>30)
	case total > MaxBytes:
		return refuse("the files come to over %d GiB, which is the limit", MaxBytes>>30)
	case entries > MaxEntries:
		return refuse("there are over %d entries, which is the limit", MaxEntries)
	}
	return nil
}

// walk visits each regular file of a tar.gz, by its path inside the one folder.
// held says which files visit will read into memory. visit may return fs.SkipAll.
func walk(ctx context.Context, r io.Reader, held func(path string) bool, visit func(path string, content io.Reader) error) error {
	unpacked, err := gzip.NewReader(bufio.NewReaderSize(r, bufferSize))
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	} else if err != nil {
		return ErrNotArchive
	}
	stream := damageReader{interruptible{ctx, io.LimitReader(unpacked, MaxBytes+framingBytes)}}
	archive, entries, total := tar.NewReader(stream), layout{seen: map[string]bool{}}, int64(0)
	for count := 1; ; count++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return checkPadding(stream)
		case errors.Is(err, tar.ErrHeader) && count == 1:
			return ErrNotArchive
		case err != nil:
			return damage(err)
		}
		path, err := entries.admit(header)
		if err != nil {
			return err
		}
		total += min(header.Size, MaxBytes)
		if err := checkLimits(path, header.Size, total, count, held(path)); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeReg {
			if err := visit(path, damageReader{archive}); err != nil {
				return err
			}
		}
	}
}

// layout holds entries to one folder of plain files, each named once.
type layout struct {
	folder string
	seen   map[string]bool
}

// admit returns an entry's path inside the folder.
func (l *layout) admit(header *tar.Header) (string, error) {
	if len(header.Name) > MaxNameBytes {
		return "", refuse("a name is over %d bytes, which is the limit", MaxNameBytes)
	}
	if err := checkType(header); err != nil || header.Typeflag == tar.TypeXGlobalHeader {
		return "", err
	}
	name, isFolder := strings.TrimPrefix(header.Name, "./"), header.Typeflag == tar.TypeDir
	if isFolder {
		if name == "" || name == "." {
			return "", nil
		}
		name = strings.TrimSuffix(name, "/")
	}
	folder, path, _ := strings.Cut(name, "/")
	switch {
	case !fs.ValidPath(name) || strings.Contains(name, `\`):
		return "", refuse("%q is no plain path inside the folder", header.Name)
	case path == "" && !isFolder, l.folder != "" && l.folder != folder:
		return "", refuse("%q is outside the bag, which must be the archive's one folder", header.Name)
	case l.seen[path]:
		return "", refuse("%q appears twice", header.Name)
	}
	l.folder, l.seen[path] = folder, true
	return path, nil
}

func checkType(header *tar.Header) error {
	for record := range header.PAXRecords {
		// tar applies a global record to every later entry, and Go's reader does not.
		if strings.HasPrefix(record, "GNU.sparse.") || header.Typeflag == tar.TypeXGlobalHeader && record != "comment" {
			return refuse("%q has a sparse or global header", header.Name)
		}
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeXGlobalHeader:
		return nil
	case tar.TypeLink, tar.TypeSymlink:
		return refuse("%q is a link", header.Name)
	case tar.TypeDir:
		if header.Size == 0 {
			return nil
		}
	}
	return refuse("%q is neither a plain file nor a plain folder", header.Name)
}

// checkPadding reads what follows the tar's end, which also has gzip verify its checksum.
func checkPadding(rest io.Reader) error {
	padding, err := io.ReadAll(io.LimitReader(rest, MaxHeldBytes))
	if err == nil && (len(padding) == MaxHeldBytes || len(bytes.Trim(padding, "\x00")) > 0) {
		return refuse("there is data after the end of the tar")
	}
	return err
}

// damage tells the archive's faults from those of the disk and from an interrupt.
func damage(err error) error {
	_, refused := errors.AsType[*Refusal](err)
	_, unreadable := errors.AsType[*fs.PathError](err)
	if err == nil || refused || unreadable || errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		return err
	}
	return refuse("it is cut short, damaged or has data appended (%v)", err)
}

type damageReader struct{ io.Reader }

func (r damageReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	return n, damage(err)
}
