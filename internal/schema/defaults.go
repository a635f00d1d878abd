package schema

import (
	"github.com/go-json-experiment/json/jsontext"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Defaults returns each value that defaulting can put at a path: its own default, or its part of a parent's.
func (v *Version) Defaults(path fieldpath.Path) (values []jsontext.Value) {
	for outer := path; outer != ""; outer = outer.Parent() {
		n := v.at(outer)
		var whole any
		if n == nil || n.value == nil || utiljson.Unmarshal(n.value, &whole) != nil {
			continue
		}
		if part, found := path[len(outer):].In(whole); found {
			value, _ := canonical(part) // it was JSON a moment ago
			values = append(values, value)
		}
	}
	return values
}

// HasDefaults reports whether a write through this version can add a field, or fill a null.
func (v *Version) HasDefaults() bool {
	c, err := v.compiled()
	return err == nil && c.hasDefaults
}
