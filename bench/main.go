// Command bench measures every command of etcdscope on generated stores, and prints the figures of docs/performance.md.
// `make bench` runs it with the programs that it needs. It reads /proc, so it is for Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	etcdscope = flag.String("etcdscope", "etcdscope", "the binary to measure")
	etcd      = flag.String("etcd", "etcd", "etcd 3.7, which has the range stream")
	etcdOld   = flag.String("etcd-old", "etcd", "etcd 3.4, which has not")
	etcdctl   = flag.String("etcdctl", "etcdctl", "etcdctl")

	onlyShape   = flag.String("shape", "", "only the shapes that this regular expression matches; the log counts as one")
	onlyCommand = flag.String("command", "", "only the commands that this one matches; load, live and replay count as such")
	maxTime     = flag.Duration("max-time", 30*time.Second, "stop a command after this long")
	maxMB       = flag.Float64("max-mb", 1500, "stop a command at this much heap")
)

// A command is a row of the table. The words in capitals are filled in, and -f STORE is added unless STORE or -f is there.
type command struct {
	name, words string
	// perObject marks work that takes minutes for a million objects, and is left out there.
	perObject bool
}

var commands = []command{
	{name: "audit --summary", words: "audit --summary -o json"},
	{name: "audit -o html", words: "audit -o html"},
	{name: "audit --salvage", words: "audit --summary -o json --salvage"},
	{name: "audit --validate", words: "audit --summary -o json --validate", perObject: true},
	{name: "fleet", words: "fleet STORE"},
	{name: "get", words: "get k0s o0 -n apps"},
	{name: "get --export", words: "get --all -n apps --export --reveal"},
	{name: "ls --at", words: "ls namespaces --at 1s"},
	{name: "serve", words: "serve -f STORE -- true"},
	{name: "diff -o unified", words: "diff -o unified --before-revision BEFORE"},
	{name: "evidence create", words: "evidence create OUT/evidence.tar.gz"},
	{name: "evidence verify", words: "evidence verify OUT/evidence.tar.gz"},
	{name: "migrate", words: "migrate OUT/migration --all"},
	{name: "preflight", words: "preflight OUT/crd.json --server-side"},
	{name: "preflight --kubernetes", words: "preflight --kubernetes 1.37"},
	{name: "snapshot --revision", words: "snapshot OUT/before.db --revision BEFORE"},
	{name: "verify --before", words: "verify --all --before-revision BEFORE"},
	{name: "backups", words: "backups STORE"},
	{name: "du", words: "du"},
	{name: "encryption", words: "encryption"},
	{name: "history", words: "history k0s o0 -n apps"},
	{name: "members", words: "members STORE OUT/before.db"},
	{name: "recover", words: "recover OUT/recovery -n gone --reveal"},
	{name: "recover --undo", words: "recover OUT/undo --undo --reveal --before-revision BEFORE"},
	{name: "timeline", words: "timeline"},
	{name: "who-can", words: "who-can get secrets"},
}

// needs names the commands that read what another has written.
var needs = map[string]string{"evidence verify": "evidence create", "members": "snapshot --revision"}

func chosen(pattern *string, name string) bool { return must(regexp.MatchString(*pattern, name)) }

func main() {
	flag.Parse()
	dir := must(os.MkdirTemp("", "etcdscope-bench-"))
	defer os.RemoveAll(dir)
	t := table{cells: map[string][]string{}, growth: map[string]float64{}}
	var lines []string
	for _, s := range shapes {
		if !chosen(onlyShape, s.name) {
			continue
		}
		log.Print("writing ", s.name)
		folder := must(os.MkdirTemp(dir, s.name))
		small := write(filepath.Join(folder, "small.db"), func(w *writer) { s.fill(w, s.size/10) })
		large := write(filepath.Join(folder, "large.db"), func(w *writer) { s.fill(w, s.size) })
		t.addColumn(s, small, large)
		if s.name == "objects" && chosen(onlyCommand, "load") {
			lines = append(lines, serveLoad(folder, large.path))
		}
		if s.name == "million" && chosen(onlyCommand, "live") {
			lines = append(lines, live("3.7", *etcd, folder, small.path), live("3.4", *etcdOld, folder, small.path))
		}
		check(os.RemoveAll(folder))
	}
	if chosen(onlyShape, "log") && chosen(onlyCommand, "replay") {
		lines = append(lines, replayCost(dir))
	}
	if chosen(onlyShape, "dump") && chosen(onlyCommand, "audit") {
		lines = append(lines, dumpCost(dir))
	}
	if t.shapes != nil {
		t.print()
	}
	for _, line := range lines {
		fmt.Println("-", line)
	}
}

// leastFloor is about what the start of a process takes, in seconds.
const leastFloor = 0.05

// table has a column for each shape. growth is the worst of each command.
type table struct {
	shapes, sizes, floors []string
	cells                 map[string][]string
	growth                map[string]float64
}

func (t *table) addColumn(s shape, small, large store) {
	least := max(leastFloor, processorSeconds(func() { floor(large.path) }))
	t.shapes, t.floors = append(t.shapes, s.name), append(t.floors, fmt.Sprintf("%.2f", least))
	t.sizes = append(t.sizes, fmt.Sprint(must(os.Stat(large.path)).Size()/1e6))
	for _, c := range commands {
		isNeeded := func(later command) bool { return needs[later.name] == c.name && chosen(onlyCommand, later.name) }
		if !chosen(onlyCommand, c.name) && !slices.ContainsFunc(commands, isNeeded) {
			continue
		}
		cell := ""
		if !c.perObject || s.name != "million" {
			spent, tenth := c.on(large), c.on(small)
			if cell = spent.failure; cell == "" {
				cell = fmt.Sprintf("%.*f× %.0f", map[bool]int{true: 1}[spent.processorSeconds < 10*least], spent.processorSeconds/least, spent.heapMB)
			}
			t.growth[c.name] = max(t.growth[c.name], spent.processorSeconds/tenth.processorSeconds)
			log.Printf("%-24s %-12s in %.1f s", c.name, cell, spent.seconds)
		}
		t.cells[c.name] = append(t.cells[c.name], cell)
	}
}

func (c command) on(s store) cost {
	out := s.path + ".out"
	check(os.MkdirAll(out, 0o700))
	check(os.WriteFile(filepath.Join(out, "crd.json"), s.nextCRD, 0o600))
	args := strings.Fields(c.words)
	if !slices.Contains(args, "STORE") {
		args = append(args, "-f", "STORE")
	}
	for i, word := range args {
		args[i] = strings.NewReplacer("STORE", s.path, "BEFORE", fmt.Sprint(s.before), "OUT", out).Replace(word)
	}
	return run(0, *etcdscope, args...)
}

func (t *table) print() {
	row := func(name string, cells []string, last string) {
		fmt.Printf("| %s | %s | %s |\n", name, strings.Join(cells, " | "), last)
	}
	row("", t.shapes, "Worst growth")
	fmt.Println("|---|" + strings.Repeat("--:|", len(t.shapes)+1))
	row("The file, MB", t.sizes, "")
	row("The floor, seconds", t.floors, "")
	for _, c := range commands {
		if cells := t.cells[c.name]; cells != nil {
			row("`"+c.name+"`", cells, fmt.Sprintf("%.0f×", t.growth[c.name]))
		}
	}
	fmt.Println()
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
