package compare

import (
	"context"
	"errors"
	"iter"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// WithObjects is Changes with both states of each object. It reads the stores again, so that only one object is held at a time.
// An error is the last thing that it yields.
func (r *Result) WithObjects(ctx context.Context) iter.Seq2[report.Change, error] {
	return func(yield func(report.Change, error) bool) {
		err := source.Guard(func() error { return r.readAgain(ctx, func(change report.Change) bool { return yield(change, nil) }) })
		if errors.Is(err, errAbandoned) {
			return
		}
		if changed := source.Unchanged(); changed != nil {
			err = changed
		}
		if errors.Is(err, source.ErrCompacted) {
			err = fault.WithHint(err, "compare two snapshots, or send the output to a file before you read it")
		}
		if err != nil {
			yield(report.Change{}, err)
		}
	}
}

func (r *Result) readAgain(ctx context.Context, visit func(report.Change) bool) error {
	next, stop := iter.Pull(r.Changes())
	defer stop()
	change, more := next()
	if !more {
		return nil
	}
	w := newWorker(r.before, r.after)
	w.noStatus = r.options.NoStatus
	return newDifferingPairs(r.before, r.after, r.options).produce(ctx, func(pairs []pair) error {
		for _, p := range pairs {
			// The bytes of a pair may differ, and yet it counts as unchanged.
			if !more || string(p.latest().Key) != change.Key {
				continue
			}
			if change.Objects = w.objects(p); !visit(change) {
				return errAbandoned
			}
			change, more = next()
		}
		return ctx.Err()
	})
}

// objects returns both states, masked, and without managedFields.
func (w *worker) objects(p pair) *report.Objects {
	if p.before.Key != nil && p.after.Key != nil {
		// Masked together, so that what is secret in one is hidden in both, and a changed value shows as changed.
		before, after := readSide(w.before, p.before), readSide(w.after, p.after)
		if both, _, err := object.Pair(after.key, before.Value, after.Value, w.masking.of(before, after)); err == nil {
			return &report.Objects{Old: w.trimmed(both[0]), New: w.trimmed(both[1])}
		}
	}
	var states [2]map[string]any
	for i, entry := range []cluster.Entry{p.before, p.after} {
		if entry.Key != nil {
			o := object.Open([]*decode.Decoder{w.before, w.after}[i], entry, false)
			if o.Err != nil {
				return &report.Objects{NotShown: o.Err.Error()}
			}
			states[i] = w.trimmed(o.Stored())
		}
	}
	if states[0] != nil && states[1] != nil {
		return &report.Objects{NotShown: "it cannot be decoded"}
	}
	return &report.Objects{Old: states[0], New: states[1]}
}

func (w *worker) trimmed(state map[string]any) map[string]any {
	state = object.WithoutManagers(state)
	if w.noStatus {
		delete(state, "status")
	}
	return state
}
