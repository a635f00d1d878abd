// Package cmdline reads the command lines of a control plane's programs. They are the same
// in a static Pod's manifest on a node, and in its mirror Pod in the store.
package cmdline

import (
	"slices"
	"strings"

	"github.com/google/shlex"
)

// Flags holds every value that a command line gives each flag.
type Flags map[string][]string

// Parse reads both --flag=value and --flag value.
func Parse(words []string) Flags {
	parsed := Flags{}
	for i, word := range words {
		if !strings.HasPrefix(word, "--") {
			continue
		}
		name, value, joined := strings.Cut(word[2:], "=")
		if !joined && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		name = strings.ReplaceAll(name, "_", "-")
		parsed[name] = append(parsed[name], strings.TrimRight(value, ";"))
	}
	return parsed
}

// Last is the value of a flag that takes one.
func (f Flags) Last(name string) string {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// List is the value of a flag that takes many, which add up when it is repeated.
func (f Flags) List(name string) []string {
	return strings.FieldsFunc(strings.Join(f[name], ","), func(r rune) bool { return r == ',' })
}

// ShellWords splits a script. It keeps the words before a quote that is never closed.
func ShellWords(script string) []string {
	words, _ := shlex.Split(strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(script))
	return words
}

// Container is the part of a Pod's container that says how its program is run.
type Container struct {
	Name, Image   string
	Command, Args []string
	Env           []struct{ Name, Value string }
}

// Words returns the command line, with variables expanded and any script of `sh -c` split up.
func (c Container) Words() (words []string) {
	var byKubelet, byShell []string
	for _, variable := range c.Env {
		byKubelet = append(byKubelet, "$("+variable.Name+")", variable.Value)
		byShell = append(byShell, "${"+variable.Name+"}", variable.Value)
	}
	kubelet, shell := strings.NewReplacer(byKubelet...), strings.NewReplacer(byShell...)
	for _, word := range slices.Concat(c.Command, c.Args) {
		word = kubelet.Replace(word)
		if isScript := !strings.HasPrefix(word, "-") && strings.ContainsAny(word, " \t\n"); isScript {
			words = append(words, ShellWords(shell.Replace(word))...)
		} else {
			words = append(words, word)
		}
	}
	return words
}

// Flags parses the command line.
func (c Container) Flags() Flags { return Parse(c.Words()) }

// Variable returns an environment variable, which a script may set too.
func (c Container) Variable(name string) (value string, set bool) {
	for _, variable := range c.Env {
		if variable.Name == name {
			value, set = variable.Value, true
		}
	}
	for _, word := range c.Words() {
		if assigned, ok := strings.CutPrefix(word, name+"="); ok {
			value, set = strings.TrimRight(assigned, ";"), true
		}
	}
	return value, set
}
