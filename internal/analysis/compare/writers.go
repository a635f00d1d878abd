package compare

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// manager is an entry of managedFields.
type manager struct {
	report.Writer
	apiVersion string
	fields     map[string]any
}

func managers(s side) []manager { return managersIn(object.Managers(s.resource, s.Value)) }

func managersIn(entries []map[string]any) (all []manager) {
	for _, entry := range entries {
		text := func(name string) string {
			value, _ := entry[name].(string)
			return value
		}
		fields, _ := entry["fieldsV1"].(map[string]any)
		writer := report.Writer{Manager: text("manager"), Operation: text("operation"), Subresource: text("subresource"), Time: text("time")}
		all = append(all, manager{writer, text("apiVersion"), fields})
	}
	return all
}

// writers names the entries that a write added or gave a new time. Times are whole seconds, so
// failing that it names the sole owner of what changed, if no entry is newer than that owner's.
func writers(before, after []manager, changed []fieldpath.Path) (found []report.Writer) {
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
func (m manager) owns(path fieldpath.Path) bool {
	fields := m.fields
	for step := range path.Steps() {
		next, ok := fields["f:"+step.Key].(map[string]any)
		if step.IsItem || !ok {
			return step.IsItem
		}
		if len(next) == 0 {
			break // it is owned as a whole
		}
		fields = next
	}
	return true
}
