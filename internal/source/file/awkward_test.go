package file

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

type awkwardCase struct {
	File, Expect, Input, Truth, Mentions string
	Lost                                 []string
}

func awkward(t testing.TB, name string) []byte {
	data := testkit.Read(t, testkit.Path("awkward/"+name))
	if strings.Contains(name, ".unpack.") {
		return testkit.Gunzip(t, data)
	}
	return data
}

// files is the content of a folder or a zip, by path.
type files map[string][]byte

func untar(t testing.TB, data []byte) files { return testkit.Untar(t, data) }

// lay writes the files into a folder that must stay as it is.
func (f files) lay(t *testing.T) string {
	folder := t.TempDir()
	for name, data := range f {
		path := filepath.Join(folder, name)
		testkit.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testkit.Check(t, os.WriteFile(path, data, 0o600))
	}
	sourcetest.Untouched(t, folder)
	return folder
}

func checkRefusal(t *testing.T, err error, name, mentions string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it opened; want a refusal that matches %q", mentions)
	}
	cause, named := strings.CutPrefix(err.Error(), name+": ")
	if !named || !regexp.MustCompile("(?i)"+mentions).MatchString(cause) || strings.Contains(cause, "\n") || fault.Hint(err) == "" {
		t.Errorf("got %q with hint %q; want one line that names %s and matches %q", err, fault.Hint(err), name, mentions)
	}
}

func TestAwkwardInputs(t *testing.T) {
	var cases []awkwardCase
	testkit.Check(t, json.Unmarshal(awkward(t, "cases.json"), &cases))
	for _, c := range cases {
		// That it has no Kubernetes keys is not for a source to judge.
		if strings.HasPrefix(c.File, "service-discovery") {
			continue
		}
		data := awkward(t, c.File)
		t.Run(c.File, func(t *testing.T) {
			content, input := files{"input": data}, "input"
			if c.Input != "" {
				content, input = untar(t, data), c.Input
			}
			path := filepath.Join(content.lay(t), input)
			store, err := Open(t.Context(), path)
			c.judge(t, path, store, err)
		})
		t.Run(c.File+" as a stream", func(t *testing.T) {
			if c.Input != "" {
				data = untar(t, data).zip(t)
			}
			store, err := Read(t.Context(), "standard input", bytes.NewReader(data))
			c.judge(t, "standard input", store, err)
		})
	}
}

func (c awkwardCase) judge(t *testing.T, name string, store source.Store, err error) {
	if c.Expect == "refuses" {
		checkRefusal(t, err, name, c.Mentions)
		return
	}
	testkit.Check(t, err)
	records, info := sourcetest.ReadAll(t, store)
	truth := testkit.ReadTruth(t, "awkward/"+c.Truth)

	kind, integrity := source.Snapshot, source.Verified
	switch {
	case c.Expect == "reads-damaged":
		integrity = source.Damaged
	case strings.HasPrefix(c.File, "kine"):
		kind, integrity = source.Kine, source.Unchecked
	case c.Input != "":
		kind, integrity = source.DataDirectory, source.Unchecked
	}
	if info.Type != kind || info.Integrity != integrity || info.Revision != truth.Revision || info.Location != name {
		t.Errorf("got %+v, want a %s, %s, at revision %d", info, kind, integrity, truth.Revision)
	}
	for _, want := range truth.Keys {
		if want.KeyBase64 != nil {
			want.Key = string(want.KeyBase64)
		}
		got, found := records[want.Key]
		same := got.CreateRevision == want.CreateRevision && got.ModRevision == want.ModRevision && len(got.Value) == want.Size
		if (found && same) == slices.Contains(c.Lost, want.Key) {
			t.Errorf("%q: found %v, at revision %d with %d bytes; want %+v", want.Key, found, got.ModRevision, len(got.Value), want)
		}
	}
	if len(records) != len(truth.Keys)-len(c.Lost) {
		t.Errorf("%d keys, want %d less %d", len(records), len(truth.Keys), len(c.Lost))
	}
}
