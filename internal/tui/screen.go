package tui

import (
	"context"
	"errors"
	"io"
)

// screen is what fills the frame.
type screen interface {
	state() *pane
	// update starts the jobs that bring it in line with the reading, its query and the width.
	update(m *model)
	// leave is called when another screen takes its place.
	leave()
	press(m *model, key string)
	keys() []hint
	// draw returns nil while there is nothing to show.
	draw(width, height int) []line
	position() string
	// export returns what ctrl-s saves, or a nil write.
	export() (extension string, write func(io.Writer) error)
}

// hint names a key.
type hint struct{ key, does string }

// pane is what every screen has.
type pane struct {
	title string
	query string   // typed after "/"
	from  *reading // the reading that its content was last loaded from
	err   error    // why there is none

	loading, arranging job
}

func (p *pane) state() *pane { return p }

func (p *pane) busy() bool { return p.loading.busy() || p.arranging.busy() }

func (p *pane) leave() {
	if p.busy() || p.err != nil {
		p.from = nil
	}
	p.loading.stop()
	p.arranging.stop()
}

// refusal is an error in the request itself, so reading again does not help.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// load builds a pane's content, unless it already comes from the current reading.
func load[T any](m *model, p *pane, build func(context.Context, *reading) (T, error), show func(T)) {
	r := m.reading
	if r == p.from {
		return
	}
	p.from, p.err = r, nil
	if !m.scanning.busy() {
		m.progress.set(0, 0)
	}
	start(m, &p.loading, func(ctx context.Context) (T, error) { return build(ctx, r) }, func(content T, err error) {
		switch _, refused := errors.AsType[refusal](err); {
		case err == nil:
			show(content)
		case r.stores.Live && !refused:
			m.failure = err
		default:
			p.err = err
		}
	})
}

// moved returns the position after a scroll key. There are size positions, and a page of them is visible.
func moved(key string, at, size, page int) int {
	switch key {
	case "up", "k":
		at--
	case "down", "j":
		at++
	case "pgup", "ctrl+b":
		at -= page
	case "pgdown", "ctrl+f", "space":
		at += page
	case "home", "g":
		at = 0
	case "end", "G":
		at = size - 1
	}
	return max(min(at, size-1), 0)
}
