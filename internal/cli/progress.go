package cli

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/source"
)

// read opens the chosen store and calls ask on it, with a progress bar if that takes a while.
// ask may be called again after a compaction, so it prints nothing.
func read[T any](ctx context.Context, a *app, ask func(*cluster.Cluster) (T, error)) (T, error) {
	target, err := a.target(ctx)
	if err != nil {
		var none T
		return none, err
	}
	var stop func()
	target.Progress, stop = a.progress("keys")
	defer stop()
	return source.Checked(func() (T, error) { return cluster.Read(ctx, target, ask) })
}

// progress draws a bar on standard error from the first second of waiting on, until stop.
// Where that is no terminal, update is nil, which spares the store a count.
func (a *app) progress(unit string) (update func(done, total int64), stop func()) {
	if _, ok := terminal(a.Stderr); !ok {
		return nil, func() {}
	}
	if a.patientUntil.IsZero() {
		a.patientUntil = time.Now().Add(time.Second)
	}
	var done, total atomic.Int64
	var drawing sync.WaitGroup
	stopped := make(chan struct{})
	drawing.Go(func() {
		for wait, drawn := time.Until(a.patientUntil), false; ; wait, drawn = 100*time.Millisecond, true {
			select {
			case <-stopped:
				if drawn {
					fmt.Fprint(a.Stderr, "\r"+ansi.EraseEntireLine)
				}
				return
			case <-time.After(wait):
			}
			line := "reading…"
			if done, total := done.Load(), total.Load(); total > 0 {
				line = fmt.Sprintf("%s  %d of %d %s", render.Bar(done, total, 30), done, total, unit)
			}
			fmt.Fprint(a.Stderr, "\r"+ansi.EraseEntireLine+ansi.Truncate(line, width(a.Stderr)-1, ""))
		}
	})
	update = func(nowDone, nowTotal int64) {
		done.Store(nowDone)
		total.Store(nowTotal)
	}
	return update, func() {
		close(stopped)
		drawing.Wait()
	}
}
