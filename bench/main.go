// Command bench measures etcdscope on large generated stores, as ratios taken in one run.
// `make bench` runs it with the programs that it needs. It reads /proc, so it is for Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var (
	etcdscope = flag.String("etcdscope", "etcdscope", "the binary to measure")
	etcd      = flag.String("etcd", "etcd", "etcd 3.7, which has the range stream")
	etcdOld   = flag.String("etcd-old", "", "an etcd without the range stream")
	etcdctl   = flag.String("etcdctl", "etcdctl", "etcdctl")
	objects   = flag.Int("objects", 1_000_000, "objects in the large store; the small one has a tenth")
	floorOf   = flag.String("floor", "", "only do the least that reading this snapshot takes")
	logOf     = flag.String("log-floor", "", "only do the least that reading this data directory's log takes")
)

func main() {
	flag.Parse()
	if *floorOf != "" {
		floor(*floorOf)
		return
	}
	if *logOf != "" {
		logFloor(*logOf)
		return
	}
	dir := must(os.MkdirTemp("", "etcdscope-bench-"))
	defer os.RemoveAll(dir)
	large, small, migrated := filepath.Join(dir, "large.db"), filepath.Join(dir, "small.db"), filepath.Join(dir, "migrated.db")
	grow(large, *objects, "v1beta1")
	grow(small, *objects/10, "v1beta1")
	grow(migrated, *objects/10, "v1")

	fmt.Printf("%d objects, %d MB; medians of %d runs\n\n", *objects, must(os.Stat(large)).Size()/1e6, runs)
	fmt.Printf("%-44s %8s %8s  %s\n", "", "seconds", "heap MB", "ratio")
	files(dir, large, small, migrated)
	shapes(dir)
	fleet(dir)
	replayCost(dir)
	live("etcd 3.7, range stream", *etcd, filepath.Join(dir, "stream"), small)
	if *etcdOld != "" {
		live("older etcd, pages", *etcdOld, filepath.Join(dir, "pages"), small)
	}
}

func files(dir, large, small, migrated string) {
	ours := func(args ...string) cost { return measure(0, *etcdscope, args...) }
	summary := func(store string) cost { return ours("audit", "--summary", "-o", "json", "-f", store) }

	least := measure(0, must(os.Executable()), "-floor", large)
	least.print("floor: checksum and newest revisions", "")
	audit := summary(large)
	audit.print("audit --summary -o json", audit.over(least, "floor"))
	full := ours("audit", "-o", "json", "-f", large)
	full.print("audit -o json", full.over(least, "floor"))
	for _, command := range []string{"du", "verify zones", "get widget w1"} {
		c := ours(append(strings.Fields(command), "-f", large)...)
		c.print(command, c.over(audit, "audit"))
	}
	archive := filepath.Join(dir, "evidence.tar.gz")
	once(0, *etcdscope, "evidence", "create", archive, "-f", large).print("evidence create (one run)", "")
	once(0, *etcdscope, "evidence", "verify", archive, "-f", large).print("evidence verify, with the store (one run)", "")
	if auger, err := exec.LookPath("auger"); err == nil {
		c := once(0, auger, "analyze", "-f", large)
		c.print("auger analyze (one run)", c.over(least, "floor"))
	}

	serving(dir, large, audit)

	tenth := summary(small)
	tenth.print("audit --summary, a tenth of the objects", fmt.Sprintf("the whole takes %.1f× the time, %.1f× the heap", audit.seconds/tenth.seconds, audit.heapMB/tenth.heapMB))
	defaults := ours("audit", "--summary", "--builtin-defaults", "-o", "json", "-f", small)
	defaults.print("the same, with --builtin-defaults", defaults.over(tenth, "audit"))
	diff := ours("diff", small, migrated, "-o", "json")
	diff.print("diff of those, 40% rewritten", diff.over(tenth, "audit"))
	ours("--help").print("--help", "")
	salvage(large, audit)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check panics, and does not exit, so that servers are stopped and gigabytes removed.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
