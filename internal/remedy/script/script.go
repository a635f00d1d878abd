// Package script writes a plan that the user runs: a folder with apply.sh, which needs only sh and kubectl.
//
// apply.sh is runner.sh, the same in every plan, and then the plan's steps. The runner knows how to look, create and
// patch, and nothing of volumes or migrations. What to do in which case is decided here in Go, as steps under conditions:
//
//	s := script.New(script.Purpose{About: "It takes back one change.", ClusterUID: uid})
//	cart := s.Mention(script.Name{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "cart"}, nil)
//	s.Do(script.Begin("workloads"), script.Look(cart), script.First(
//		script.When(script.Not(script.Exists(cart)), script.Warn(cart.ID+" is gone")),
//		script.When(s.Holds(cart, isGood), script.Say("skipped, it is as it was: "+cart.ID)),
//		script.When(s.Holds(cart, isBad), s.Patch(cart, script.Patch{What: "set back", Body: append(isBad, setGood...)})),
//		script.Otherwise(script.Warn(cart.ID+" was edited again")),
//	))
//
// Every script checks the cluster first, and has --dry-run, --context and --other-cluster. It exits 1 at a Stop or
// at a write that fails, and 3 after a Warn. A dry run only names each write, so a later condition does not see it.
//
// A script must be safe to run twice, and to cut off anywhere. So put each write under a condition that the
// cluster answers, as above. Where the cluster cannot tell, use Mark and Marked.
//
// Text enters apply.sh only as quoted words. Manifests, and patches with an object's values, are in files whose names
// are made here. The runner keeps nothing of an object in a variable, so its time grows with the plan and no faster.
package script

import (
	_ "embed"
	"fmt"
	"iter"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/safetext"
)

//go:embed runner.sh
var runner string

// FileName is the script's name in its folder.
const FileName = "apply.sh"

// Manager is the field manager under which a script creates objects.
const Manager = "kubectl-etcdscope"

// Purpose is what a script says of itself.
type Purpose struct {
	// About and Statuses are the text of --help, before and after the options.
	About, Statuses string
	Options         []Option
	// Incomplete heads the warnings at the end.
	Incomplete string
	// ClusterUID is that of the namespace kube-system. The script refuses any other cluster.
	ClusterUID string
	// Detail is a Go template that kubectl runs on each object that is looked up, for Shows. It must print no line break.
	Detail string
}

// Option is a flag of a script, with no value.
type Option struct{ Flag, Help string }

// Script is a plan's steps, and the files that they read.
type Script struct {
	purpose Purpose
	objects int
	// list has a line for each object, which the runner's load reads.
	list strings.Builder
	// functions are declared before the steps.
	functions, steps Step
	routines         map[string]bool
	files            []File
	shelf            shelf
}

// File is a document that the script reads.
type File struct {
	Path, Text string
	// Err is set if the text could not be made.
	Err error
	// content is unstructured, and becomes the text as YAML.
	content any
}

// Later is a file's content that is made only when the file is written, so that a plan need not hold them all.
type Later func() any

// Written is what a Later returns if it has the text already.
type Written string

// New starts a script.
func New(purpose Purpose) *Script {
	return &Script{purpose: purpose, routines: map[string]bool{}, files: []File{
		{Path: "usage.txt", Text: purpose.usage()},
		{Path: "objects/template", Text: fmt.Sprintf(lookupTemplate, Manager, purpose.Detail)},
	}}
}

// lookupTemplate prints what the runner's ask reads.
const lookupTemplate = `{{define "one"}}{{.apiVersion}} {{.kind}} {{with .metadata}}{{with .namespace}}{{urlquery .}}/{{end}}{{urlquery .name}}|` +
	`{{.uid}}|{{if .deletionTimestamp}}1{{end}}|{{range .managedFields}}{{with .manager}}{{if eq . %q}}1{{end}}{{end}}{{else}}none{{end}}|{{end}}%s{{"\n"}}{{end}}` +
	`{{if eq .kind "List"}}{{range .items}}{{template "one" .}}{{end}}{{else}}{{template "one" .}}{{end}}`

func (p Purpose) usage() string {
	options := append([]Option{
		{"--dry-run", "only read the cluster, and say what would be done"},
		{"--context NAME", "use this context of kubectl, and not the current one"},
		{"--other-cluster", "go on although this is not the cluster that the objects came from"},
	}, p.Options...)
	var line, list string
	for _, option := range options {
		line += " [" + option.Flag + "]"
		list += fmt.Sprintf("  %-17s %s\n", option.Flag, option.Help)
	}
	return fmt.Sprintf("usage: sh %s%s\n\n%s\n\n%s\nIt needs kubectl 1.24 or later.\nExit status: %s\n",
		FileName, line, p.About, list, p.Statuses)
}

// Object is an object that a script knows.
type Object struct {
	// ID names it in messages. File is the path of its manifest.
	ID, File     string
	number, stem string
	files        int
}

// Name is all that kubectl needs to find an object.
type Name struct{ APIVersion, Kind, Namespace, Name string }

// NameOf returns the name in a manifest.
func NameOf(manifest map[string]any) Name {
	u := unstructured.Unstructured{Object: manifest}
	return Name{u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()}
}

