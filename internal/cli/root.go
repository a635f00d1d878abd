// Package cli is the command line: a file per command, with its flags, one call and one renderer.
package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/source"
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
	// Stdout is the environment's, and shows the progress of a long write to a file.
	Stdout  io.Writer
	args    []string
	source  sourceFlags
	noColor bool
	opener  *open.Opener
	status  statusLine
}

// Main runs one command and returns its exit status.
func Main(args []string, env Environment) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{Environment: env, args: args}
	a.status.out = env.Stderr
	a.Stdout, a.opener = a.withProgress(env.Stdout), a.newOpener()
	root := newRootCommand(a)
	root.SetArgs(args)
	status := make(chan int, 1)
	go func() {
		command, err := source.Checked(func() (*cobra.Command, error) { return root.ExecuteContextC(ctx) })
		a.opener.Close()
		if err != nil && ctx.Err() != nil {
			err = errInterrupted
		}
		status <- a.exit(cmp.Or(command, root), err)
	}()
	// An interrupted command gets time to clean up. One that waits on a pipe cannot, and holds nothing.
	overdue := make(chan struct{})
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, func() { close(overdue) }) })()
	select {
	case code := <-status:
		return code
	case <-overdue:
		return a.exit(root, errInterrupted)
	}
}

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
		Version:           version.String(),
		PersistentPreRunE: a.checkFlags,
		SilenceErrors:     true,
		SilenceUsage:      true,
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	a.source.register(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&a.noColor, "no-color", false, "no colour (also NO_COLOR)")
	addGroup(root, "See what is stored:", newAuditCommand(a), newFleetCommand(a), newListCommand(a), newGetCommand(a), newServeCommand(a))
	addGroup(root, "Prove a migration:", newPreflightCommand(a), newSnapshotCommand(a), newMigrateCommand(a),
		newVerifyCommand(a), newDiffCommand(a), newEvidenceCommand(a))
	addGroup(root, "Investigate:", newTimelineCommand(a), newHistoryCommand(a), newRecoverCommand(a), newWhoCanCommand(a), newUsageCommand(a),
		newEncryptionCommand(a), newMembersCommand(a), newBackupsCommand(a), newDecodeCommand(a))
	root.AddCommand(newPatchesCommand(a))
	explainArguments(root)
	addTUI(a, root)
	addCompletion(a, root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}
