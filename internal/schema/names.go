package schema

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// name is one of a CRD's names. Within a group no two kinds are the same, and no two resource names.
type name struct {
	text   string
	isKind bool
}

func namesIn(names apiextensionsv1.CustomResourceDefinitionNames) []name {
	all := []name{{names.Kind, true}, {names.ListKind, true}, {names.Plural, false}, {names.Singular, false}}
	for _, short := range names.ShortNames {
		all = append(all, name{short, false})
	}
	return slices.DeleteFunc(all, func(n name) bool { return n.text == "" })
}

// holds leaves out a name that the CRD no longer asks for, since the API server frees that one.
func (c *CRD) holds(n name) bool {
	return slices.Contains(c.accepted, n) && slices.Contains(c.wanted, n)
}

// ClaimNames does for the Next of an apply what the API server does just after it: the CRD gets each name
// that no other CRD of its group has, and NameConflict tells of the rest. It changes c, which must not be in use yet.
func (c *CRD) ClaimNames(others []*CRD) {
	c.NameConflict = ""
	for _, n := range c.wanted {
		if c.holds(n) {
			continue
		}
		i := slices.IndexFunc(others, func(other *CRD) bool { return other.Group == c.Group && other.holds(n) })
		if i < 0 {
			c.accepted = append(c.accepted, n)
		} else if c.NameConflict == "" {
			c.NameConflict = fmt.Sprintf("%q is already in use by %s", n.text, others[i].Name)
		}
	}
}
