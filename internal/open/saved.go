package open

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

const saveHint = "save it with `etcdscope audit -o json --summary > NAME.json`"

// A Pod's log has standard error between the lines of the document. No line of JSON starts so.
const (
	messagePrefix = "etcdscope: "
	hintPrefix    = "hint: "
)

// maxKeptBytes bounds a saved audit without its objects, and each of those.
const maxKeptBytes = 64 << 20

var errLongAudit = fault.Errorf(saveHint, "it has over %d MiB besides its objects, which is the limit", maxKeptBytes>>20)

// text unpacks a .gz file, and decodes what Windows' shells write too.
func text(file *os.File) (_ *bufio.Reader, err error) {
	var plain io.Reader = file
	if filepath.Ext(file.Name()) == ".gz" {
		if plain, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
		plain = scratch.Bounded(plain)
	}
	return bufio.NewReader(textfile.NewReader(plain)), nil
}

// isSaved reports whether a file starts as the output of etcdscope does, and as no store does.
func isSaved(path string) bool {
	if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	lines, err := text(file)
	if err != nil {
		return false
	}
	head, _ := lines.Peek(256) // a short file gives what it has
	head = bytes.TrimSpace(head)
	return bytes.HasPrefix(head, []byte("{")) || bytes.HasPrefix(head, []byte(messagePrefix))
}

// SavedAudit reads the output of audit -o json. The objects, which can take gigabytes, are not kept.
// upgradeTo is the release that it will be asked about, or 0.
func SavedAudit(path string, upgradeTo catalog.Release) (report.Audit, error) {
	file, err := os.Open(path)
	if err != nil {
		return report.Audit{}, err
	}
	defer file.Close()
	var saved struct {
		report.Audit
		Objects ignored `json:"objects"`
	}
	lines, err := text(file)
	if err != nil {
		return report.Audit{}, err
	}
	document := &withoutMessages{lines: lines}
	saved.Objects.input = &limit.Reader{Reader: document, Max: maxKeptBytes, Err: errLongAudit}
	err = json.UnmarshalRead(saved.Objects.input, &saved, jsontext.AllowInvalidUTF8(true), limit.Decoded())
	switch doc := saved.Audit; {
	case errors.Is(err, errLongAudit):
		return report.Audit{}, errLongAudit
	case errors.Is(err, scratch.ErrTooLarge):
		return report.Audit{}, scratch.ErrTooLarge
	case errors.Is(err, limit.ErrDecoded):
		return report.Audit{}, fault.WithHint(limit.ErrDecoded, saveHint)
	case doc.Kind == "" && document.lastMessage != "":
		return report.Audit{}, fault.Errorf("mend that, and save the audit again", "the audit itself failed: %s", document.lastMessage)
	case doc.Kind != "Audit" && (doc.Kind != "" || err == nil):
		return report.Audit{}, fault.Errorf(saveHint, "it is JSON, but no audit")
	case doc.SchemaVersion > report.SchemaVersion:
		return report.Audit{}, fault.Errorf("read it with the release that wrote it", "it is an audit of schema version %d, and this release reads %d", doc.SchemaVersion, report.SchemaVersion)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return report.Audit{}, fault.Errorf(saveHint, "the saved audit is cut short")
	case err != nil:
		// The decoder's own text would quote the file.
		return report.Audit{}, fault.Errorf(saveHint+", one to a file", "it is not one whole audit: the JSON is wrong at or before line %d", document.line)
	case doc.Resources == nil || doc.Findings == nil || doc.Source.Integrity == "":
		return report.Audit{}, fault.Errorf(saveHint, "the saved audit lacks its source, resources or findings")
	}
	addGateResults(&saved.Audit, upgradeTo)
	return saved.Audit, nil
}

// ignored passes over a list without holding it, and does not count it against the input's limit.
type ignored struct{ input *limit.Reader }

func (i *ignored) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return decoder.SkipValue()
	}
	kept := i.input.Count
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		err, i.input.Count = decoder.SkipValue(), kept
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// withoutMessages leaves out the lines that came from standard error.
type withoutMessages struct {
	lines       *bufio.Reader
	rest        []byte // of the current line
	inLine      bool
	line        int
	lastMessage string
}

func (w *withoutMessages) Read(to []byte) (int, error) {
	for len(w.rest) == 0 {
		part, err := w.lines.ReadSlice('\n')
		if len(part) == 0 {
			return 0, err
		}
		starts := !w.inLine
		if w.inLine = errors.Is(err, bufio.ErrBufferFull); starts {
			w.line++
		}
		if message, isMessage := bytes.CutPrefix(part, []byte(messagePrefix)); starts && isMessage {
			w.lastMessage = string(bytes.TrimSpace(message))
		} else if !starts || !bytes.HasPrefix(part, []byte(hintPrefix)) {
			w.rest = part
		}
	}
	n := copy(to, w.rest)
	w.rest = w.rest[n:]
	return n, nil
}
