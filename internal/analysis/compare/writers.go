package compare

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/report"
)

// manager is an entry of managedFields.
type manager struct {
	report.Writer
	fields map[string]any
}

func managers(s side) (all []manager) {
	object, _, _ := s.Object() // what cannot be read names no one
	entries, _ := listing.At(object, "/metadata/managedFields").([]any)
	for _, entry := range entries {
		text := func(pointer jsontext.Pointer) string {
			value, _ := listing.At(entry, pointer).(string)
			return value
		}
		fields, _ := listing.At(entry, "/fieldsV1").(map[string]any)
		all = append(all, manager{report.Writer{Manager: text("/manager"), Operation: text("/operation"), Subresource: text("/subresource"), Time: text("/time")}, fields})
	}
	return all
}

// writers names the entries that a write added or gave a new time. Times are whole seconds, so
// failing that it names the sole owner of what changed, if no entry is newer than that owner's.
func writers(before, after []manager, changed []string) (found []report.Writer) {
	var owners []report.Writer
	var newest string
	for _, m := range after {
		if !slices.ContainsFunc(before, func(old manager) bool { return old.Writer == m.Writer }) {
			found = append(found, m.Writer)
		}
		if slices.ContainsFunc(changed, m.owns) {
			owners = append(owners, m.Writer)
		}
		newest = max(newest, m.Time)
	}
	if found == nil && len(owners) == 1 && owners[0].Time == newest {
		return owners
	}
	return found
}

// owns follows a path as far as the first list, whose items managedFields do not name by index.
func (m manager) owns(pointer string) bool {
	fields := m.fields
	for token := range jsontext.Pointer(pointer).Tokens() {
		next, ok := fields["f:"+token].(map[string]any)
		if !ok {
			_, notIndex := strconv.Atoi(token)
			return notIndex == nil
		}
		fields = next
	}
	return true
}
