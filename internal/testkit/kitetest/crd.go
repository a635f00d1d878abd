// Package kitetest writes the stored CRD of kites.example.com for tests.
package kitetest

import (
	"fmt"
	"strings"
)

// Version is an entry of spec.versions whose schema has these string fields. "+" marks the
// storage version, and "-" one that is not served.
func Version(name string, fields ...string) string {
	for i, field := range fields {
		fields[i] = fmt.Sprintf(`%q:{"type":"string"}`, field)
	}
	return fmt.Sprintf(`{"name":%q,"storage":%t,"served":%t,"schema":{"openAPIV3Schema":{"type":"object","properties":{%s}}}}`,
		strings.Trim(name, "+-"), strings.Contains(name, "+"), !strings.Contains(name, "-"), strings.Join(fields, ","))
}

// CRD takes its storedVersions with spaces between them.
func CRD(storedVersions string, versions ...string) string {
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"kites.example.com","uid":"u","generation":2},
		"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"kites","kind":"Kite"},"versions":[%s]},
		"status":{"acceptedNames":{"plural":"kites","kind":"Kite"},"storedVersions":["%s"]}}`,
		strings.Join(versions, ","), strings.ReplaceAll(storedVersions, " ", `","`))
}
