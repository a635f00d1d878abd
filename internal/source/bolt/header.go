package bolt

import (
	"errors"
	"hash/fnv"
	"os"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"github.com/etcdscope/etcdscope/internal/fault"
)

const (
	magic    = 0xED0CDAED
	metaSize = 64 // after the page header; the last 8 bytes are the checksum of the others

	minPageSize = 1 << 10
	maxPageSize = 1 << 16

	// HeadSize is how much of a file Recognise looks at.
	HeadSize = maxPageSize + pageHeaderSize + metaSize

	// Long enough for another tool's brief lock to pass.
	lockPatience = 500 * time.Millisecond

	copyAgain  = "copy or download it again, and check that the disk was not full"
	useAnother = "use another snapshot, or the data directory of another member"
)

// ErrLocked refuses the database of a running member.
var ErrLocked = fault.WithHint(errors.New("it is locked by a running etcd"),
	"read it live with --endpoints, or run etcdscope on this node with no source flag")

// Recognise tells whether a file that starts with head is a bbolt database. Either of the two meta
// pages will do.
func Recognise(head []byte) bool {
	for at := 0; at+pageHeaderSize+4 <= len(head); at = max(2*at, minPageSize) {
		if native.Uint32(head[at+pageHeaderSize:]) == magic && (at == 0 || native.Uint64(head[at:]) == 1) {
			return true
		}
	}
	return false
}

// DeclaredSize returns the size of the pages of a database that starts with head, or 0 if its
// first meta page is not sound.
func DeclaredSize(head []byte) int64 {
	if len(head) < pageHeaderSize+metaSize || !soundMeta([metaSize]byte(head[pageHeaderSize:])) {
		return 0
	}
	const pageSizeAt, pagesAt = pageHeaderSize + 8, pageHeaderSize + 40
	return int64(min(native.Uint32(head[pageSizeAt:]), maxPageSize)) * int64(min(native.Uint64(head[pagesAt:]), 1<<40))
}

// header is what the newest sound meta page says.
type header struct {
	pageSize int
	size     int64
	root     uint64
}

// readHeader has bbolt take the lock and choose the meta page. It lets go at once, since a lock
// that is held keeps etcd from starting.
func readHeader(file *os.File, data []byte) (h header, err error) {
	fileSize := int64(len(data))
	defer unix.Flock(int(file.Fd()), unix.LOCK_UN) //nolint:errcheck // It fails only where there is no lock.
	db, err := bbolt.Open(file.Name(), 0, &bbolt.Options{
		ReadOnly: true, Timeout: lockPatience, NoStatistics: true,
		// A temporary copy has no name to open, and bbolt closes what it is given.
		OpenFile: func(name string, _ int, _ os.FileMode) (*os.File, error) {
			fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
			return os.NewFile(uintptr(fd), name), err
		},
	})
	var errno unix.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return h, ErrLocked
	case errors.As(err, &errno):
		return h, fault.WithHint(err, "copy the file to a local disk, and read the copy")
	case err != nil && fileSize < max(DeclaredSize(data), 2*minPageSize):
		return h, fault.Errorf(copyAgain, "it is cut short: it ends after %d bytes, within its header", fileSize)
	case err != nil:
		return h, fault.Errorf(useAnother, "both of its header pages are damaged: %w", err)
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		h = header{pageSize: db.Info().PageSize, size: tx.Size(), root: uint64(tx.Cursor().Bucket().Root())}
		return nil
	})
	switch {
	case err != nil:
		return h, err
	case h.pageSize < minPageSize || h.size < firstDataPage*int64(h.pageSize):
		return h, fault.WithHint(errors.New("its header pages are damaged"), useAnother)
	case h.size > fileSize:
		return h, fault.Errorf(copyAgain, "it is cut short: it has %d of %d bytes", fileSize, h.size)
	}
	return h, nil
}

// metas returns the two meta records, one of which every commit rewrites.
func metas(data []byte, pageSize int) [2][metaSize]byte {
	return [2][metaSize]byte{[metaSize]byte(data[pageHeaderSize:]), [metaSize]byte(data[pageSize+pageHeaderSize:])}
}

func soundMeta(meta [metaSize]byte) bool {
	hash := fnv.New64a()
	hash.Write(meta[:metaSize-8])
	return hash.Sum64() == native.Uint64(meta[metaSize-8:])
}
