package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/serve"
)

type serveOptions struct {
	kubeconfig string
	reveal     bool
}

func newServeCommand(a *app) *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve (-- COMMAND... | --kubeconfig FILE)",
		Short: "Serve the store as a read-only cluster, for kubectl, k9s and helm",
		Long: `Serve answers the Kubernetes API from the store, at any revision. It listens on
127.0.0.1 with TLS and a random token, and refuses every write, exec and log.

With a COMMAND it sets KUBECONFIG, runs it, and ends with its exit status. With
--kubeconfig it writes that new file, and removes it again when you press Ctrl-C.

Ages count up to the store's own time. kubectl's --as is judged by the stored roles.
helm needs --reveal.`,
		Example: `  etcdscope serve -f night.db -- k9s
  etcdscope serve --demo -- kubectl get configmaps -A
  etcdscope serve -f night.db --reveal -- helm list -A
  etcdscope serve -f night.db --kubeconfig night.yaml`,
		SuggestFor: []string{"describe", "explain", "kubectl", "k9s"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 || len(args) == 0 && o.kubeconfig == "" {
				return fault.Errorf("such as `etcdscope serve -f night.db -- k9s`", "serve needs a command after --, or --kubeconfig FILE")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runServe(cmd.Context(), a, o, args) },
	}
	cmd.Flags().StringVar(&o.kubeconfig, "kubeconfig", "", "write this new file, and serve until interrupted")
	revealFlag(cmd, &o.reveal)
	return cmd
}

func runServe(ctx context.Context, a *app, o serveOptions, command []string) error {
	// Both are checked before a large store is read.
	if err := newfile.Check(o.kubeconfig); err != nil {
		return err
	}
	if len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return fault.Errorf("install it, or give its path", "cannot run %s: %w", command[0], errors.Unwrap(err))
		}
	}
	target, err := a.open(ctx, a.source.settings())
	if err != nil {
		return err
	}
	var stop func()
	target.Progress, stop = a.progress("keys")
	server, err := serve.Start(ctx, target, o.reveal)
	stop()
	if err != nil {
		return err
	}
	defer func() {
		server.Close()
		if server.Incomplete() {
			a.warn("some objects could not be given as they were asked for; `%s` names those that cannot be read", target.Flags.Etcdscope("audit"))
		}
	}()
	_ = a.conclude(server.Source(), census(server.Source().Coverage())) // damage is told, and the exit status is the command's
	if unserved := server.Unserved(); unserved != nil {
		a.warn("not served, as neither a CRD nor an object can be read: %s", report.Some(unserved, 5))
	}
	if len(command) > 0 {
		return runClient(ctx, a, server, o.kubeconfig, command)
	}
	remove, err := server.WriteKubeconfig(o.kubeconfig)
	if err != nil {
		return err
	}
	defer remove()
	path, _ := filepath.Abs(o.kubeconfig) // the file was just made there
	a.warn("serving %s, read-only, until Ctrl-C. In another shell: export KUBECONFIG=%s", server.Context(), shellescape.Quote(path))
	select {
	case <-ctx.Done():
		return nil
	case err := <-server.Failed():
		return err
	}
}

// runClient gives the command a private folder for the kubeconfig and for kubectl's cache.
func runClient(ctx context.Context, a *app, server *serve.Server, kubeconfig string, command []string) error {
	private, err := os.MkdirTemp("", "etcdscope-serve-")
	if err != nil {
		return fault.WithHint(err, "set TMPDIR to a folder that you may write to")
	}
	defer os.RemoveAll(private)
	if kubeconfig == "" {
		kubeconfig = filepath.Join(private, "kubeconfig")
	}
	remove, err := server.WriteKubeconfig(kubeconfig)
	if err != nil {
		return err
	}
	defer remove()
	kubeconfig, _ = filepath.Abs(kubeconfig) // the file was just made there
	client := exec.CommandContext(ctx, command[0], command[1:]...)
	client.Stdin, client.Stdout, client.Stderr = a.Stdin, a.Environment.Stdout, a.Stderr
	client.Env = append(slices.DeleteFunc(os.Environ(), namesACluster), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Join(private, "cache"))
	client.Cancel, client.WaitDelay = func() error { return client.Process.Signal(syscall.SIGTERM) }, time.Second
	err = client.Run()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return exitStatus(128 + int(status.Signal())) // as a shell tells it
		}
		return exitStatus(ended.ExitCode())
	}
	return err
}

// namesACluster reports whether a variable outranks the kubeconfig, and so would lead to a real cluster.
func namesACluster(variable string) bool {
	return strings.HasPrefix(variable, "HELM_KUBE") || strings.HasPrefix(variable, "KUBERNETES_MASTER=")
}
