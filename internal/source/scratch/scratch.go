// Package scratch makes temporary copies that only this process can read, and that do not outlive it.
package scratch

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
)

// MaxBytes bounds a temporary copy. etcd advises a database of 8 GiB at most.
const MaxBytes = 32 << 30

// ErrTooLarge refuses an input past MaxBytes.
var ErrTooLarge = fault.WithHint(fmt.Errorf("it unpacks to over %d GiB, which is the limit", MaxBytes>>30),
	"if it really is that large, unpack it yourself: a plain snapshot has no limit")

// Bounded fails with ErrTooLarge where what is unpacked goes past MaxBytes.
func Bounded(unpacked io.Reader) *limit.Reader {
	return &limit.Reader{Reader: unpacked, Max: MaxBytes, Err: ErrTooLarge}
}

// File returns an empty file without a name, which the system removes however the process ends.
func File() (*os.File, error) {
	file, err := os.CreateTemp("", "etcdscope-")
	if err != nil {
		return nil, Explain(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, Explain(err)
	}
	return file, nil
}

// Copy writes what r holds to a temporary file, and returns how much that was.
func Copy(ctx context.Context, file *os.File, r io.Reader) (int64, error) {
	return io.CopyBuffer(NewWriter(ctx, file), io.LimitReader(r, MaxBytes+1), make([]byte, 1<<20))
}

// NewWriter returns a writer to a temporary file that stops at MaxBytes, or when ctx is cancelled.
func NewWriter(ctx context.Context, file *os.File) io.Writer {
	return &writer{ctx: ctx, file: file}
}

type writer struct {
	ctx  context.Context
	file *os.File
	size int64
}

func (w *writer) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if w.size += int64(len(data)); w.size > MaxBytes {
		return 0, ErrTooLarge
	}
	n, err := w.file.Write(data)
	if err != nil {
		return n, Explain(err)
	}
	return n, nil
}

// Explain says what to do about a temporary folder that is full, missing or read-only.
func Explain(err error) error {
	return fault.Errorf("set TMPDIR to a writable folder with room for the unpacked store", "cannot make a temporary copy: %w", err)
}
