//go:build e2e

// Package gates holds the verdicts of preflight and verify to what a real API server then does.
package gates

import (
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// run runs a command line, which must exit with this status and print each of the texts, however it wraps them.
func run(t *testing.T, c *kubetest.Cluster, command string, status int, texts ...string) string {
	t.Helper()
	output, got := c.Shell(t, command)
	if got != status {
		t.Fatalf("%s: exit %d, want %d\n%s", command, got, status, output)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			t.Errorf("%s does not say %q:\n%s", command, text, output)
		}
	}
	return output
}
