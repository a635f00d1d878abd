package preflight

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiserver/pkg/cel"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// A CEL rule reaches a declared field only by its name, so its text bounds what it can read.

func ruleText(s *props) (text string) {
	if s != nil {
		for _, rule := range s.XValidations {
			text += rule.Rule + " "
		}
	}
	return text
}

func names(rules, field string) bool {
	escaped, _ := cel.Escape(field)
	return strings.Contains(rules, field) || escaped != "" && strings.Contains(rules, escaped)
}

func isOnChanges(rule apiextensionsv1.ValidationRule) bool {
	return strings.Contains(rule.Rule, "oldSelf")
}

func newRuleOnChanges(today, next *props) bool {
	return next != nil && slices.ContainsFunc(next.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		same := func(old apiextensionsv1.ValidationRule) bool {
			return old.Rule == rule.Rule && reflect.DeepEqual(old.OptionalOldSelf, rule.OptionalOldSelf)
		}
		return isOnChanges(rule) && (today == nil || !slices.ContainsFunc(today.XValidations, same))
	})
}

// rulesOnChanges returns those whose answer hangs on the stored value. Plain immutability refuses the same edits of any.
func rulesOnChanges(sides []side) (text string) {
	for _, s := range sides {
		if s.schema == nil {
			continue
		}
		for _, rule := range s.schema.XValidations {
			if words := strings.Join(strings.Fields(rule.Rule), ""); isOnChanges(rule) && words != "self==oldSelf" && words != "oldSelf==self" {
				text += rule.Rule + " "
			}
		}
	}
	return text
}

func (p *place) hasOnlyDeclaredFields() bool {
	return p != nil && p.schema != nil && len(p.schema.Properties) > 0
}

// markRead makes the values count that rules can read. One such as a lock decides which edits an object takes.
func (p *place) markRead(rules string) {
	p.alike, p.exact = false, p.exact || !p.hasOnlyDeclaredFields()
	for name, field := range p.fields {
		if !p.exact && names(rules, name) {
			field.markRead(rules)
		}
	}
}

// readBy returns the part of a value that rules can read, with its key if it is in a map.
func readBy(rules string, at leaf) (text string) {
	var last fieldpath.Step
	for step := range at.path.Steps() {
		last = step
	}
	fields, _ := at.value.(map[string]any)
	if !at.place.hasOnlyDeclaredFields() {
		return fmt.Sprintf("%q:%#v", last.Key, at.value)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if names(rules, name) {
			text += readBy(rules, leaf{at.path.Key(name), fields[name], at.place.below(fieldpath.Step{Key: name})})
		}
	}
	return fmt.Sprintf("%q:{%s}", last.Key, text)
}
