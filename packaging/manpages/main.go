// Command manpages writes a man page for each command into a folder. SOURCE_DATE_EPOCH dates them.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/version"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpages FOLDER")
	}
	root := cli.Manual()
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Section: "1", Source: "etcdscope " + version.Release, Manual: "etcdscope manual"}
	if err := doc.GenManTree(root, header, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
