// Package scripttest runs a plan's script in sh, where `make test` has no kubectl and no cluster.
// The test binary stands in for kubectl, over objects in a file. The scenarios in e2e run the real one.
package scripttest

import (
	"cmp"
	"crypto/rand"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/template"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// ClusterUID is that of the stand-in's namespace kube-system.
const ClusterUID = "the-cluster"

const stateVariable = "SCRIPTTEST_CLUSTER"

// Cluster is what the stand-in keeps.
type Cluster struct {
	// Objects are by kind and name, as in "ConfigMap/cart".
	Objects map[string]map[string]any
	// Calls has the verb of each call.
	Calls []string
	// CutAfter names a verb. The script is killed once, when that has been done and before its answer.
	CutAfter string
}

// Main must be called first in TestMain. It does not return where the binary was started as kubectl.
func Main() {
	if filepath.Base(os.Args[0]) != "kubectl" {
		return
	}
	if err := kubectl(os.Getenv(stateVariable), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Save writes a script and its files into a new folder.
func Save(t testing.TB, s *script.Script) (folder string) {
	t.Helper()
	folder = filepath.Join(t.TempDir(), `a "plan", with a comma`)
	for _, file := range append(slices.Collect(s.Files()), script.File{Path: script.FileName, Text: string(s.Text())}) {
		path := filepath.Join(folder, file.Path)
		testkit.Check(t, errors.Join(file.Err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(file.Text), 0o600)))
	}
	return folder
}

// Run runs the script in a folder. It must end with a status, which is -1 if it is killed, and print each of the texts.
func (c *Cluster) Run(t testing.TB, folder, options string, status int, texts ...string) {
	t.Helper()
	bin := t.TempDir()
	self, err := os.Executable()
	state := filepath.Join(bin, "cluster.json")
	c.Calls = nil
	testkit.Check(t, errors.Join(err, os.Symlink(self, filepath.Join(bin, "kubectl")), c.save(state)))
	command := exec.CommandContext(t.Context(), "sh", append([]string{filepath.Join(folder, script.FileName)}, strings.Fields(options)...)...)
	command.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + bin, stateVariable + "=" + state}
	command.Dir, command.SysProcAttr = bin, &syscall.SysProcAttr{Setpgid: true}
	output, _ := command.CombinedOutput() // the status is checked below
	testkit.Check(t, c.load(state))
	missing := slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(string(output), text) })
	if got := command.ProcessState.ExitCode(); got != status || len(missing) > 0 {
		t.Fatalf("exit status %d, want %d and %q in\n%s", got, status, missing, output)
	}
}

func (c *Cluster) save(path string) error {
	text, err := json.Marshal(c)
	return cmp.Or(err, os.WriteFile(path, text, 0o600))
}

func (c *Cluster) load(path string) error {
	text, err := os.ReadFile(path)
	*c = Cluster{}
	if err = cmp.Or(err, json.Unmarshal(text, c)); c.Objects == nil {
		c.Objects = map[string]map[string]any{}
	}
	return err
}

// call is one command line.
type call []string

func (c call) flag(prefix string) string {
	for _, word := range c {
		if value, found := strings.CutPrefix(word, prefix); found {
			return value
		}
	}
	return ""
}

func kubectl(state string, args call) error {
	switch {
	case args[0] == "config":
		return errors.New("there is no context")
	case slices.Contains(args, "kube-system"):
		fmt.Print(ClusterUID)
		return nil
	case slices.Contains(args, "--local"):
		return args.patchLocally()
	}
	var c Cluster
	if err := c.load(state); err != nil {
		return err
	}
	items, refusal := c.serve(args)
	c.Calls = append(c.Calls, args[0])
	cut := c.CutAfter == args[0]
	if cut {
		c.CutAfter = ""
	}
	if err := c.save(state); err != nil || cut {
		// Run gave the script a process group of its own.
		return cmp.Or(err, syscall.Kill(0, syscall.SIGKILL))
	}
	return cmp.Or(args.print(items), refusal)
}

func (c call) files() []string {
	paths, _ := csv.NewReader(strings.NewReader(c.flag("--filename="))).Read()
	return paths
}

func (c call) patchLocally() error {
	text, err := io.ReadAll(os.Stdin)
	if paths := c.files(); paths != nil {
		text, err = os.ReadFile(paths[0])
	}
	object, malformed := yaml.YAMLToJSON(text)
	patched, refusal := c.patch(object)
	fmt.Printf("%s\n", patched)
	return cmp.Or(err, malformed, refusal)
}

func (c *Cluster) serve(args call) (items []any, refusal error) {
	paths := args.files()
	if paths == nil { // a list of every object
		for _, object := range c.Objects {
			items = append(items, object)
		}
	}
	for _, path := range paths {
		var u unstructured.Unstructured
		text, err := os.ReadFile(path)
		if err = cmp.Or(err, yaml.Unmarshal(text, &u.Object)); err != nil {
			return nil, err
		}
		object, err := c.do(args, u)
		if refusal = cmp.Or(refusal, err); object != nil {
			items = append(items, object)
		}
	}
	return items, refusal
}

func (c *Cluster) do(args call, u unstructured.Unstructured) (answer map[string]any, _ error) {
	key := u.GetKind() + "/" + u.GetName()
	switch object := c.Objects[key]; {
	case args[0] == "create" && object != nil, args[0] == "patch" && object == nil:
		return nil, fmt.Errorf("cannot %s %s", args[0], key)
	case args[0] == "create":
		metadata, _ := u.Object["metadata"].(map[string]any)
		metadata["uid"] = rand.Text()
		if u.Object["data"] != nil || u.Object["spec"] != nil { // an object with only a name has no manager
			metadata["managedFields"] = []any{map[string]any{"manager": args.flag("--field-manager=")}}
		}
		c.Objects[key] = u.Object
	case args[0] == "delete":
		delete(c.Objects, key)
	case args[0] == "patch":
		text, err := json.Marshal(object)
		patched, refusal := args.patch(text)
		if err = cmp.Or(err, refusal, json.Unmarshal(patched, &answer)); err != nil {
			return nil, err
		}
		c.Objects[key] = answer
	}
	return c.Objects[key], nil
}

func (c call) patch(object []byte) ([]byte, error) {
	patch := []byte(c.flag("--patch="))
	if len(patch) == 0 {
		text, err := os.ReadFile(c.flag("--patch-file="))
		if err != nil {
			return nil, err
		}
		if patch, err = yaml.YAMLToJSON(text); err != nil {
			return nil, err
		}
	}
	if c.flag("--type=") == "merge" {
		return jsonpatch.MergePatch(object, patch)
	}
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	return operations.Apply(object)
}

func (c call) print(items []any) error {
	text := c.flag("go-template=")
	if path := c.flag("go-template-file="); path != "" {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		text = string(content)
	}
	if text == "" && len(items) == 1 {
		return json.NewEncoder(os.Stdout).Encode(items[0])
	}
	parsed, err := template.New("").Parse(text)
	if err != nil {
		return err
	}
	return parsed.Execute(os.Stdout, map[string]any{"kind": "List", "items": items})
}
