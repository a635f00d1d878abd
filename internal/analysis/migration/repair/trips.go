package repair

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// checkTrips refuses a conversion webhook that does not bring every value back.
func (in input) checkTrips() error {
	harmed, example := map[types.UID]bool{}, ""
	for _, back := range in.trips {
		_, name := cluster.SplitAPIVersion(back.GetAPIVersion())
		old, version := in.views[viewOf(back, back.GetAPIVersion())], in.crd.Version(name)
		// An object that was written meanwhile has been converted already.
		if old == nil || version == nil || old.GetResourceVersion() != back.GetResourceVersion() {
			continue
		}
		if lost := lostValues(roundTrip(old, back, version), version); lost != "" {
			harmed[back.GetUID()] = true
			example = cmp.Or(example, lost+" of "+nameOf(back))
		}
	}
	if len(harmed) > 0 {
		return Unsafe(fmt.Sprintf("the conversion webhook would lose values of %s, such as %s. Repair the webhook, or give --allow fields",
			report.Count(len(harmed), "object"), example))
	}
	return nil
}

// roundTrip takes a default that is dropped for one that was never stored.
func roundTrip(old, back *unstructured.Unstructured, version *schema.Version) compare.Harm {
	harm := compare.Answers(old.Object, back.Object, version).OfRoundTrip(old.Object)
	harm.Lost = slices.DeleteFunc(harm.Lost, func(path fieldpath.Path) bool {
		value, _ := path.In(old.Object)
		return isDefault(version, path, value)
	})
	return harm
}

func isDefault(version *schema.Version, path fieldpath.Path, value any) bool {
	text, _ := json.Marshal(value) // it was JSON a moment ago
	for _, candidate := range version.Defaults(path) {
		if string(candidate) == string(text) {
			return true
		}
	}
	return false
}
