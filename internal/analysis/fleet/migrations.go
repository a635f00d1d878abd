package fleet

import (
	"cmp"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

func rank(state string) int {
	return slices.IndexFunc(report.FleetStates, func(s report.FleetState) bool { return s.State == state })
}

// rankOf takes a state that a later release has added for unknown.
func rankOf(resource report.Resource) int {
	if known := rank(resource.State()); known >= 0 {
		return known
	}
	return rank(string(report.MigrationUnknown))
}

// migrations returns the custom resources that are not complete everywhere, worst first.
func migrations(clusters []report.FleetCluster) (resources []report.FleetResource) {
	byName := map[string][]report.FleetState{}
	for _, c := range clusters {
		for _, resource := range c.Resources {
			if resource.Type != report.Custom {
				continue
			}
			if byName[resource.Name] == nil {
				byName[resource.Name] = slices.Clone(report.FleetStates)
			}
			state := &byName[resource.Name][rankOf(resource)]
			state.Clusters = append(state.Clusters, c.Name)
		}
	}
	for name, all := range byName {
		all = slices.DeleteFunc(all, func(s report.FleetState) bool { return s.Clusters == nil })
		if all[0].Result != report.Pass {
			resources = append(resources, report.FleetResource{Name: name, States: all})
		}
	}
	slices.SortFunc(resources, func(a, b report.FleetResource) int {
		worstA, worstB := a.States[0], b.States[0]
		return cmp.Or(cmp.Compare(rank(worstA.State), rank(worstB.State)), cmp.Compare(len(worstB.Clusters), len(worstA.Clusters)), cmp.Compare(a.Name, b.Name))
	})
	return resources
}
