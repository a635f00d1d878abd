package tui

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"github.com/etcdscope/etcdscope/internal/source"
)

// job is a place for one piece of background work. Starting another there cancels it.
type job struct{ cancel context.CancelFunc }

func (j *job) busy() bool { return j.cancel != nil }

func (j *job) stop() {
	if j.busy() {
		j.cancel()
		j.cancel = nil
	}
}

// finished is the message that takes a job's result back to the goroutine that owns the model.
type finished func()

// start runs work in the background, where it must not touch the model, and then done, unless
// the job was stopped meanwhile.
func start[T any](m *model, j *job, work func(context.Context) (T, error), done func(T, error)) {
	j.stop()
	ctx, cancel := context.WithCancel(m.ctx)
	j.cancel = cancel
	m.command(func() tea.Msg {
		m.working.RLock()
		defer m.working.RUnlock()
		if ctx.Err() != nil {
			return nil
		}
		result, err := source.Checked(func() (T, error) { return work(ctx) })
		return finished(func() {
			if ctx.Err() == nil {
				j.stop()
				done(result, err)
			}
		})
	})
}

// close cancels every job and waits for those that have begun.
func (m *model) close() {
	m.cancel()
	m.working.Lock()
	defer m.working.Unlock()
}
