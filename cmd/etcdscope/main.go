// Command etcdscope is a read-only inspector of what Kubernetes keeps in etcd.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/startup"
)

func main() {
	cobra.OnInitialize(startup.Done)
	os.Exit(cli.Main(os.Args[1:], cli.Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, NodeRoot: "/"}))
}
