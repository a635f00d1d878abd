package index

import (
	"errors"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// Map maps the first size bytes of a file for reading. The mapping outlives the descriptor.
func Map(file *os.File, size int64) ([]byte, error) {
	data, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fault.Errorf("copy the file to a local disk, and check ulimit -v", "cannot map it into memory: %w", err)
	}
	return data, nil
}

// Unmap ends a mapping. No record that points into it may be used afterwards.
func Unmap(data []byte) error { return unix.Munmap(data) }

// Guard runs read, and returns as an error the SIGBUS of a mapped file that shrank or whose disk
// failed. It covers the calling goroutine only.
func Guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fault.WithHint(errors.New("the file was cut short, or its disk failed, while it was being read"),
				"read a copy that nothing writes to, and look for I/O errors in dmesg")
		default:
			panic(cause)
		}
	}()
	return read()
}
