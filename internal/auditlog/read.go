package auditlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

// maxLine has room for a request and its response at etcd's largest.
const maxLine = 16 << 20

// maxKept bounds the requests and the holes that all logs together leave in memory.
const maxKept = 3_000_000

var errTooMany = fmt.Errorf("it has over %d requests for the objects that were written, which is the limit", maxKept)

// event is the part of an audit.k8s.io event that is read. Of a body that is a name, a version and options, and never a value.
type event struct {
	AuditID    string `json:"auditID"`
	Level      string `json:"level"`
	Stage      string `json:"stage"`
	RequestURI string `json:"requestURI"`
	Verb       string `json:"verb"`
	UserAgent  string `json:"userAgent"`
	User       user   `json:"user"`
	As         user   `json:"impersonatedUser"`
	Object     struct {
		Resource        string `json:"resource"`
		Subresource     string `json:"subresource"`
		Group           string `json:"apiGroup"`
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
	} `json:"objectRef"`
	Status struct {
		Code int `json:"code"`
	} `json:"responseStatus"`
	Response struct {
		Metadata struct {
			Name            string `json:"name"`
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	} `json:"responseObject"`
	Body     body      `json:"requestObject"`
	Received time.Time `json:"requestReceivedTimestamp"`
	Logged   time.Time `json:"stageTimestamp"`
}

// body is what a request's body says as DeleteOptions, or as an Eviction that has those.
type body struct{ logged, dryRun bool }

// UnmarshalJSON takes any JSON, since a patch is a list, and a custom object may have members of these names.
func (b *body) UnmarshalJSON(text []byte) error {
	type options struct {
		DryRun []string `json:"dryRun"`
	}
	var read struct {
		options  `json:",inline"`
		Eviction options `json:"deleteOptions"`
	}
	b.logged = true
	if bytes.Contains(text, []byte(`"dryRun"`)) && json.Unmarshal(text, &read, lenient) == nil {
		b.dryRun = len(read.DryRun)+len(read.Eviction.DryRun) > 0
	}
	return nil
}

type user struct {
	Name string `json:"username"`
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// parse takes an event, or the list of them that a webhook gets. A collector may have put words before it.
func parse(line []byte) (events []event, ok bool) {
	var document struct {
		event `json:",inline"`
		Items []wholeEvent `json:"items"`
	}
	if json.Unmarshal(line[max(0, bytes.IndexByte(line, '{')):], &document, lenient) != nil {
		return nil, false
	}
	if document.Items == nil {
		if !document.isWhole() {
			return nil, false
		}
		return []event{document.event}, true
	}
	for _, item := range document.Items {
		events = append(events, event(item))
	}
	return events, true
}

func (e *event) isWhole() bool { return e.Stage != "" && !e.Received.IsZero() && !e.Logged.IsZero() }

// wholeEvent ends the reading of a list at the first item that is no event, so that empty ones cannot fill the memory.
type wholeEvent event

func (w *wholeEvent) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	err := json.UnmarshalDecode(decoder, (*event)(w))
	if err == nil && !(*event)(w).isWhole() {
		return errors.New("no event")
	}
	return err
}

// readFile streams one log. Its errors never quote the log.
func (j *joiner) readFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fault.Errorf("give the file that kube-apiserver's --audit-log-path names", "--audit-log: %w", err)
	}
	defer file.Close()
	content, err := unpacked(file)
	if err != nil {
		return fault.Errorf("give a plain or a gzipped file, and repeat the flag for more", "--audit-log %s: %w", path, err)
	}
	lines := bufio.NewReaderSize(textfile.NewReader(content), maxLine)
	var seen span
	unread, afterUnread := 0, false
	for err == nil && ctx.Err() == nil {
		var line []byte
		if line, err = nextLine(lines); line != nil && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		events, ok := parse(line)
		// The last line of a log that is in use may be half written.
		if !ok && !errors.Is(err, io.EOF) {
			unread, afterUnread = unread+1, true
		}
		for i := range events {
			if afterUnread && !seen.to.IsZero() {
				j.holes, j.kept = append(j.holes, span{seen.to, events[i].Logged}), j.kept+1
			}
			seen, afterUnread = seen.with(events[i].Logged), false
			j.add(&events[i])
		}
		if j.kept > maxKept {
			err = errTooMany
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case seen.to.IsZero():
		return fault.Errorf("give kube-apiserver's audit log in the format json, with one event a line", "%s has no audit event", path)
	case !errors.Is(err, io.EOF):
		j.gaps.Add(report.Gap{Cause: report.Unreadable, Why: fmt.Sprintf("the audit log %s could not be read to its end: %v", path, err)})
	case unread > 0:
		why := fmt.Sprintf("the audit log %s has %s that could not be read, so users may be missing", path, report.Count(unread, "line"))
		j.gaps.Add(report.Gap{Cause: report.Unreadable, Why: why})
	}
	j.spans = append(j.spans, seen)
	return nil
}

func unpacked(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) == "\x1f\x8b" {
		plain, err := gzip.NewReader(buffered)
		return scratch.Bounded(plain), err
	}
	return buffered, nil
}

// nextLine returns nil for a line that is too long.
func nextLine(lines *bufio.Reader) ([]byte, error) {
	line, err := lines.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		line = nil
		_, err = lines.ReadSlice('\n')
	}
	return line, err
}
