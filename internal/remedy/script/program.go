package script

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Path is an argument that names a file in the plan's folder, after a prefix such as "--before=".
type Path struct{ Prefix, File string }

// Succeeds runs a printed command, also in a dry run, with these arguments at its end. Its kubectl uses the script's context.
func Succeeds(command report.Command, paths ...Path) Condition {
	line := command.String()
	for _, path := range paths {
		line += inFolder(path.Prefix, path.File)
	}
	return Condition{"(in_context && " + line + ")"}
}

// Quietly hides what a condition prints, but not its errors.
func Quietly(c Condition) Condition { return Condition{"{ " + c.test + "; } >/dev/null"} }

// Prints runs a printed command, and holds if that is its output.
func Prints(command report.Command, text string) Condition {
	return Condition{`[ "$(in_context && ` + command.String() + `)" = ` + quoted(text) + " ]"}
}

// HasFile holds if the plan's folder has a file.
func HasFile(name string) Condition { return Condition{"[ -e" + inFolder("", name) + " ]"} }

// Until repeats steps, a second apart, until a condition holds or so many seconds have passed.
func Until(c Condition, seconds int, steps ...Step) Step {
	head := fmt.Sprintf(`until %s || [ "$waited" -ge %d ]; do`, c.test, seconds)
	return Steps(Step{"waited=0", head, "sleep 1", "waited=$((waited + 1))"}, Steps(steps...), Step{"done"})
}

// EndOfInput follows the output of PatchEach's command, if that has succeeded.
const EndOfInput = `"end"`

// PatchEach gives a command's output to `etcdscope patches`, with a job, and sends the Batches that it prints.
// It fails if that exits 3, or if patches are refused in every round. what is followed by the number of objects.
func (s *Script) PatchEach(what string, read report.Command, job string) Condition {
	name := "read_" + strconv.Itoa(len(s.functions)+1)
	path := "jobs/" + name + ".json"
	s.functions = append(s.functions, name+"() { "+read.String()+"; }")
	s.files = append(s.files, File{Path: path, Text: job + "\n"})
	return test("patch_each", what, path, name)
}

// PatchedNone holds if the last PatchEach had nothing to send, in its only round.
func PatchedNone() Condition { return Condition{`[ "$round $total" = "1 0" ]`} }

// Batches are JSON patches, each with all the objects that it fits.
type Batches struct {
	// Postponed counts the objects that must be read again.
	Postponed int

	order   []batch
	objects map[batch][]Name
}

type batch struct{ manager, patch string }

// Add gives an object a patch. The manager must have no line break.
func (b *Batches) Add(name Name, manager string, operations []Operation) {
	patch, _ := json.Marshal(append([]Operation{}, operations...)) // its values came from JSON
	key := batch{manager, string(patch)}
	if b.objects == nil {
		b.objects = map[batch][]Name{}
	}
	if b.objects[key] == nil {
		b.order = append(b.order, key)
	}
	b.objects[key] = append(b.objects[key], name)
}

// Print writes what the runner's patch_each reads.
func (b *Batches) Print(to io.Writer) error {
	const most = 1000
	var text strings.Builder
	for _, key := range b.order {
		for names := range slices.Chunk(b.objects[key], most) {
			fmt.Fprintf(&text, "%d\n%s\n%s\n", len(names), key.manager, key.patch)
			for _, name := range names {
				stub, _ := json.Marshal(name.stub()) // it holds only strings
				text.Write(stub)
			}
			text.WriteByte('\n')
		}
	}
	if b.Postponed > 0 {
		fmt.Fprintf(&text, "%d\n\n\n\n", b.Postponed)
	}
	_, err := io.WriteString(to, text.String())
	return err
}
