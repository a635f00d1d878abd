// Command etcdscope is a read-only inspector of what Kubernetes keeps in etcd.
package main

import (
	"os"

	"github.com/etcdscope/etcdscope/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], cli.Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, NodeRoot: "/"}))
}
