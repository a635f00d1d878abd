package report

import "testing"

func TestAnAllowanceMeansOneResource(t *testing.T) {
	resources := []string{"clusters.a.example", "clusters.b.example", "pools.a.example", "pools.a.example", "services", "services.a.example"}
	for resource, refused := range map[string]bool{
		"clusters": true, "clusters.a.example": false, "pools": false, "": false, "services": true, "services.": false,
	} {
		if err := (Allowed{{Rule: "fields", Resource: resource}}).Unambiguous(resources); (err != nil) != refused {
			t.Errorf("%q: %v", resource, err)
		}
	}
}

func TestADotNamesTheCoreGroup(t *testing.T) {
	allowed := Allowed{{Rule: "fields", Resource: "services."}}
	if !allowed.Has("fields", "services") || allowed.Has("fields", "services.a.example") {
		t.Error("services. is not the core group's alone")
	}
}
