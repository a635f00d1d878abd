package undo

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func withSpec(t *testing.T, spec string) (text []byte, object map[string]any) {
	text = fmt.Appendf(nil, `{"apiVersion":"a/v1","kind":"A","metadata":{"uid":"u","resourceVersion":"7"},"spec":%s}`, spec)
	testkit.Check(t, utiljson.Unmarshal(text, &object))
	return text, object
}

// undone takes the changes from good to bad back in live, through the plan's file, and wants a result.
func undone(t *testing.T, good, bad, live, want string) (left string) {
	t.Helper()
	_, goodObject := withSpec(t, good)
	_, badObject := withSpec(t, bad)
	planned, err := json.Marshal(objectPlan{UID: "u", Changes: changesBetween(goodObject, badObject)})
	testkit.Check(t, err)
	current, _ := withSpec(t, live)
	step, err := Next(planned, current)
	testkit.Check(t, err)
	if step.Patch != nil {
		text, err := json.Marshal(script.Unstructured(step.Patch))
		testkit.Check(t, err)
		patch, err := jsonpatch.DecodePatch(text)
		testkit.Check(t, err)
		current, err = patch.Apply(current)
		testkit.Check(t, err)
	}
	var got map[string]any
	testkit.Check(t, utiljson.Unmarshal(current, &got))
	if _, wanted := withSpec(t, want); !reflect.DeepEqual(got, wanted) {
		t.Errorf("from %s to %s, undone in %s:\ngot  %s\nwant %s", good, bad, live, current, want)
	}
	if again, err := Next(planned, current); err != nil || again.Patch != nil {
		t.Errorf("a second run patches %v: %v", again.Patch, err)
	}
	return strings.Join(step.Left, "; ")
}

func TestLaterEditsStay(t *testing.T) {
	for _, c := range []struct{ good, bad, live, want, left string }{
		{`{"a":9007199254740993,"b":null}`, `{"a":2}`, `{"a":2,"c":3}`, `{"a":9007199254740993,"b":null,"c":3}`, ""},
		{`{"a":1,"b":1}`, `{"a":2,"b":2}`, `{"a":3,"b":2}`, `{"a":3,"b":1}`, ".spec.a has changed again"},
		{`{}`, `{"labels":{"a":"1"}}`, `{"labels":{"a":"1","b":"2"}}`, `{"labels":{"b":"2"}}`, ""},
		{`{}`, `{"probe":{"a":1}}`, `{"probe":{"a":1,"b":2}}`, `{"probe":{"a":1,"b":2}}`, ".spec.probe has changed again"},
		{`{"args":["a"]}`, `{"args":["b"]}`, `{"args":["b","c"]}`, `{"args":["b","c"]}`, ".spec.args has changed again"},
		{
			`{"l":[{"name":"x","v":1}]}`, `{"l":[{"name":"x","v":2},{"name":"y"}]}`,
			`{"l":[{"name":"new"},{"name":"x","v":2,"w":3},{"name":"y"}]}`, `{"l":[{"name":"new"},{"name":"x","v":1,"w":3}]}`, "",
		},
		{`{"l":[{"name":"x","v":1}]}`, `{"l":[{"name":"x"}]}`, `{"l":[]}`, `{"l":[]}`, `.spec.l[name="x"].v has changed again`},
	} {
		if left := undone(t, c.good, c.bad, c.live, c.want); left != c.left {
			t.Errorf("in %s: left %q, want %q", c.live, left, c.left)
		}
	}
}

// randomMembers gives each list's items in one order, since a new order is not taken back.
func randomMembers(dice *rand.Rand, depth int) (members []string) {
	for _, name := range []string{"a", "b/~", "c"} {
		var text string
		switch kind := dice.IntN(3 + 2*min(depth, 1)); kind {
		case 0:
			continue
		case 1, 2:
			text = []string{"null", "1", `"x"`, "1.5", "[1,2]", "[]", "{}"}[dice.IntN(7)]
		case 3:
			text = "{" + strings.Join(randomMembers(dice, depth-1), ",") + "}"
		default:
			var items []string
			for key := range 4 {
				if dice.IntN(3) > 0 {
					items = append(items, "{"+strings.Join(append(randomMembers(dice, depth-1), fmt.Sprintf(`"name":%d`, key)), ",")+"}")
				}
			}
			text = "[" + strings.Join(items, ",") + "]"
		}
		members = append(members, fmt.Sprintf("%q:%s", name, text))
	}
	return members
}

func TestAnUndoGivesTheGoodState(t *testing.T) {
	dice := rand.New(rand.NewPCG(2, 4))
	for range 2000 {
		good, bad := "{"+strings.Join(randomMembers(dice, 2), ",")+"}", "{"+strings.Join(randomMembers(dice, 2), ",")+"}"
		if left := undone(t, good, bad, bad, good); left != "" || t.Failed() {
			t.Fatalf("from %s to %s, left: %s", good, bad, left)
		}
	}
}
