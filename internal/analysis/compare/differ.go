package compare

import (
	"bytes"
	"fmt"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// delta is an outermost path at which two objects differ. It holds until its differ's next use.
type delta struct {
	path     []byte
	effect   report.Effect
	old, new []byte
	// order and rule are those of a report.FieldChange.
	order bool
	rule  string
}

// maxDepth is how far down two objects are taken apart. Each level reads what is below it again, so
// with no limit the cost would grow with the square of the size. Real objects are a third as deep.
const maxDepth = 64

// differ compares objects as JSON, reusing its memory.
type differ struct {
	// listKeys, if set, returns the fields that identify the items of the list at a path.
	listKeys func(path fieldpath.Path) []string

	path, paths []byte
	members     []member // a stack, with the children of each value on the way down
	deltas      []delta
	depth       int
	// tooDeep is set where a delta stands for all the differences below maxDepth.
	tooDeep bool
}

func (d *differ) diff(before, after []byte) []delta {
	d.path, d.paths, d.deltas, d.tooDeep = d.path[:0], d.paths[:0], d.deltas[:0], false
	d.value(bytes.TrimSpace(before), bytes.TrimSpace(after))
	return d.deltas
}

// leftOut is a sentence on what the last diff did not take apart, or "".
func (d *differ) leftOut() string {
	if !d.tooDeep {
		return ""
	}
	return fmt.Sprintf("it differs more than %d levels down, where fields are not compared one by one", maxDepth)
}

func (d *differ) note(effect report.Effect, before, after []byte) {
	d.paths = append(d.paths, d.path...)
	d.deltas = append(d.deltas, delta{path: d.paths[len(d.paths)-len(d.path):], effect: effect, old: before, new: after})
}

// value compares what is at the current path. nil is absent.
func (d *differ) value(before, after []byte) {
	switch {
	case bytes.Equal(before, after):
	case before == nil:
		d.note(report.FieldAdded, nil, after)
	case after == nil || isNull(after):
		d.note(report.FieldRemoved, before, after)
	case fieldpath.Path(d.path) == fieldpath.ManagedFields:
		// The names in there spell out list keys, which are values and may be secret.
		d.note(report.FieldChanged, before, after)
	case before[0] == after[0] && (before[0] == '{' || before[0] == '['):
		d.children(before, after)
	case !sameScalar(before, after):
		d.note(report.FieldChanged, before, after)
	}
}

func (d *differ) children(before, after []byte) {
	if d.depth == maxDepth {
		d.tooDeep = true
		d.note(report.FieldChanged, before, after)
		return
	}
	d.depth++
	start := len(d.members)
	d.members = appendChildren(d.members, before)
	middle := len(d.members)
	d.members = appendChildren(d.members, after, d.members[start:middle]...)
	if old, now := d.members[start:middle], d.members[middle:]; before[0] == '{' {
		d.fields(old, now)
	} else {
		d.items(old, now)
	}
	d.members, d.depth = d.members[:start], d.depth-1
}

func (d *differ) fields(before, after []member) {
	for len(before) > 0 || len(after) > 0 {
		var name, old, now []byte
		if len(after) == 0 || len(before) > 0 && bytes.Compare(before[0].name, after[0].name) <= 0 {
			name = before[0].name
		} else {
			name = after[0].name
		}
		old, before = take(before, name)
		now, after = take(after, name)
		if !bytes.Equal(old, now) {
			d.below(fieldpath.AppendKey(d.path, name), old, now)
		}
	}
}

// take removes the leading members with a name. Of a repeated one the last counts.
func take(members []member, name []byte) (value []byte, rest []member) {
	for len(members) > 0 && bytes.Equal(members[0].name, name) {
		value, members = members[0].value, members[1:]
	}
	return value, members
}

func (d *differ) items(before, after []member) {
	m := d.match(before, after)
	if m.reordered() {
		d.note(report.FieldReordered, nil, nil)
	}
	for i, j := range m.partner {
		var now []byte
		if j != none {
			now = after[j].value
		}
		d.below(fieldpath.AppendItem(d.path, i), before[i].value, now)
	}
	for j, taken := range m.taken {
		if !taken {
			d.below(fieldpath.AppendItem(d.path, j), nil, after[j].value)
		}
	}
}

// below compares at a path that extends the current one.
func (d *differ) below(path, before, after []byte) {
	parent := len(d.path)
	d.path = path
	d.value(before, after)
	d.path = d.path[:parent]
}
