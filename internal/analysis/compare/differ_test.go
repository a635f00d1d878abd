package compare

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	m.Run()
}

func describe(deltas []delta) string {
	var lines []string
	for _, d := range deltas {
		lines = append(lines, fmt.Sprintf("%s %s", d.effect, fieldpath.Path(d.path).Pointer()))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func TestDiffer(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"spelling":            {`{"a":"<","b":1.0,"c":[ 1 ]}`, ` { "c":[1], "b" : 1, "\u0061":"\u003c" }` + "\n", ""},
		"repeated name":       {`{"a":1,"a":2}`, `{"a":2}`, ""},
		"large integers":      {`{"a":9007199254740993}`, `{"a":9007199254740992}`, "changed /a"},
		"brackets in text":    {`{"a":["]\"}\\"],"b/~":1}`, `{"a":["]\"}\\"]}`, "removed /b~1~0"},
		"outermost only":      {`{"a":{"b":1},"c":{}}`, `{"c":[],"d":{"e":1}}`, "added /d, changed /c, removed /a"},
		"set to null":         {`{"a":1}`, `{"a":null}`, "removed /a"},
		"replaced member":     {`{"l":["a","b"]}`, `{"l":["a","c"]}`, "changed /l/1"},
		"dropped member":      {`{"l":["a","b","c"]}`, `{"l":["b","c"]}`, "removed /l/0"},
		"reordered by name":   {`{"l":[{"name":"a","x":1},{"name":"b"}]}`, `{"l":[{"name":"b"},{"name":"a","x":2}]}`, "changed /l/0/x, reordered /l"},
		"another name":        {`{"l":[{"name":"a","x":1}]}`, `{"l":[{"name":"b","x":1}]}`, "added /l/0, removed /l/0"},
		"repeated key":        {`{"l":[{"name":"a","x":1},{"name":"a"}]}`, `{"l":[{"name":"a"}]}`, "removed /l/0"},
		"alike without a key": {`{"l":[{"p":1,"x":1},{"p":2}]}`, `{"l":[{"d":0,"p":2},{"d":0,"p":1,"x":1}]}`, "added /l/0/d, added /l/1/d, reordered /l"},
		"managedFields whole": {`{"metadata":{"managedFields":[{"k:secret":{}}]}}`, `{"metadata":{"managedFields":[{}]}}`, "changed /metadata/managedFields"},
	} {
		if got := describe(new(differ).diff([]byte(c.before), []byte(c.after))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func objects(depth int, lists bool) *rapid.Generator[map[string]any] {
	values := []*rapid.Generator[any]{rapid.SampledFrom([]any{true, 0, 1.5, "", "a", `\"]}`})}
	if depth > 0 {
		values = append(values, objects(depth-1, lists).AsAny())
	}
	if lists {
		values = append(values, rapid.SliceOfN(rapid.OneOf(values...), 0, 4).AsAny())
	}
	return rapid.MapOfN(rapid.SampledFrom([]string{"", "a", "name", "/", "<é"}), rapid.OneOf(values...), 0, 4)
}

func diffValues(t *rapid.T, before, after any) []delta {
	old, errOld := json.Marshal(before)
	now, err := json.MarshalIndent(after, "", "\t")
	if errOld != nil || err != nil {
		t.Fatal(errOld, err)
	}
	return new(differ).diff(old, now)
}

func naiveDiff(path jsontext.Pointer, before, after any) (deltas []delta) {
	old, oldIsMap := before.(map[string]any)
	now, isMap := after.(map[string]any)
	switch {
	case reflect.DeepEqual(before, after):
		return nil
	case before == nil:
		return []delta{{path: []byte(path), effect: report.FieldAdded}}
	case after == nil:
		return []delta{{path: []byte(path), effect: report.FieldRemoved}}
	case !oldIsMap || !isMap:
		return []delta{{path: []byte(path), effect: report.FieldChanged}}
	}
	both := maps.Clone(old)
	maps.Copy(both, now)
	for name := range both {
		deltas = append(deltas, naiveDiff(path.AppendToken(name), old[name], now[name])...)
	}
	return deltas
}

func TestDifferAgreesWithMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := objects(3, false).Draw(t, "before"), objects(3, false).Draw(t, "after")
		if got, want := describe(diffValues(t, before, after)), describe(naiveDiff("", before, after)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestListsLoseWhatIsDroppedAndNoMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := rapid.SliceOfN(objects(1, true), 1, 6).Draw(t, "items")
		dropped := rapid.IntRange(0, len(before)).Draw(t, "dropped")
		old, errOld := json.Marshal(before)
		now, err := json.Marshal(rapid.Permutation(before).Draw(t, "shuffled")[dropped:])
		if errOld != nil || err != nil {
			t.Fatal(errOld, err)
		}
		deltas := slices.DeleteFunc(new(differ).diff(old, now), func(d delta) bool { return d.effect == report.FieldReordered })
		if got := describe(deltas); len(deltas) != dropped || strings.Count(got, "removed") != dropped {
			t.Fatalf("%d items were dropped, but got %q", dropped, got)
		}
	})
}

func TestNarrowingProtobufChangesNoAnswer(t *testing.T) {
	words := rapid.SampledFrom([]string{"", "a", "b"})
	pods := rapid.Custom(func(t *rapid.T) *corev1.Pod {
		word := func() string { return words.Draw(t, "word") }
		containers := rapid.Custom(func(t *rapid.T) corev1.Container {
			return corev1.Container{Name: words.Draw(t, "name"), Image: words.Draw(t, "image"), Args: rapid.SliceOfN(words, 0, 2).Draw(t, "args")}
		})
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: "pod", Labels: rapid.MapOfN(words, words, 0, 2).Draw(t, "labels"), Finalizers: rapid.SliceOfN(words, 0, 2).Draw(t, "finalizers"),
				ManagedFields: []metav1.ManagedFieldsEntry{{Manager: word()}},
			},
			Spec: corev1.PodSpec{
				NodeName: word(), Containers: rapid.SliceOfN(containers, 1, 2).Draw(t, "containers"),
				OS: rapid.Ptr(rapid.Just(corev1.PodOS{Name: corev1.OSName(word())}), true).Draw(t, "os"),
			},
			Status: corev1.PodStatus{Reason: word(), StartTime: new(metav1.Unix(rapid.Int64Range(1, 2).Draw(t, "start"), 0))},
		}
	})
	w := newWorker(new(cluster.Cluster), new(cluster.Cluster))
	rapid.Check(t, func(r *rapid.T) {
		var sides [2]side
		var whole [2]any
		for i, decoder := range []*decode.Decoder{w.before, w.after} {
			pod := pods.Draw(r, "pod")
			raw, err := pod.Marshal()
			testkit.Check(t, err)
			value, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Raw: raw}).Marshal()
			testkit.Check(t, err)
			sides[i], whole[i] = readSide(decoder, cluster.Entry{Record: source.Record{Value: append([]byte("k8s\x00"), value...)}}), pod
		}
		deltas, _, err := w.deltas(sides[0], sides[1])
		testkit.Check(t, err)
		old, errOld := json.Marshal(whole[0])
		now, err := json.Marshal(whole[1])
		if diff := cmp.Diff(describe(new(differ).diff(old, now)), describe(deltas)); diff != "" || errOld != nil || err != nil {
			r.Fatal(diff, errOld, err)
		}
	})
}
