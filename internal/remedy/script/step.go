package script

import (
	"slices"
	"strings"
)

// Step is some lines of a script. Only this package's functions should make one. The zero Step does nothing.
type Step []string

// Steps joins steps into one.
func Steps(steps ...Step) Step { return slices.Concat(steps...) }

func words(function string, args ...string) string {
	var line strings.Builder
	line.WriteString(function)
	for _, arg := range args {
		line.WriteByte(' ')
		line.WriteString(quoted(arg))
	}
	return line.String()
}

func call(function string, args ...string) Step { return Step{words(function, args...)} }

// inFolder is the word for a file of the plan, after a prefix such as "--patch-file=".
func inFolder(prefix, path string) string { return ` "` + prefix + `$dir/` + path + `"` }

// batchSize keeps one call of kubectl, and the runner's search of its answer, small.
const batchSize = 100

func inBatches(function string, objects []*Object) (step Step) {
	for batch := range slices.Chunk(objects, batchSize) {
		step = append(step, words(function, numbersOf(batch)...))
	}
	return step
}

func numbersOf(objects []*Object) (numbers []string) {
	for _, o := range objects {
		numbers = append(numbers, o.number)
	}
	return numbers
}

// Begin names the steps that follow.
func Begin(name string) Step { return call("begin", name) }

// Say prints a line. Like Warn and Stop it prints the text as it is, so name an object by its ID.
func Say(text string) Step { return call("say", text) }

// Warn says that something is not as it should be. The script repeats it at its end, and exits 3.
func Warn(text string) Step { return call("warn", text) }

// Stop ends the script with exit status 1. The text says why, and what to do.
func Stop(text string) Step { return call("stop", text) }

// Look reads the objects, for the conditions that follow. A CRD must be looked up, or created, before its objects.
func Look(objects ...*Object) Step { return inBatches("look", objects) }

// Survey runs kubectl, which must print lines of a key, a space and a value. Surveyed searches the last survey.
func Survey(args ...string) Step { return call("survey", args...) }

// Create looks the objects up, and creates those that do not exist. One whose manifest was deleted is a warning.
func Create(objects ...*Object) Step { return inBatches("create", objects) }

// Omit makes Create pass over an object, in this run.
func Omit(o *Object) Step { return Note(o, "omitted") }

// Alter has Create send an object's manifest with a merge patch applied, in this run.
func Alter(o *Object, patch JSON) Step { return call("alter", o.number, string(patch)) }

// Establish waits for CRDs.
func Establish(crds ...*Object) Step { return inBatches("establish", crds) }

// Note keeps a plain word with an object until this run ends, for Noted.
func Note(o *Object, word string) Step { return call("note", o.number, word) }

// Mark keeps a plain word with an object's UID, for Marked in later runs too. A dry run keeps nothing.
func Mark(o *Object, word string) Step { return call("mark", o.number, word) }

// Unmark takes a Mark back.
func Unmark(o *Object, word string) Step { return call("unmark", o.number, word) }

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitzero"`
}

// JSON is a patch that stands in the script itself. It must be short and hold nothing secret.
type JSON string

// Patch is a change of one object.
type Patch struct {
	// What ends "would ...", "done, ..." and "cannot ...", and is followed by the object's ID.
	What string
	// Body is a JSON patch if it is JSON, a list of operations or a function that makes one when it is written.
	// Otherwise it is a merge patch, which may be Later. With none, the object's manifest is one.
	Body any
	// Flags are kubectl's, such as --subresource=status.
	Flags []string
}

// Patch changes an object, and looks it up anew. The script stops if the API server refuses.
func (s *Script) Patch(o *Object, patch Patch) Step {
	send := func(kind string, more ...string) string {
		return words("change", slices.Concat([]string{patch.What + ": " + o.ID, "ask", o.number, "patch", "--type=" + kind}, patch.Flags, more)...)
	}
	switch body := patch.Body.(type) {
	case JSON:
		return Step{send("json", "--patch="+string(body))}
	case []Operation:
		return Step{send("json") + inFolder("--patch-file=", s.attach("patches", o, Unstructured(body)))}
	case func() []Operation:
		return Step{send("json") + inFolder("--patch-file=", s.attach("patches", o, Later(func() any { return Unstructured(body()) })))}
	case nil:
		return Step{send("merge") + inFolder("--patch-file=", o.File)}
	}
	return Step{send("merge") + inFolder("--patch-file=", s.attach("patches", o, patch.Body))}
}

// Unstructured returns operations as they are written in a patch.
func Unstructured(operations []Operation) (list []any) {
	for _, operation := range operations {
		item := map[string]any{"op": operation.Op, "path": operation.Path}
		if operation.Op != "remove" {
			item["value"] = operation.Value
		}
		list = append(list, item)
	}
	return list
}

// Amendment is a change that is worked out when the script runs, by `etcdscope recover --undo-step`.
type Amendment struct {
	// What is as in Patch. Manager is the field manager, and Changes the text of the file that etcdscope reads.
	What, Manager string
	Changes       []byte
}

// NotAmended is Noted of an object of which an Amend has left something.
const NotAmended = "left"

// Amend changes an object that exists, and returns the path of its file too. A refusal is a warning, so that the others go on.
func (s *Script) Amend(o *Object, a Amendment) (step Step, file string) {
	file = "changes/" + o.stem + ".json"
	s.files = append(s.files, File{Path: file, content: s.shelf.keep(a.Changes)})
	return call("amend", o.number, a.What+": "+o.ID, a.Manager, file), file
}

// Delete asks for an object's deletion, and does not wait. Put it under HasUID, just after a Look.
func Delete(o *Object, flags ...string) Step {
	return call("change", append([]string{"delete: " + o.ID, "on", o.number, "delete", "--wait=false", "--ignore-not-found"}, flags...)...)
}

// Owner is the object that an ownerReference now means.
type Owner struct {
	Object *Object
	// Members is the reference as JSON, without its braces and its uid.
	Members string
}

// Link replaces an object's ownerReferences by those of the owners that are Alive.
func Link(o *Object, owners []Owner) Step {
	args := []string{"link to its owners: " + o.ID, "link", o.number}
	for _, owner := range owners {
		args = append(args, owner.Object.number, owner.Members)
	}
	return call("change", args...)
}
