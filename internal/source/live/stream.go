package live

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/source"
)

type receiver[M proto.Message] interface{ Recv() (M, error) }

// errEnough, from a handler, ends a stream without fault.
var errEnough = errors.New("enough")

// receive opens a stream and handles its messages. The deadline runs only while the server is
// awaited, so neither a long stream nor a slow handler trips it.
func receive[M proto.Message](ctx context.Context, s *Store, open func(context.Context) (receiver[M], error), handle func(M) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(s.config.CommandTimeout, func() { cancel(context.DeadlineExceeded) })
	defer deadline.Stop()
	stream, err := open(ctx)
	for err == nil {
		var message M
		if message, err = stream.Recv(); err != nil {
			break
		}
		deadline.Stop()
		if s.limiter != nil {
			err = s.pace(ctx, proto.Size(message))
		}
		if err == nil {
			err = handle(message)
		}
		deadline.Reset(s.config.CommandTimeout)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, errEnough):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// prefetch lets read fetch the next batch while visit works on this one.
func prefetch(ctx context.Context, visit source.Visitor, read func(context.Context, source.Visitor) error) error {
	ctx, cancel := context.WithCancel(ctx)
	batches := make(chan []source.Record)
	var reader errgroup.Group
	reader.Go(func() error {
		defer close(batches)
		return read(ctx, func(batch []source.Record) error {
			if len(batch) == 0 {
				return nil
			}
			select {
			case batches <- batch:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	defer cancel()
	for batch := range batches {
		if err := visit(batch); err != nil {
			return err
		}
	}
	return reader.Wait()
}
