package script_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/scripttest"
)

func TestMain(m *testing.M) {
	scripttest.Main()
	os.Exit(m.Run())
}

type object = map[string]any

func manifest(kind, name string) object {
	return object{"apiVersion": "v1", "kind": kind, "metadata": object{"namespace": "shop", "name": name}}
}

func newScript() *script.Script {
	return script.New(script.Purpose{About: "It tries.", ClusterUID: scripttest.ClusterUID, Incomplete: "some are missing"})
}

func TestItCreatesInBatchesAndOnlyOnce(t *testing.T) {
	const hostile = "$(touch ran)|'\n*"
	s := newScript()
	objects := []*script.Object{s.Add(manifest("Pod", "once"), nil), s.Add(manifest("Role", hostile), nil)}
	for i := range 148 {
		objects = append(objects, s.Add(manifest("ConfigMap", fmt.Sprint("map-", i)), nil))
	}
	s.Do(script.Create(objects...))
	folder, c := scripttest.Save(t, s), &scripttest.Cluster{}

	c.Run(t, folder, "--dry-run", 0, "would create: v1 Pod shop/once", "dry run: 150 to create, 0 skipped")
	if _, err := os.Stat(filepath.Join(folder, "state")); err == nil || len(c.Objects) > 0 {
		t.Error("a dry run wrote something")
	}
	c.Run(t, folder, "", 0, "finished: 150 created, 0 skipped")
	if !slices.Equal(c.Calls, []string{"get", "create", "get", "create"}) || c.Objects["Role/"+hostile] == nil {
		t.Errorf("it called %v, and made %d objects", c.Calls, len(c.Objects))
	}
	delete(c.Objects, "Pod/once")
	testkit.Check(t, os.Remove(filepath.Join(folder, objects[2].File)))
	c.Run(t, folder, "", 3, "it has run and is gone: v1 Pod shop/once", "finished: 0 created, 149 skipped",
		"some are missing:\n  left out, its manifest is deleted: v1 ConfigMap shop/map-0")
}

func TestItGoesOnAfterALostAnswer(t *testing.T) {
	s := newScript()
	filled := manifest("ConfigMap", "ours")
	filled["data"] = object{"c": "d"}
	objects := []*script.Object{s.Add(filled, nil)}
	for _, bare := range []object{manifest("ConfigMap", "bare"), manifest("ConfigMap", "theirs"), manifest("ServiceAccount", "default")} {
		objects = append(objects, s.Add(bare, nil))
	}
	s.Do(script.Create(objects...))
	for _, o := range objects {
		fill := s.Patch(o, script.Patch{What: "fill", Body: object{"data": object{"a": "b"}}})
		s.Do(script.If(script.All(script.Made(o), script.Not(script.Marked(o, "filled"))), fill, script.Mark(o, "filled")))
	}
	existing := manifest("ConfigMap", "theirs")
	existing["metadata"].(object)["uid"] = "1"
	folder, c := scripttest.Save(t, s), &scripttest.Cluster{Objects: map[string]object{"ConfigMap/theirs": existing}, CutAfter: "create"}

	c.Run(t, folder, "", -1)
	c.Run(t, folder, "", 0, "done, fill: v1 ConfigMap shop/ours", "done, fill: v1 ConfigMap shop/bare", "2 created, 2 skipped")
	c.Run(t, folder, "", 0, "0 created, 4 skipped")
	if slices.Contains(c.Calls, "patch") || c.Objects["ConfigMap/theirs"]["data"] != nil {
		t.Errorf("the last run called %v, and left %v", c.Calls, c.Objects)
	}
}

func TestAGuardedPatchKeepsALaterEdit(t *testing.T) {
	s := newScript()
	is := func(value any) []script.Operation {
		return []script.Operation{{Op: "test", Path: "/value", Value: value}}
	}
	c := &scripttest.Cluster{Objects: map[string]object{}}
	for _, name := range []string{"bad", "edited", "new"} {
		live := manifest("Thing", name)
		live["value"], live["metadata"].(object)["uid"] = name, name
		c.Objects["Thing/"+name] = live
		o := s.Mention(script.Name{APIVersion: "v1", Kind: "Thing", Namespace: "shop", Name: name}, nil)
		s.Do(script.Look(o), script.First(
			script.When(script.Not(script.Exists(o))),
			script.When(script.HasUID(o, "new"), script.Delete(o)),
			script.When(s.Holds(o, is(nil))),
			script.When(s.Holds(o, is("bad")),
				s.Patch(o, script.Patch{What: "set back", Body: append(is("bad"), script.Operation{Op: "remove", Path: "/value"})})),
			script.Otherwise(script.Warn(o.ID+" was edited")),
		))
	}
	folder := scripttest.Save(t, s)
	c.Run(t, folder, "--dry-run", 3, "would set back: v1 Thing shop/bad", "would delete: v1 Thing shop/new", "Nothing was changed")
	c.Run(t, folder, "", 3, "done, set back: v1 Thing shop/bad", "done, delete: v1 Thing shop/new", "v1 Thing shop/edited was edited")
	c.Run(t, folder, "", 3)
	if slices.Contains(c.Calls, "patch") || len(c.Objects) != 2 || c.Objects["Thing/bad"]["value"] != nil {
		t.Errorf("the last run called %v, and left %v", c.Calls, c.Objects)
	}
}

func TestItChecksTheClusterAndItsOptions(t *testing.T) {
	force := script.Option{Flag: "--force", Help: "go on"}
	s := script.New(script.Purpose{About: "It tries.", ClusterUID: "another", Options: []script.Option{force}})
	s.Do(script.Begin("last"), script.If(script.Not(script.Not(script.All(script.OtherCluster(), script.Not(script.Given(force))))),
		script.Stop("not $(without) force")))
	folder, c := scripttest.Save(t, s), &scripttest.Cluster{}
	c.Run(t, folder, "--help", 0, "It tries.", "--force           go on")
	c.Run(t, folder, "--dryrun", 1, "usage:")
	c.Run(t, folder, "--context", 1, "usage:")
	c.Run(t, folder, "--force", 1, "this is not the cluster")
	c.Run(t, folder, "--other-cluster", 1, `stopped in step "last": not $(without) force`)
	c.Run(t, folder, "--other-cluster --force", 0, "finished")
}
