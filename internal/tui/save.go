package tui

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/render"
)

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// save writes the top screen to a new file in the working directory.
func (m *model) save() {
	extension, write := m.top().export()
	if write == nil {
		m.notice = toned(render.Warn, "there is nothing to save here")
		return
	}
	title := strings.Trim(notInFileName.ReplaceAllString(m.top().state().title, "-"), "-")
	stem := "etcdscope-" + title[:min(len(title), 100)]
	start(m, &m.saving, func(context.Context) (string, error) { return saveAs(stem, extension, write) }, func(path string, err error) {
		if m.notice = (line{render.Good.Of("saved "), render.Plain.Of(path)}); err != nil {
			m.notice = toned(render.Bad, "not saved: "+oneLine(err))
		}
	})
}

// saveAs numbers the name until it is free.
func saveAs(stem, extension string, write func(io.Writer) error) (string, error) {
	path := stem + extension
	for n := 2; ; n++ {
		err := newfile.Write(path, 0o600, func(file *os.File) error {
			out := bufio.NewWriter(file)
			return cmp.Or(write(out), out.Flush())
		})
		if !errors.Is(err, fs.ErrExist) {
			return path, err
		}
		path = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

// copy sets the clipboard by OSC 52, so that it is the one at the user's end of ssh.
// Its text is made safe too, since it will be pasted into a terminal.
func (m *model) copy(lines ...string) {
	for i := range lines {
		lines[i] = render.Safe(lines[i])
	}
	m.command(tea.SetClipboard(strings.Join(lines, "\n")))
	m.notice = line{render.Good.Of("copied "), render.Plain.Of(strings.Join(lines, " "))}
}
