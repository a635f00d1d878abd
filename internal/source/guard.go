package source

import (
	"cmp"
	"errors"
	"runtime/debug"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// Guard runs read, and returns as an error the SIGBUS of a mapped file that shrank or whose disk
// failed. It covers the calling goroutine only. Bytes that change after they were checked can cause any
// other panic, so that too becomes an error if a mapped file has changed.
func Guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fault.WithHint(errors.New("the file was cut short, or its disk failed, while it was being read"),
				"read a copy that nothing writes to, and look for I/O errors in dmesg")
		default:
			if err = Unchanged(); err == nil {
				panic(cause)
			}
		}
	}()
	return read()
}

// Checked is Guard for work that looks at records after the read that gave them. If a mapped file has
// changed by its end, that is its error, whatever else it found.
func Checked[T any](work func() (T, error)) (result T, err error) {
	err = Guard(func() (err error) {
		result, err = work()
		return err
	})
	return result, cmp.Or(Unchanged(), err)
}
