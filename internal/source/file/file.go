// Package file opens whatever people bring, telling inputs apart by content.
package file

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
)

// Open opens a snapshot.
func Open(ctx context.Context, path string) (source.Store, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	head := make([]byte, bolt.HeadSize)
	if n, _ := f.ReadAt(head, 0); !bolt.Recognise(head[:n]) {
		return Read(ctx, path, f)
	}
	return bolt.Open(ctx, f, source.Snapshot, path)
}

// Read opens a gzipped snapshot from a stream.
func Read(ctx context.Context, name string, r io.Reader) (source.Store, error) {
	plain, err := gzip.NewReader(bufio.NewReader(r))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f, err := os.CreateTemp("", "etcdscope-")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	_ = os.Remove(f.Name())
	if _, err := io.Copy(f, plain); err != nil {
		return nil, err
	}
	return bolt.Open(ctx, f, source.Snapshot, name)
}
