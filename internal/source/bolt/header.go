package bolt

import (
	"errors"
	"fmt"
	"os"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"github.com/etcdscope/etcdscope/internal/fault"
)

const (
	minPageSize = 1 << 10
	maxPageSize = 1 << 16

	// HeadSize is how much of a file Recognise looks at.
	HeadSize = maxPageSize + pageHeaderSize + metaSize

	// Long enough for another tool's brief lock to pass.
	lockPatience = 500 * time.Millisecond

	copyAgain  = "copy or download it again, and check that the disk was not full; or read a member's data directory, with an older snapshot as --base"
	useAnother = "use another snapshot, or the data directory of another member"
)

// ErrLocked refuses the database of a running member.
var ErrLocked = fault.WithHint(errors.New("it is locked by a running etcd"),
	"read it live with --endpoints, or run etcdscope on this node with no source flag")

// Recognise tells whether a file that starts with head is a bbolt database. Either of the two meta
// pages will do, and so will a page of records.
func Recognise(head []byte) bool {
	for at := 0; at+pageHeaderSize+4 <= len(head); at = max(2*at, minPageSize) {
		var m meta // The file may end right after the magic number.
		copy(bytesOf(&m), head[at+pageHeaderSize:])
		if m.magic == magic && (at == 0 || load[pageHeader](head[at:]).id == 1) {
			return true
		}
	}
	return findPageSize(head) > 0
}

// DeclaredSize returns the size of the pages of a database that starts with head, or 0 if its
// first meta page is not sound.
func DeclaredSize(head []byte) int64 {
	m := metaAt(head, 0)
	if !m.sound() {
		return 0
	}
	return int64(min(m.pageSize, maxPageSize)) * int64(min(m.end, 1<<40))
}

// header is what the newest sound meta page says.
type header struct {
	pageSize       int // 0 if neither page is sound
	root, freeList pageID
	end            pageID
}

func (h header) size() int64 { return int64(h.end) * int64(h.pageSize) }

// salvageable is a fault that stops a read only without Options.Salvage.
type salvageable struct{ error }

func needsSalvage(otherwise, format string, args ...any) error {
	return fault.WithHint(salvageable{fmt.Errorf(format, args...)}, otherwise+"; or add --salvage to read what is left in it")
}

// readHeader has bbolt take the lock and choose the meta page. It lets go at once, since a lock
// that is held keeps etcd from starting. With a salvageable error it returns what is known.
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
		return h, needsSalvage(useAnother, "both of its header pages are damaged: %w", err)
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		pageSize := db.Info().PageSize
		for _, m := range metas(data, pageSize) {
			if m.sound() && m.transaction == uint64(tx.ID()) {
				h = header{pageSize: pageSize, root: m.buckets.root, freeList: m.freeList, end: m.end}
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return h, err
	case h.pageSize < minPageSize || h.end < firstDataPage || h.end > 1<<31:
		return header{}, needsSalvage(useAnother, "its header pages are damaged")
	case h.size() > fileSize:
		return h, needsSalvage(copyAgain, "it is cut short: it has %d of %d bytes", fileSize, h.size())
	}
	return h, nil
}

func metas(data []byte, pageSize int) [2]meta {
	return [2]meta{metaAt(data, 0), metaAt(data, pageSize)}
}
