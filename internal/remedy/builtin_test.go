package remedy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// etcdscope asks for a password that it is not given, and would share the terminal with the other prompt.
func TestBothEndsOfATxnGetOnePassword(t *testing.T) {
	folder := t.TempDir()
	for program, script := range map[string]string{"etcdscope": `echo "$ETCDCTL_PASSWORD $*"`, "etcdctl": `cat; echo "$ETCDCTL_USER $ETCDCTL_PASSWORD $*"`} {
		testkit.Check(t, os.WriteFile(filepath.Join(folder, program), []byte("#!/bin/sh\n"+script), 0o700))
	}
	flags := command.Store{{Name: "user", Value: "root"}}
	plan := Plan{Cluster: &cluster.Cluster{}}
	plan.Cluster.Flags = flags
	line := plan.txn(flags.Etcdscope("history", "it's").With("-o", "txn")).String()

	shell := exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(line, askPassword, "export ETCDCTL_PASSWORD=typed; ", 1))
	shell.Env = []string{"PATH=" + folder + ":" + os.Getenv("PATH")}
	output, err := shell.Output()
	if want := "typed history it's -o txn --user=root\nroot typed txn\n"; err != nil || string(output) != want {
		t.Errorf("%s printed %q, want %q: %v", line, output, want, err)
	}
}
