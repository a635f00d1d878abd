package bag

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Bag is what one pass over an archive learns: each file's checksum, and the content of a few.
type Bag struct {
	files map[string]file
	held  map[string][]byte
}

// Read reads a tar.gz, whose entries may come in any order. It holds the bag's own files and
// those named in memory, and writes nothing. An error may be a *Refusal, or ErrNotArchive.
func Read(ctx context.Context, r io.Reader, hold ...string) (*Bag, error) {
	b := &Bag{files: map[string]file{}, held: map[string][]byte{}}
	held := func(path string) bool { return slices.Contains(ownFiles, path) || slices.Contains(hold, path) }
	buffer := make([]byte, bufferSize)
	err := walk(ctx, r, held, func(path string, content io.Reader) error {
		var kept bytes.Buffer
		if held(path) {
			content = io.TeeReader(content, &kept)
		}
		hash := sha256.New()
		size, err := io.CopyBuffer(hash, content, buffer)
		b.files[path], b.held[path] = file{size, digest(hash.Sum(nil))}, kept.Bytes()
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Len returns the number of files.
func (b *Bag) Len() int { return len(b.files) }

// Has reports whether the bag has a file.
func (b *Bag) Has(path string) bool {
	_, found := b.files[path]
	return found
}

// Content returns a file that was held.
func (b *Bag) Content(path string) []byte { return b.held[path] }

// Stream reads the archive again, and hands one file to read, which must take it to its end.
// It fails unless that file is still the one that Read saw.
func (b *Bag) Stream(ctx context.Context, r io.Reader, path string, read func(io.Reader) error) error {
	hash := sha256.New()
	err := walk(ctx, r, func(string) bool { return false }, func(at string, content io.Reader) error {
		if at != path {
			return nil
		}
		return cmp.Or(read(io.TeeReader(content, hash)), fs.SkipAll)
	})
	switch {
	case err != nil && !errors.Is(err, fs.SkipAll):
		return err
	case digest(hash.Sum(nil)) != b.files[path].sum:
		return errors.New("the archive changed while it was being read")
	}
	return nil
}

// Field returns the first value of a label in bag-info.txt.
func (b *Bag) Field(label string) string {
	for _, line := range lines(b.held[Info]) {
		if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, label) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Check compares the files with the manifests, and returns every difference, by path.
// The files that are required count as missing even where no manifest lists them.
func (b *Bag) Check(required ...string) []report.FileFault {
	faults := map[string]report.FileFault{}
	note := func(path string, state report.FileState, detail string) {
		if _, noted := faults[path]; !noted {
			faults[path] = report.FileFault{Path: path, State: state, Detail: detail}
		}
	}
	for _, path := range slices.Concat(required, []string{Declaration, Info, Manifest, TagManifest}) {
		if !b.Has(path) {
			note(path, report.FileMissing, "")
		}
	}
	b.checkManifest(TagManifest, note)
	b.checkManifest(Manifest, note)
	if len(faults) == 0 && !slices.Equal(lines(b.held[Declaration]), lines([]byte(declaration))) {
		note(Declaration, report.FileInvalid, "it does not declare BagIt 1.0 in UTF-8")
	}
	if actual := oxum(b.files); len(faults) == 0 && b.Field(oxumLabel) != actual {
		note(Info, report.FileInvalid, fmt.Sprintf("its %s is not the payload's, %s", oxumLabel, actual))
	}
	var sorted []report.FileFault
	for _, fault := range faults {
		sorted = append(sorted, fault)
	}
	slices.SortFunc(sorted, func(a, b report.FileFault) int { return cmp.Compare(a.Path, b.Path) })
	return sorted
}

func (b *Bag) checkManifest(manifest string, note func(path string, state report.FileState, detail string)) {
	if !b.Has(manifest) {
		return
	}
	covers := func(path string) bool {
		return isPayload(path) == (manifest == Manifest) && path != TagManifest && path != Signature
	}
	listed, err := parseManifest(b.held[manifest], covers)
	if err != nil {
		note(manifest, report.FileInvalid, err.Error())
	}
	for path, sum := range listed {
		if found, ok := b.files[path]; !ok {
			note(path, report.FileMissing, "")
		} else if found.sum != sum {
			note(path, report.FileEdited, "")
		}
	}
	for path := range b.files {
		if _, ok := listed[path]; !ok && covers(path) {
			note(path, report.FileAdded, "")
		}
	}
}

var (
	manifestLine = regexp.MustCompile(`^([[:xdigit:]]{64})[ \t]+\*?(.+)$`)
	unescapePath = strings.NewReplacer("%0A", "\n", "%0D", "\r", "%25", "%")
)

// parseManifest returns the sound lines, and the fault of the first that is not.
func parseManifest(text []byte, covers func(path string) bool) (listed map[string]digest, first error) {
	listed = map[string]digest{}
	for _, line := range lines(text) {
		match := manifestLine.FindStringSubmatch(line)
		if match == nil {
			first = cmp.Or(first, fmt.Errorf("%.80q is not a checksum and a path", line))
			continue
		}
		path := unescapePath.Replace(match[2])
		if _, repeated := listed[path]; repeated || !fs.ValidPath(path) || !covers(path) {
			first = cmp.Or(first, fmt.Errorf("%.80q is listed twice, or does not belong in it", path))
			continue
		}
		sum, _ := hex.DecodeString(match[1]) // the pattern admits only hex
		listed[path] = digest(sum)
	}
	return listed, first
}

// lines splits at any of the three line ends that BagIt allows, and drops empty lines.
// No tag file of a bag within the limits has more lines than are returned.
func lines(text []byte) (found []string) {
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if found = append(found, string(line)); len(found) > MaxEntries {
			break
		}
	}
	return found
}
