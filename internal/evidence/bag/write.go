package bag

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

const bufferSize = 256 << 10

// portable paths need no escape in a manifest, for sha256sum or in a shell.
var portable = regexp.MustCompile(`^[\w./-]+$`)

// Builder collects a bag's files. A tar header states a file's size before its content,
// so the contents wait in a private temporary file.
type Builder struct {
	// Progress is told how many bytes Pack has read.
	Progress func(done, total int64)

	spool   *os.File
	spooled int64
	files   map[string]file
	offsets map[string]int64
	order   []string
}

// NewBuilder returns an empty bag. Close must follow.
func NewBuilder() (*Builder, error) {
	spool, err := scratch.File()
	if err != nil {
		return nil, err
	}
	return &Builder{Progress: func(int64, int64) {}, spool: spool, files: map[string]file{}, offsets: map[string]int64{}}, nil
}

// Close frees the temporary file.
func (b *Builder) Close() error { return b.spool.Close() }

// Has reports whether a path is taken.
func (b *Builder) Has(path string) bool {
	_, taken := b.files[path]
	return taken
}

// Add adds a file with what fill writes. Paths under data/ are payload, and the others tag files.
func (b *Builder) Add(ctx context.Context, path string, fill func(io.Writer) error) error {
	if !portable.MatchString(path) || !fs.ValidPath(path) || b.Has(path) {
		return fmt.Errorf("%q cannot name a new file in the bag", path)
	}
	hash := sha256.New()
	if err := fill(io.MultiWriter(scratch.NewWriter(ctx, b.spool), hash)); err != nil {
		return err
	}
	end, err := b.spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	size := end - b.spooled
	if err := checkLimits(path, size, end, len(b.order)+1, slices.Contains(ownFiles, path)); err != nil {
		return fault.WithHint(err, "name some resources, and make an archive of each group")
	}
	b.files[path], b.offsets[path] = file{size, digest(hash.Sum(nil))}, b.spooled
	b.spooled, b.order = end, append(b.order, path)
	return nil
}

// AddBytes adds a file with this content.
func (b *Builder) AddBytes(ctx context.Context, path string, content []byte) error {
	return b.Add(ctx, path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Field is one line of bag-info.txt.
type Field struct{ Label, Value string }

// Seal adds the files that describe the others, and returns the tag manifest.
// Only its Signature may be added afterwards.
func (b *Builder) Seal(ctx context.Context, fields []Field) (tagManifest []byte, err error) {
	var info bytes.Buffer
	for _, field := range append(fields, Field{oxumLabel, oxum(b.files)}) {
		if strings.ContainsAny(field.Value, "\r\n") {
			return nil, fmt.Errorf("the bag's %s has a line break", field.Label)
		}
		if field.Value != "" {
			fmt.Fprintf(&info, "%s: %s\n", field.Label, field.Value)
		}
	}
	err = errors.Join(
		b.AddBytes(ctx, Declaration, []byte(declaration)),
		b.AddBytes(ctx, Info, info.Bytes()),
		b.AddBytes(ctx, Manifest, b.manifest(true)))
	if err != nil {
		return nil, err
	}
	tagManifest = b.manifest(false)
	return tagManifest, b.AddBytes(ctx, TagManifest, tagManifest)
}

// manifest lists the payload or the tag files, in the layout that sha256sum reads too.
func (b *Builder) manifest(payload bool) (text []byte) {
	for _, path := range slices.Sorted(maps.Keys(b.files)) {
		if isPayload(path) == payload {
			text = fmt.Appendf(text, "%x  %s\n", b.files[path].sum, path)
		}
	}
	return text
}

// oxum is the payload's "octets.files".
func oxum(files map[string]file) string {
	var size, count int64
	for path, f := range files {
		if isPayload(path) {
			size, count = size+f.size, count+1
		}
	}
	return fmt.Sprintf("%d.%d", size, count)
}

// Pack writes the tar.gz: the tag files, then the payload, each in the order that they were added.
// Its bytes depend on nothing but the files and the arguments.
func (b *Builder) Pack(ctx context.Context, w io.Writer, folder string, modified time.Time) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	const quickLevel = 2 // twice as quick as the default, for a few more bytes
	packed, err := gzip.NewWriterLevel(buffered, quickLevel)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(packed)
	counted := &countedWriter{Writer: archive, count: func(done int64) { b.Progress(done, b.spooled) }}
	for _, payload := range []bool{false, true} {
		for _, path := range b.order {
			if isPayload(path) != payload {
				continue
			}
			size := b.files[path].size
			if err := archive.WriteHeader(&tar.Header{Name: folder + "/" + path, Size: size, Mode: 0o644, ModTime: modified}); err != nil {
				return err
			}
			if _, err := io.Copy(counted, interruptible{ctx, io.NewSectionReader(b.spool, b.offsets[path], size)}); err != nil {
				return err
			}
		}
	}
	for _, finish := range []func() error{archive.Close, packed.Close, buffered.Flush} {
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}

type countedWriter struct {
	io.Writer
	written int64
	count   func(written int64)
}

func (w *countedWriter) Write(p []byte) (int, error) {
	w.written += int64(len(p))
	w.count(w.written)
	return w.Writer.Write(p)
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
