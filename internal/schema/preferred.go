package schema

import "k8s.io/apimachinery/pkg/version"

// PreferredVersion is the served version that discovery gives to clients, or "" if none is served.
func (c *CRD) PreferredVersion() (preferred string) {
	for _, v := range c.Versions {
		if v.Served && (preferred == "" || version.CompareKubeAwareVersionStrings(v.Name, preferred) > 0) {
			preferred = v.Name
		}
	}
	return preferred
}
