package index

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Batcher gathers records that come one by one into batches for a visitor.
type Batcher struct {
	ctx   context.Context
	visit source.Visitor
	batch []source.Record
	size  int
}

// NewBatcher returns a Batcher that stops when ctx is cancelled.
func NewBatcher(ctx context.Context, visit source.Visitor) *Batcher {
	return &Batcher{ctx: ctx, visit: visit}
}

// Add adds a record, and hands over the batch if that fills it.
func (b *Batcher) Add(r source.Record) error {
	b.batch, b.size = append(b.batch, r), b.size+len(r.Value)
	if len(b.batch) < batchRecords && b.size < batchBytes {
		return nil
	}
	room := len(b.batch)
	err := b.Flush()
	b.batch = make([]source.Record, 0, room)
	return err
}

// Flush hands over what is left.
func (b *Batcher) Flush() error {
	batch := b.batch
	b.batch, b.size = nil, 0
	if err := b.ctx.Err(); err != nil || len(batch) == 0 {
		return err
	}
	return b.visit(batch)
}
