package cli_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// swelling returns a gzip of start, and then of this many MiB of a unit.
func swelling(t *testing.T, start, unit string, mebibytes int) []byte {
	member := func(text string) []byte {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write([]byte(text))
		testkit.Check(t, errors.Join(err, packer.Close()))
		return packed.Bytes()
	}
	return slices.Concat(member(start), bytes.Repeat(member(strings.Repeat(unit, 1<<20/len(unit))), mebibytes))
}

// tarStart returns the header of a file, which its content must follow.
func tarStart(t *testing.T, name string, size int64) string {
	var header bytes.Buffer
	testkit.Check(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Size: size}))
	return header.String()
}

func TestASmallFileThatUnpacksPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	const (
		delta    = "Incr-2-3-2.gz"
		deletion = `{"etcdEvent":{"type":1,"kv":{"key":"L2E=","mod_revision":3}}},`
		object   = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"x":`
	)
	// An empty table entry of a zip, and an end record that says that 20 MiB of them start at byte 30.
	zipEntry, zipEnd := "PK\x01\x02"+strings.Repeat("\x00", 42), "PK\x05\x06"+strings.Repeat("\x00", 8)+"\x88\xff\x3f\x01\x1e\x00\x00\x00\x00\x00"
	for name, c := range map[string]struct {
		command, file string
		content       []byte
		says          string
	}{
		"a long event":          {"ls -f .", delta, swelling(t, `[{"a":"`, "a", 40), "over a limit for a delta"},
		"many events":           {"ls -f .", delta, swelling(t, `[`, deletion, 40), "over a limit for a delta"},
		"a long audit":          {"fleet a.json.gz", "a.json.gz", swelling(t, `{"kind":"`, "a", 70), "over 64 MiB besides its objects"},
		"empty findings":        {"fleet a.json.gz", "a.json.gz", swelling(t, `{"kind":"Audit","findings":[`, "{},", 5), "over 64 MiB of memory"},
		"long objects are fine": {"fleet a.json.gz", "a.json.gz", swelling(t, `{"kind":"Audit","objects":[`, `"`+strings.Repeat("a", 999)+`",`, 70), "cut short"},
		"dense YAML":            {"ls -f a.gz", "a.gz", swelling(t, "apiVersion: v1\nx: [", "a,", 3), "a million values"},
		"dense JSON":            {"ls -f a.gz", "a.gz", append(swelling(t, object+"[", "1,", 3), swelling(t, "1]}", " ", 0)...), "a million values"},
		"a dense chart":         {"preflight a.tgz --demo", "a.tgz", swelling(t, tarStart(t, "c/crds/a.yaml", 3<<20), "a,", 3), "a million values"},
		"a long name":           {"ls -f a.tgz", "a.tgz", swelling(t, tarStart(t, strings.Repeat("a", 2000), 0), "\x00", 1), "name is over 1024 bytes"},
		"a long zip table": {"ls -f a.gz", "a.gz",
			append(swelling(t, "PK\x03\x04"+strings.Repeat("\x00", 26), zipEntry, 20), swelling(t, zipEnd, " ", 0)...), "over 10000 files"},
	} {
		command := exec.Command("etcdscope", strings.Fields(c.command)...)
		command.Dir = filepath.Dir(testkit.Write(t, c.file, c.content))
		testkit.Check(t, os.WriteFile(filepath.Join(command.Dir, "Full-0-1-1.gz"), demo.After, 0o600))
		if said, err := command.CombinedOutput(); err == nil || !strings.Contains(string(said), c.says) {
			t.Errorf("%s: %v: %s", name, err, said)
		}
	}
}
