package source

import (
	"errors"
	"runtime/debug"

	"github.com/etcdscope/etcdscope/internal/fault"
)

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
