package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// share writes "7 of 12 objects are", with the verb in the right number.
func (s subject) share(matched Selection, one, many string) string {
	verb := many
	if matched.Count == 1 {
		verb = one
	}
	return fmt.Sprintf("%d of %s %s", matched.Count, report.Count(s.Objects, "object"), verb)
}

func (s subject) are(matched Selection) string  { return s.share(matched, "is", "are") }
func (s subject) have(matched Selection) string { return s.share(matched, "has", "have") }

// command is an etcdscope command on the store that was read.
func (r *Result) command(subcommand string, operands ...string) report.Command {
	return r.cluster.Flags.Etcdscope(subcommand, operands...)
}

// command is an etcdscope command on this resource.
func (s subject) command(subcommand string, flags ...string) report.Command {
	return s.audit.command(subcommand, s.Name).With(flags...)
}

// some lists the first few items, or all in a whole audit.
func (s subject) some(items []string) string {
	if s.audit.options.Whole {
		return strings.Join(items, ", ")
	}
	return report.Some(items, 3)
}

// names lists the first few objects, as their keys name them.
func (s subject) names(matched Selection) string {
	var names []string
	for _, key := range matched.Keys {
		names = append(names, key[len(s.Of.Folder):])
	}
	if matched.Count > len(names) {
		return "such as " + strings.Join(names[:min(3, len(names))], ", ")
	}
	return s.some(names)
}

// distinct lists the values of one field of the matched profiles.
func (s subject) distinct(matched Selection, of func(*Profile) string) string {
	return s.some(matched.Distinct(func(p *Profile) []string { return []string{of(p)} }))
}

func (s subject) someFields(matched Selection, of func(*Profile) []report.Default) string {
	var paths []string
	for _, field := range countFields(matched, of) {
		// A built-in's default can have several values.
		if path := field.Path.String(); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return s.some(paths)
}
