package script

import (
	"crypto/rand"
	"strings"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
)

// variableMark stands before and after a variable's name in a text. It is random, so no stored text has it.
var variableMark = rand.Text()

func variable(name string) string { return variableMark + name + variableMark }

// Found, in a message, stands for what Surveyed or AnyKept found.
var Found = variable("found")

// quoted makes one word of a text, with the values of its variables.
func quoted(text string) string {
	if !strings.Contains(text, variableMark) {
		return command.Quote(text)
	}
	var word strings.Builder
	for i, part := range strings.Split(text, variableMark) {
		if i%2 == 1 {
			word.WriteString(`"$` + part + `"`)
		} else if part != "" {
			word.WriteString(command.Quote(part))
		}
	}
	return word.String()
}

// Arguments are what differs between the calls of a routine. Their names must not be those of the runner's variables.
type Arguments struct{ assignments []string }

// Text returns what stands for a text in the routine.
func (a *Arguments) Text(name, text string) string {
	a.assignments = append(a.assignments, name+"="+quoted(text))
	return variable(name)
}

// Object returns what stands for an object in the routine, where it can get no file of its own.
func (a *Arguments) Object(name string, o *Object) *Object {
	return &Object{number: a.Text(name, o.number), ID: a.Text(name+"_id", o.ID)}
}

// Call runs steps that are written only once, so that a reader checks them once. Only the first body of each name is used.
func (s *Script) Call(name string, a Arguments, body func() Step) Step {
	if !s.routines[name] {
		s.routines[name], s.functions = true, Steps(s.functions, Step{name + "() {"}, body(), Step{"}"})
	}
	return Step{strings.Join(a.assignments, " "), name}
}
