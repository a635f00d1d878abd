package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/render"
)

const (
	// quietFor is how long work may take, in however many steps, before its progress shows.
	quietFor    = time.Second
	redrawEvery = 100 * time.Millisecond
	barWidth    = 24
)

// statusLine is the last line of a terminal's standard error, which is drawn again and again.
type statusLine struct {
	sync.Mutex
	out            io.Writer
	began, drawnAt time.Time
	shown          bool
}

// draw shows a text and the time so far, which moves even where nothing can be counted.
func (s *statusLine) draw(text func() string) {
	s.Lock()
	defer s.Unlock()
	now := time.Now()
	if s.began.IsZero() {
		s.began = now
	}
	if now.Sub(s.began) < quietFor || s.shown && now.Sub(s.drawnAt) < redrawEvery/2 {
		return
	}
	line := fmt.Sprintf("%s · %s", text(), now.Sub(s.began).Truncate(time.Second))
	fmt.Fprint(s.out, "\r"+ansi.EraseEntireLine+ansi.Truncate(line, width(s.out)-1, ""))
	s.drawnAt, s.shown = now, true
}

func (s *statusLine) clear() {
	s.Lock()
	defer s.Unlock()
	if s.shown {
		fmt.Fprint(s.out, "\r"+ansi.EraseEntireLine)
	}
	s.shown = false
}

// count is how far a step has come. A total of 0 is not known.
type count struct {
	unit        string
	done, total atomic.Int64
}

func (c *count) set(done, total int64) {
	c.done.Store(done)
	c.total.Store(total)
}

func (c *count) String() string {
	switch done, total := c.done.Load(), c.total.Load(); {
	case total > 0:
		return fmt.Sprintf("%s  %d of %d %s", render.Bar(done, total, barWidth), done, total, c.unit)
	case done > 0:
		return fmt.Sprintf("reading %d %s", done, c.unit)
	}
	return "reading"
}

// progress draws a bar until stop. Where standard error is no terminal, update is nil, which spares the store a count.
func (a *app) progress(unit string) (update func(done, total int64), stop func()) {
	if _, ok := terminal(a.Stderr); !ok {
		return nil, func() {}
	}
	c := &count{unit: unit}
	return c.set, a.keepDrawing(c.String)
}

// progressOfStores is progress through several stores, and through the keys of each.
func (a *app) progressOfStores(unit string) (stores, keys func(done, total int64), stop func()) {
	if _, ok := terminal(a.Stderr); !ok {
		return nil, nil, func() {}
	}
	outer, inner := &count{unit: unit}, &count{unit: "keys"}
	stores = func(done, total int64) {
		outer.set(done, total)
		inner.set(0, 0)
	}
	return stores, inner.set, a.keepDrawing(func() string {
		return fmt.Sprintf("%s %d of %d: %s", unit, outer.done.Load()+1, max(outer.total.Load(), 1), inner)
	})
}

func (a *app) keepDrawing(text func() string) (stop func()) {
	var drawing sync.WaitGroup
	stopped := make(chan struct{})
	drawing.Go(func() {
		defer a.status.clear()
		for tick := time.Tick(redrawEvery); ; {
			a.status.draw(text)
			select {
			case <-stopped:
				return
			case <-tick:
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}

// countedFile shows how much of the output is written.
type countedFile struct {
	file    io.Writer
	status  *statusLine
	written int64
}

// withProgress wraps standard output if that is a file. A pipe's reader may write to the same terminal.
func (a *app) withProgress(stdout io.Writer) io.Writer {
	file, isFile := stdout.(*os.File)
	if _, shown := terminal(a.Stderr); !shown || !isFile {
		return stdout
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return stdout
	}
	return &countedFile{file: file, status: &a.status}
}

func (c *countedFile) Write(data []byte) (int, error) {
	c.written += int64(len(data))
	c.status.draw(func() string { return "writing " + render.Bytes(c.written) })
	return c.file.Write(data)
}
