// Package tui is the terminal interface. It shows what the commands compute and judges nothing.
//
// A screen is a list of rows or a pager of text, and a file per screen says what goes into it.
// Whatever reads the store, or grows with it, runs as a job beside the goroutine that answers keys.
package tui

import (
	"context"
	"io"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

// Stores are what the interface reads.
type Stores struct {
	Now    cluster.Target
	Before *cluster.Target // nil if there is nothing to compare with
	Live   bool            // it can change, and a read that failed may work later

	present *cluster.Target // what Now was before the timeline led into the past, or nil
}

// follows reports whether a later read can show something newer.
func (s Stores) follows() bool { return s.Live && s.Now.Revision == 0 }

// Options set up the interface.
type Options struct {
	// Open is called once, when the first frame is drawn. Its error ends the interface.
	Open    func(context.Context) (Stores, error)
	Output  io.Writer // a terminal
	NoColor bool
}

// Run shows the interface until the user quits or ctx ends. Once it returns, nothing reads the stores.
func Run(ctx context.Context, options Options) error {
	m := newModel(ctx, options.Open)
	defer m.close()
	settings := []tea.ProgramOption{tea.WithOutput(options.Output), tea.WithoutSignalHandler()}
	if options.NoColor {
		settings = append(settings, tea.WithColorProfile(colorprofile.ASCII))
	}
	program := tea.NewProgram(m, settings...)
	defer context.AfterFunc(ctx, program.Quit)()
	if _, err := program.Run(); err != nil {
		return err
	}
	return m.fatal
}
