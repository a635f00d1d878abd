package report

import "testing"

func TestAnAllowanceMeansOneResource(t *testing.T) {
	resources := []string{"clusters.a.example", "clusters.b.example", "pools.a.example"}
	for resource, refused := range map[string]bool{"clusters": true, "clusters.a.example": false, "pools": false, "": false} {
		if err := (Allowed{{Rule: "fields", Resource: resource}}).Unambiguous(resources); (err != nil) != refused {
			t.Errorf("%q: %v", resource, err)
		}
	}
}
