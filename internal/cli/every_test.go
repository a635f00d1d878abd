package cli_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// commandLog runs commands for a test that makes a claim about all of them.
type commandLog struct {
	t   *testing.T
	ran map[string]bool
}

// logCommands fails the test at its end for each command that it did not run.
// The root command is left to the tui package, since it needs a terminal.
func logCommands(t *testing.T) *commandLog {
	log := &commandLog{t, map[string]bool{}}
	t.Cleanup(func() { log.checkRan(cli.Manual()) })
	return log
}

func (l *commandLog) checkRan(command *cobra.Command) {
	if command.Name() == "help" || command.Name() == "completion" {
		return // cobra's own, which read no input
	}
	if !command.HasSubCommands() && !l.ran[command.CommandPath()] {
		l.t.Errorf("this test must cover every command, and does not run %q", command.CommandPath())
	}
	for _, child := range command.Commands() {
		l.checkRan(child)
	}
}

func (l *commandLog) note(args []string) {
	command, _, err := cli.Manual().Find(args)
	testkit.Check(l.t, err)
	l.ran[command.CommandPath()] = true
}

// try returns what a command prints on both streams.
func (l *commandLog) try(args ...string) (output []byte, status int) {
	l.note(args)
	var stdout, stderr bytes.Buffer
	status = cli.Main(args, cli.Environment{Stdout: &stdout, Stderr: &stderr, NodeRoot: l.t.TempDir()})
	return append(stdout.Bytes(), stderr.Bytes()...), status
}

// run is try for a command that must do its job.
func (l *commandLog) run(args ...string) []byte {
	l.t.Helper()
	output, status := l.try(args...)
	if status == 1 || len(output) == 0 {
		l.t.Errorf("%q: exit %d: %.500s", args, status, output)
	}
	return output
}

// serve starts that command on a store, and returns its answers to a GET of each path.
func (l *commandLog) serve(store []string, paths ...string) (answers []byte) {
	t, args := l.t, slices.Concat([]string{"serve"}, store, []string{"--", "sh", "-c", `echo "$KUBECONFIG" && cat`})
	l.note(args)
	command := exec.CommandContext(t.Context(), "etcdscope", args...)
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	testkit.Check(t, errors.Join(inErr, outErr, command.Start()))
	defer func() { testkit.Check(t, errors.Join(stdin.Close(), command.Wait())) }()
	kubeconfig, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Check(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", strings.TrimSpace(kubeconfig))
	testkit.Check(t, err)
	client, err := rest.HTTPClientFor(config)
	testkit.Check(t, err)
	defer client.CloseIdleConnections()
	for _, path := range paths {
		response, err := client.Get(config.Host + path)
		testkit.Check(t, err)
		body, err := io.ReadAll(response.Body)
		testkit.Check(t, errors.Join(err, response.Body.Close()))
		answers = append(answers, body...)
		if !bytes.Contains(body, []byte(`"items"`)) {
			t.Errorf("GET %s gives %.500s", path, body)
		}
	}
	return answers
}
