package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/gardener"
	"github.com/etcdscope/etcdscope/internal/source/kine"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// openInOrder opens an archive with no table of contents. read takes it to its end, since only then
// is it known which of its files belong together.
func (in input) openInOrder(ctx context.Context, format string, read func(*archive) error) (source.Store, error) {
	if in.layers++; in.layers > maxLayers {
		return nil, errTooManyLayers
	}
	a := archive{format: format}
	defer func() {
		a.microK8s.Close()
		for _, e := range a.entries {
			e.close()
		}
	}()
	err := read(&a)
	return in.openUnpacked(ctx, err, func(in input) (source.Store, error) { return in.openArchive(ctx, a) })
}

func (e entry) close() {
	if e.unpacked != nil {
		_ = e.unpacked.Close()
	}
}

// add copies a file that may be a part of a store. Backups also hold private keys, which need no copy.
func (a *archive) add(ctx context.Context, name string, r io.Reader) error {
	content := bufio.NewReaderSize(r, headSize)
	head, err := content.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// An archive that was added to holds a file twice, and the later one counts.
	if i := slices.IndexFunc(a.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		a.entries[i].close()
		a.entries = slices.Delete(a.entries, i, i+1)
	}
	_, isGardeners := gardener.Parse(name)
	if recognise(head) == otherFormat && !mayHaveLostItsHead(head) && !kine.RecogniseWAL(head) && databaseOf(name) == "" && !isGardeners {
		start := bytes.Clone(head[:min(len(head), 1<<10)]) // enough to say what it is
		a.entries = append(a.entries, entry{name: name, open: func() (io.Reader, error) { return bytes.NewReader(start), nil }})
		return nil
	}
	file, err := scratch.File()
	if err != nil {
		return err
	}
	size, err := scratch.Copy(ctx, file, content)
	a.entries = append(a.entries, entry{name, func() (io.Reader, error) { return io.NewSectionReader(file, 0, size), nil }, file})
	return err
}
