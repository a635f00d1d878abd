package index

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Map maps the first size bytes of a file for reading. The mapping outlives the descriptor.
// From then on a write to the file is an error, unless the file has no name.
func Map(file *os.File, size int64) ([]byte, error) {
	data, err := MapLog(file, size)
	if err != nil {
		return nil, err
	}
	if err := source.WatchMapping(file, data); err != nil {
		return nil, errors.Join(err, unix.Munmap(data))
	}
	return data, nil
}

// MapLog is Map for a file that may be added to, and whose written bytes never change.
func MapLog(file *os.File, size int64) ([]byte, error) {
	data, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fault.Errorf("copy the file to a local disk, and check ulimit -v", "cannot map it into memory: %w", err)
	}
	return data, nil
}

// Unmap ends a mapping. No record that points into it may be used afterwards.
func Unmap(data []byte) error {
	source.ForgetMapping(data)
	return unix.Munmap(data)
}
