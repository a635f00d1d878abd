package bolt

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
)

// hasChecksum is the rule by which etcd's own tools tell that a SHA-256 ends the file.
func hasChecksum(size int) bool { return size%512 == sha256.Size }

// hashing reads a file once, during the scan, to compute its SHA-256 and to check its checksum.
type hashing struct {
	cancel context.CancelFunc
	done   chan struct{}

	// Set before done is closed.
	sha256  string
	matches bool
	err     error
}

func startHashing(data []byte) *hashing {
	ctx, cancel := context.WithCancel(context.Background())
	h := &hashing{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(h.done)
		h.err = source.Guard(func() error { return h.run(ctx, data) })
	}()
	return h
}

func (h *hashing) run(ctx context.Context, data []byte) error {
	body := len(data)
	if hasChecksum(body) {
		body -= sha256.Size
	}
	hash := sha256.New()
	for chunk := range slices.Chunk(data[:body], 1<<20) {
		if err := ctx.Err(); err != nil {
			return err
		}
		hash.Write(chunk)
	}
	h.matches = bytes.Equal(hash.Sum(nil), data[body:])
	hash.Write(data[body:])
	h.sha256 = hex.EncodeToString(hash.Sum(nil))
	return nil
}

func (h *hashing) wait(ctx context.Context) error {
	select {
	case <-h.done:
		return h.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *hashing) stop() {
	h.cancel()
	<-h.done
}
