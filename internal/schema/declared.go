package schema

import "github.com/etcdscope/etcdscope/internal/fieldpath"

// Declared returns the start of a path that is made of the schema's own names and of list indexes.
// The rest has names that an object chose, which may be secret.
func (v *Version) Declared(path fieldpath.Path) (declared fieldpath.Path) {
	s, err := v.compiled()
	if err != nil {
		return ""
	}
	n := s.root
	for step := range path.Steps() {
		if step.IsItem {
			n = n.items
		} else if n = n.fields[step.Key]; n == nil {
			break
		}
		declared = declared.Then(step)
	}
	return declared
}
