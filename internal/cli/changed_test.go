package cli_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// Each command is a process of its own, since a file that changes ends every read in the process.
func TestAFileThatChangesWhileACommandPrints(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	for i := range 100 {
		// Each command's output must be more than a pipe holds.
		name := fmt.Sprint(i, strings.Repeat("x", 4000))
		_, err := server.Client.Put(t.Context(), "/registry/configmaps/n/"+name,
			`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"n","name":"`+name+`"},"data":{"from":"ours"}}`)
		testkit.Check(t, err)
	}
	_, err := server.Client.Put(t.Context(), "/registry/namespaces/n", `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`)
	testkit.Check(t, err)
	ours := testkit.Read(t, server.Snapshot(t))
	changes := map[string]func(*os.File) error{
		"cut short": func(file *os.File) error { return file.Truncate(8192) },
		// The size and the header pages stay as they are.
		"written to": func(file *os.File) error {
			_, err := file.Write(bytes.ReplaceAll(ours, []byte(`"ours"`), []byte(`"else"`)))
			return err
		},
	}
	for cause, change := range changes {
		for _, command := range [][]string{{"get", "cm"}, {"get", "cm", "-o", "json"}, {"ls", "cm", "-o", "jsonl"}, {"audit", "-o", "json"}} {
			path := testkit.Write(t, "s.db", ours)
			stdout, stderr, status := runAndChange(t, append(command, "-f", path), func() error {
				file, err := os.OpenFile(path, os.O_WRONLY, 0)
				return errors.Join(err, change(file), file.Close())
			})
			if status != 1 || !strings.Contains(stderr, "s.db was "+cause) || strings.Contains(stdout, "else") {
				t.Errorf("%q on a file that is %s: exit %d, %.300s", command, cause, status, stderr)
			}
		}
	}
}

// runAndChange calls change once the command has begun to print, and before it can finish.
func runAndChange(t *testing.T, args []string, change func() error) (stdout, stderr string, status int) {
	var warnings strings.Builder
	command := exec.Command("etcdscope", args...)
	command.Stderr = &warnings
	pipe, err := command.StdoutPipe()
	testkit.Check(t, errors.Join(err, command.Start()))
	_, err = pipe.Read(make([]byte, 1))
	testkit.Check(t, errors.Join(err, change()))
	rest, err := io.ReadAll(pipe)
	testkit.Check(t, err)
	_ = command.Wait() // the caller checks the status
	return string(rest), warnings.String(), command.ProcessState.ExitCode()
}
