// Package cli is the command line: a file per command, with its flags, one call and one renderer.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/version"
)

// Environment is what a run sees of its process.
type Environment struct {
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// NodeRoot is the file system in which a control-plane node's etcd is looked for.
	NodeRoot string
}

// app is what the commands share.
type app struct {
	Environment
	source  sourceFlags
	noColor bool
	opened  []io.Closer
}

// Main runs one command and returns its exit status.
func Main(args []string, env Environment) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{Environment: env}
	defer a.close()
	root := newRootCommand(a)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && ctx.Err() != nil {
		err = fault.Errorf("nothing was changed, and no file is left behind", "interrupted")
	}
	return a.exit(command, err)
}

func (a *app) close() {
	for _, store := range a.opened {
		_ = store.Close() // nothing was written, so nothing can be lost
	}
}

var commands = []func(*app) *cobra.Command{newAuditCommand, newListCommand, newGetCommand, newDecodeCommand, newSnapshotCommand}

// Manual returns the commands, to make man pages of.
func Manual() *cobra.Command { return newRootCommand(&app{}) }

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "etcdscope",
		Short: "See what Kubernetes really keeps in etcd",
		Long: `etcdscope reads the bytes in etcd, which kubectl converts and defaults before it
shows them. It reports each object's stored version, the defaults that exist only
at read time, and whether a storage migration is complete. It never writes.

With no command it opens a terminal interface. With no source flag it reads the
etcd that this node's API server is configured with.

Exit status: 0 done or passed, 1 could not do the job, 3 a gate failed,
4 cannot tell (the store is damaged, or something could not be read).`,
		Example: `  etcdscope audit --demo
  etcdscope audit -f snapshot.db
  sudo etcdscope verify crontabs.example.com --retire v1alpha1`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	a.source.register(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&a.noColor, "no-color", false, "no colour (also NO_COLOR)")
	for _, newCommand := range commands {
		root.AddCommand(newCommand(a))
	}
	addTUI(a, root)
	addCompletion(a, root)
	return root
}
