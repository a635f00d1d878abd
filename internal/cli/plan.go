package cli

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/source"
)

// savePlan fills a new folder with a script, its files and its summary.
func (a *app) savePlan(ctx context.Context, s *script.Script, summarize func(*render.Text), add func(string, fs.FileMode, []byte) error) error {
	update, stop := a.progress("files")
	defer stop()
	// Some files are made from the store only now.
	_, err := source.Checked(func() (written int64, _ error) {
		for file := range s.Files() {
			if err := cmp.Or(ctx.Err(), file.Err); err != nil {
				return written, err
			}
			if err := add(file.Path, 0o600, []byte(file.Text)); err != nil {
				return written, err
			}
			if written++; update != nil {
				update(written, int64(s.FileCount()))
			}
		}
		return written, nil
	})
	if err != nil {
		return err
	}
	var summary bytes.Buffer
	t := render.NewText(&summary, width(&summary), false)
	summarize(t)
	return cmp.Or(t.Flush(), add("summary.txt", 0o600, summary.Bytes()), add(script.FileName, 0o700, s.Text()))
}
