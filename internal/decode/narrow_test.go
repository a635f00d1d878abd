package decode

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// differences lists the outermost paths at which two objects differ, with both values.
func differences(path string, a, b any) (found []string) {
	oldMap, _ := a.(map[string]any)
	newMap, _ := b.(map[string]any)
	oldList, _ := a.([]any)
	newList, _ := b.([]any)
	switch {
	case reflect.DeepEqual(a, b):
	case path == fieldpath.ManagedFields.Pointer():
		return []string{path}
	case oldMap != nil && newMap != nil:
		both := maps.Clone(oldMap)
		maps.Copy(both, newMap)
		for name := range both {
			found = append(found, differences(path+"/"+name, oldMap[name], newMap[name])...)
		}
	case len(oldList) > 0 && len(oldList) == len(newList):
		for i := range oldList {
			found = append(found, differences(fmt.Sprint(path, "/", i), oldList[i], newList[i])...)
		}
	default:
		return []string{fmt.Sprint(path, " ", a, " ", b)}
	}
	return found
}

func TestNarrowingKeepsTheDifferencesOfEveryKind(t *testing.T) {
	random, first, second := rand.New(rand.NewPCG(1, 2)), NewDecoder(nil), NewDecoder(nil)
	var narrower Narrower
	narrowed := 0
	samples := upstreamSamples(t)
	for _, path := range samples {
		stored := testkit.Read(t, path)
		before := first.Read(nil, stored)
		if before.Err != nil {
			continue // a few samples are not whole objects
		}
		old, _, err := before.Object()
		testkit.Check(t, err)
		for range 20 {
			after := second.Read(nil, mutate(random, stored))
			documents, managersDiffer, ok := narrower.Narrow(before, after)
			now, _, err := after.Object()
			if !ok || err != nil {
				continue
			}
			narrowed++
			var a, b any
			testkit.Check(t, utiljson.Unmarshal(documents[0], &a))
			testkit.Check(t, utiljson.Unmarshal(documents[1], &b))
			got, want := differences("", a, b), differences("", old, now)
			// managedFields are compared as bytes, which can differ where their JSON does not.
			if managersDiffer && slices.Contains(want, fieldpath.ManagedFields.Pointer()) {
				got = append(got, fieldpath.ManagedFields.Pointer())
			}
			if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
				t.Errorf("%s: %s", before.Kind, diff)
			}
		}
	}
	if narrowed < 3*len(samples) {
		t.Errorf("only %d pairs were narrowed", narrowed)
	}
}
