package tui

import (
	"os"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

// It must not be parallel: a file that changes ends every read in the process.
func TestAFileThatChangesUnderTheInterface(t *testing.T) {
	for cause, change := range map[string]func(path string) error{
		"cut short":  func(path string) error { return os.Truncate(path, 0) },
		"written to": func(path string) error { return os.WriteFile(path, append(testkit.Read(t, path), 0), 0o600) },
	} {
		t.Run(cause, func(t *testing.T) {
			path := testkit.After(t)
			u := sit(t, 400, 24, Stores{Now: clustertest.File(t, path)}).types(":widgets enter")
			testkit.Check(t, change(path))
			u.types("enter").sees("was " + cause).misses("apiVersion")
		})
	}
}
