package fieldpath_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

func TestAKeyIsNoIndex(t *testing.T) {
	data := fieldpath.Path("/data")
	for _, c := range []struct {
		path                   fieldpath.Path
		text, general, pointer string
	}{
		{data.Key("8080"), `.data["8080"]`, `.data["8080"]`, "/data/8080"},
		{data.Item(8080), `.data[8080]`, `.data[*]`, "/data/8080"},
		{data.Key("*"), `.data["*"]`, `.data["*"]`, "/data/*"},
		{data.Item(0).Key("a/~i1").Item(2), `.data[0]["a/~i1"][2]`, `.data[*]["a/~i1"][*]`, "/data/0/a~1~0i1/2"},
		{"", ".", ".", ""},
	} {
		if text, general, pointer := c.path.String(), c.path.AnyItem().String(), c.path.Pointer(); text != c.text || general != c.general || pointer != c.pointer {
			t.Errorf("got %s, %s and %s, want %s, %s and %s", text, general, pointer, c.text, c.general, c.pointer)
		}
	}
}

func TestRandomPaths(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := []string{"", "a", "0", "007", "*", "~", "/", "~i", "~i0", "~1", "~01", "é"}
	for range 2000 {
		var path fieldpath.Path
		var pointer jsontext.Pointer
		var steps []fieldpath.Step
		for range 1 + random.IntN(4) {
			step := fieldpath.Step{Key: keys[random.IntN(len(keys))]}
			token := step.Key
			if random.IntN(3) == 0 {
				step = fieldpath.Step{IsItem: true, Index: random.IntN(3)}
				token = strconv.Itoa(step.Index)
			}
			path, pointer, steps = path.Then(step), pointer.AppendToken(token), append(steps, step)
		}
		if got := slices.Collect(path.Steps()); !slices.Equal(got, steps) || path.Parent().Then(path.Last()) != path {
			t.Fatalf("%s has the steps %v, want %v", path, got, steps)
		}
		var saved fieldpath.Path
		encoded, err := json.Marshal(path)
		if err != nil || json.Unmarshal(encoded, &saved) != nil || path.Pointer() != string(pointer) || saved.Pointer() != string(pointer) {
			t.Fatalf("%s is %s in JSON, and %s once read back, want %s", path, encoded, saved.Pointer(), pointer)
		}
		object := holding(steps)
		path.Set(object, "new")
		if value, _ := path.In(object); value != "new" {
			t.Fatalf("%s holds %v after Set", path, value)
		}
		if _, found := path.Key("a").In(object); found || !path.Key("a").Within(path) || (path.Key("a") + "b").Within(path.Key("a")) {
			t.Fatalf("wrong answer below %s", path)
		}
	}
}

func holding(steps []fieldpath.Step) any {
	switch {
	case len(steps) == 0:
		return "old"
	case steps[0].IsItem:
		return append(make([]any, steps[0].Index), holding(steps[1:]))
	}
	return map[string]any{steps[0].Key: holding(steps[1:])}
}
