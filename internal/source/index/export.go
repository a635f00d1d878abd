package index

import (
	"context"
	"errors"

	"github.com/etcdscope/etcdscope/internal/source"
)

// LeaseHolder is a File that knows of leases.
type LeaseHolder interface {
	// Leases returns at least those that keys had at a revision, as far as they are known.
	Leases(revision int64) []source.Lease
}

// SetAttributes gives them to the entry that was added last. Call it after every Add, or never.
func (l *Log) SetAttributes(attributes source.Attributes) {
	if l.attributes == nil {
		l.attributes = make([]source.Attributes, 0, cap(l.entries))
	}
	l.attributes = append(l.attributes, attributes)
}

func (v *view) Export(ctx context.Context, visit func(source.Record, source.Attributes) error) error {
	if len(v.attributes) != len(v.entries) {
		return errors.New("the store was not opened for export")
	}
	return v.read(func() error {
		for _, at := range v.live() {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := visit(v.entries[at].record(v.data), v.attributes[at]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (v *view) Leases(context.Context) ([]source.Lease, error) {
	if holder, ok := v.file.(LeaseHolder); ok {
		return holder.Leases(v.revision), nil
	}
	return nil, nil
}

// Remnants returns those of a File that is a source.Salvager.
func (s *store) Remnants(ctx context.Context) (remnants []source.Record, err error) {
	if salvager, ok := s.file.(source.Salvager); ok {
		err = s.read(func() (err error) {
			remnants, err = salvager.Remnants(ctx)
			return err
		})
	}
	return remnants, err
}
