package cli_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// everyCommand runs each command on a store that holds the Lamps. Those that take files as arguments get path.
func everyCommand(t *testing.T, path string, store ...string) {
	t.Helper()
	commands, out, before := logCommands(t), t.TempDir(), testkit.Path("awkward/plain.db.gz")
	crd := testkit.Path("upgrade/candidates/installations-too-wide.json")
	for _, command := range [][]string{
		{"audit", "--validate"}, {"audit", "-o", "html"}, {"ls"}, {"ls", "--deleted"}, {"ls", "--grep", "lamp"},
		{"get", "lamps", "--view", "diff"}, {"get", "--all", "-n", "hall", "--export", "--reveal"},
		{"verify", "--all"}, {"preflight", crd}, {"diff", before}, {"history", "namespace", "hall"}, {"timeline"},
		{"du"}, {"recover", out + "/plan", "-n", "hall", "--reveal"}, {"encryption"}, {"who-can", "get", "lamps"},
		{"evidence", "create", out + "/e.tar.gz"}, {"evidence", "verify", out + "/e.tar.gz"},
	} {
		commands.run(slices.Concat(command, store)...)
	}
	commands.serve(store, "/api/v1/namespaces")
	commands.run("fleet", path)
	commands.run("backups", path, "--backup-keys")
	// These refuse some kinds of input, and must leave those alone too.
	commands.try("decode", path)
	commands.try("patches", path)
	commands.try(slices.Concat([]string{"migrate", out + "/migration", "--all"}, store)...)
	commands.try("members", path, before)
	commands.try(slices.Concat([]string{"snapshot", out + "/saved.db"}, store)...)
}

// bring lays an awkward input in a folder of its own.
func bring(t *testing.T, name string) string {
	data := testkit.Read(t, testkit.Path("awkward/"+name))
	if strings.Contains(name, ".unpack.") {
		data = testkit.Gunzip(t, data)
	}
	if !strings.HasSuffix(name, ".tar.gz") {
		return testkit.Write(t, "input", data)
	}
	folder := filepath.Join(t.TempDir(), "input")
	for member, content := range testkit.Untar(t, data) {
		if path := filepath.Join(folder, member); !strings.HasSuffix(member, "/") {
			testkit.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
		}
	}
	return folder
}

func TestNoCommandDisturbsAFile(t *testing.T) {
	for _, name := range []string{
		"history.db.unpack.gz", "zeroed-leaf.db.unpack.gz", "kine-checkpointed.db.unpack.gz", "plain.db.gz", "plain.db.zst", "k3s.zip",
		"data-directory.unpack.tar.gz", "kine-with-wal.unpack.tar.gz",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := bring(t, name)
			sourcetest.Untouched(t, filepath.Dir(path))
			everyCommand(t, path, "-f", path)
		})
	}
}

func TestNoCommandWritesToEtcd(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	etcdtest.Load(t, server, testkit.Unpack(t, "awkward/history.db.unpack.gz"))
	revision := server.Revision()
	saved := filepath.Join(t.TempDir(), "saved.db")
	quiet := cli.Environment{Stdout: io.Discard, Stderr: io.Discard}
	if status := cli.Main([]string{"snapshot", saved, "--endpoints", server.Endpoint}, quiet); status != 0 {
		t.Fatalf("snapshot gave exit %d", status)
	}
	everyCommand(t, saved, "--endpoints", server.Endpoint)
	other := etcdtest.Start(t)
	if status := cli.Main([]string{"members", "--endpoints", server.Endpoint + "," + other.Endpoint}, quiet); status == 0 {
		t.Error("members takes two clusters for one")
	}
	if server.Revision() != revision {
		t.Errorf("the revision went from %d to %d", revision, server.Revision())
	}
}

func TestASignalLeavesNothingBehind(t *testing.T) {
	for name, signal := range map[string]os.Signal{"history.db.unpack.gz": os.Interrupt, "kine-checkpointed.db.unpack.gz": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			command := exec.Command("etcdscope", "evidence", "create", filepath.Join(folder, "e.tar.gz"), "-f", "-")
			command.Env = append(os.Environ(), "TMPDIR="+folder)
			stdin, err := command.StdinPipe()
			testkit.Check(t, errors.Join(err, command.Start()))
			// That is more than a pipe holds, so the copy has begun. The pipe then stays open.
			_, err = stdin.Write(testkit.Read(t, testkit.Unpack(t, "awkward/"+name)))
			testkit.Check(t, errors.Join(err, command.Process.Signal(signal)))
			_ = command.Wait() // the status is checked below
			if left, err := os.ReadDir(folder); command.ProcessState.ExitCode() != 1 || len(left) > 0 || err != nil {
				t.Errorf("%v, and it left %v (%v)", command.ProcessState, left, err)
			}
		})
	}
}
