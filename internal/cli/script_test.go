package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"etcdscope": func() {
		// A script's node is the folder "node" in its work directory, never this machine.
		root := filepath.Join(os.Getenv("WORK"), "node")
		os.Exit(cli.Main(os.Args[1:], cli.Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, NodeRoot: root}))
	}})
}

// TestScripts runs the files in testdata/script. They see $BEFORE and $AFTER, the sample cluster's
// snapshots; $KEYS, its encryption configuration; and $TESTDATA. UPDATE=1 rewrites golden output.
func TestScripts(t *testing.T) {
	before, after := testkit.Before(t), testkit.After(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("BEFORE", before)
			env.Setenv("AFTER", after)
			env.Setenv("KEYS", testkit.Path("upgrade/encryption.json"))
			env.Setenv("TESTDATA", testkit.Path(""))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			// unpack FILE OUT gunzips a file under $TESTDATA.
			"unpack": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.Rename(testkit.Unpack(t, args[0]), ts.MkAbs(args[1])))
			},
			// etcd SNAPSHOT starts an etcd with the snapshot's live keys, at $ENDPOINT.
			"etcd": func(ts *testscript.TestScript, _ bool, args []string) {
				server := etcdtest.Start(t)
				etcdtest.Load(t, server, ts.MkAbs(args[0]))
				ts.Setenv("ENDPOINT", server.Endpoint)
			},
			// expand FILE replaces the variables in a file.
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
			},
		},
	})
}

// exits STATUS PROGRAM ARGS... runs a program and wants that exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
