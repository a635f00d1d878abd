package recovery_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/recovery"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

// emptyCluster stands in for kubectl, which these tests do not have. e2e/recovery runs the real one.
const emptyCluster = `kubectl() { case "$*" in *"namespace kube-system"*) echo Namespace-kube-system ;; esac; }; . "$0"`

// wantStatus runs a plan's script dry, without the manifests whose names have leaveOut in them, and looks at its last lines.
func (s story) wantStatus(revision int64, request recovery.Request, leaveOut string, status int, ending string) {
	s.Helper()
	target, folder := s.target, s.TempDir()
	target.Revision, request.Namespace = revision, "shop"
	script := plan(s.T, target, request).Script
	for file := range script.Files() {
		if path := filepath.Join(folder, file.Path); leaveOut == "" || !strings.Contains(file.Path, leaveOut) {
			testkit.Check(s.T, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(file.Text), 0o600)))
		}
	}
	path := filepath.Join(folder, "apply.sh")
	testkit.Check(s.T, os.WriteFile(path, script.Text(), 0o600))
	command := exec.Command("sh", "-c", emptyCluster, path, "--dry-run")
	output, _ := command.CombinedOutput() // the status is checked below
	_, last, finished := strings.Cut(string(output), "dry run")
	if got := command.ProcessState.ExitCode(); got != status || !finished || !strings.Contains(last, ending) {
		s.Errorf("exit status %d, want %d and %q at the end of\n%s", got, status, ending, output)
	}
}

func TestTheScriptExits3IfAnythingDoesNotComeBack(t *testing.T) {
	s, all := newStory(t), recovery.Request{Reveal: true}
	sound := s.server.Revision()
	s.wantStatus(0, all, "", 0, "Nothing was changed")
	s.wantStatus(0, recovery.Request{}, "", 3, "lacks Secrets")
	s.wantStatus(0, all, "secret-login", 3, "its manifest is deleted: v1 Secret shop/login")
	s.wantStatus(0, recovery.Request{Reveal: true, ToNamespace: "twin"}, "", 3, "EMPTY volume")

	againstPresent := func(ending string) {
		t.Helper()
		s.wantStatus(sound, recovery.Request{Reveal: true, Present: clustertest.Open(t, s.target)}, "", 3, ending)
	}
	s.recreate("secrets/shop/login", "aHVudGVyMg==", "bmV3")
	againstPresent("OTHER values")
	s.recreate("persistentvolumeclaims/shop/data-db-0", "disk", "another")
	againstPresent("WITHOUT its old volume")

	reset := func() { clustertest.Live(t, s.server, shop()) }
	reset()
	s.remove("configmaps/shop/" + hostile)
	s.wantStatus(0, all, "", 0, "Nothing was changed")
	s.remove("secrets/shop/login")
	s.wantStatus(0, all, "", 3, "objects that others need")

	reset()
	const volume = "/registry/persistentvolumes/disk"
	clustertest.Live(t, s.server, objects{volume: strings.Replace(shop()[volume], "Retain", "Delete", 1)})
	s.wantStatus(0, all, "", 3, "data-db-0 gets a new, EMPTY volume")

	reset()
	clustertest.Live(t, s.server, objects{"/registry/configmaps/shop/broken": "{"})
	s.wantStatus(0, all, "", 3, "could not be read")
}