// ID names the object in messages, with no character that a terminal acts on.
func (n Name) ID() string {
	return strings.ReplaceAll(url.QueryEscape(n.APIVersion), "%2F", "/") + " " + url.QueryEscape(n.Kind) + " " + Escape(n.Namespace, n.Name)
}

// trait is the runner's word for an object that it must create with care.
func (n Name) trait() string {
	switch kind := n.APIVersion + " " + n.Kind; {
	case kind == "batch/v1 Job" || kind == "v1 Pod":
		return "once" // it may delete itself when it has run, and must not run twice
	case kind == "v1 ServiceAccount" && n.Name == "default":
		return "raced" // a controller makes it too, with no manager
	}
	return ""
}

func (n Name) stub() any {
	var stub unstructured.Unstructured
	stub.SetAPIVersion(n.APIVersion)
	stub.SetKind(n.Kind)
	stub.SetNamespace(n.Namespace)
	stub.SetName(n.Name)
	return stub.Object
}

// Add declares an object that the script may create. crd is nil for a built-in one, or if the CRD is known to exist.
func (s *Script) Add(manifest map[string]any, crd *Object) *Object {
	return s.declare("manifests", NameOf(manifest), manifest, crd)
}

// AddLater is Add for a manifest that is not held.
func (s *Script) AddLater(name Name, manifest Later, crd *Object) *Object {
	return s.declare("manifests", name, manifest, crd)
}

// Mention declares an object that the script does not create.
func (s *Script) Mention(name Name, crd *Object) *Object {
	return s.declare("lookups", name, Later(name.stub), crd)
}

func inFileName(r rune) rune {
	if r = unicode.ToLower(r); 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
		return r
	}
	return '_'
}

func (s *Script) declare(folder string, n Name, manifest any, crd *Object) *Object {
	const longestName = 120
	s.objects++
	name := strings.Map(inFileName, n.Kind+"-"+n.Name)
	o := &Object{
		ID:     n.ID(),
		number: strconv.Itoa(s.objects),
		stem:   fmt.Sprintf("%04d-%.*s", s.objects, longestName, name),
	}
	o.File = folder + "/" + o.stem + ".yaml"
	var crdNumber string
	if crd != nil {
		crdNumber = crd.number
	}
	s.list.WriteString(strings.Join([]string{o.File, crdNumber, n.trait(), o.ID}, "|") + "\n")
	s.files = append(s.files, File{Path: o.File, content: manifest})
	return o
}

// Escape spells NAMESPACE/NAME as a template's urlquery does.
func Escape(namespace, name string) string {
	return report.ObjectName{Namespace: url.QueryEscape(namespace), Name: url.QueryEscape(name)}.Path()
}

// attach adds a file that belongs to an object, and returns its path.
func (s *Script) attach(folder string, o *Object, content any) string {
	o.files++
	path := fmt.Sprintf("%s/%s.%d.yaml", folder, o.stem, o.files)
	s.files = append(s.files, File{Path: path, content: content})
	return path
}

// Do adds steps to the end of the script.
func (s *Script) Do(steps ...Step) { s.steps = append(s.steps, Steps(steps...)...) }

// Files yields what the script reads, and makes each Later on the way.
func (s *Script) Files() iter.Seq[File] {
	return func(yield func(File) bool) {
		var buffer []byte
		for _, file := range s.files {
			if later, ok := file.content.(Later); ok {
				file.content = later()
			}
			switch content := file.content.(type) {
			case nil:
			case error:
				file.Err = content
			case Written:
				file.Text = string(content)
			default:
				buffer, file.Err = safetext.AppendYAML(buffer[:0], content)
				file.Text = string(buffer)
			}
			file.content = nil
			if !yield(file) {
				return
			}
		}
		yield(File{Path: "objects/list", Text: s.list.String()})
	}
}

// FileCount returns the number of Files.
func (s *Script) FileCount() int { return len(s.files) + 1 }

// Text returns the script.
func (s *Script) Text() []byte {
	var flags []string
	for _, option := range s.purpose.Options {
		flags = append(flags, option.Flag)
	}
	start := Step{words("start", "usage.txt", strings.Join(flags, " ")) + ` "$@"`}
	lines := Steps(Step{runner, "# The plan."}, s.functions, start, call("check_cluster", s.purpose.ClusterUID), s.steps, call("finish", s.purpose.Incomplete))
	size := 0
	for depth, line := range indented(lines) {
		size += depth + len(line) + 1
	}
	text := make([]byte, 0, size)
	for depth, line := range indented(lines) {
		for range depth {
			text = append(text, '\t')
		}
		text = append(append(text, line...), '\n')
	}
	return text
}

// indented yields each line with the number of functions, branches and loops around it.
func indented(lines Step) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		depth := 0
		for _, line := range lines {
			word, _, _ := strings.Cut(line, " ")
			if word == "elif" || word == "else" || word == "fi" || word == "done" || line == "}" {
				depth--
			}
			if !yield(depth, line) {
				return
			}
			if word == "if" || word == "elif" || word == "else" || word == "until" || strings.HasSuffix(line, "() {") {
				depth++
			}
		}
	}
}

// Command runs the script in a folder.
func Command(folder string) report.Command {
	path := filepath.Join(folder, FileName)
	if strings.HasPrefix(path, "-") || strings.HasPrefix(path, "+") {
		path = "./" + path
	}
	return command.New("sh", path)
}
