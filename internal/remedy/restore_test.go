package remedy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/scripttest"
)

func TestMain(m *testing.M) {
	scripttest.Main()
	os.Exit(m.Run())
}

type unstructuredMap = map[string]any

func volume(name string, claimRef unstructuredMap) unstructuredMap {
	return unstructuredMap{
		"apiVersion": "v1", "kind": "PersistentVolume", "metadata": unstructuredMap{"name": name, "uid": name},
		"spec": unstructuredMap{"claimRef": claimRef, "csi": unstructuredMap{"driver": "d", "volumeHandle": "h"}},
	}
}

func claim(volumeName string) unstructuredMap {
	return unstructuredMap{
		"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": unstructuredMap{"namespace": "shop", "name": "data", "uid": "new"},
		"spec": unstructuredMap{"volumeName": volumeName},
	}
}

func TestAClaimGetsItsVolumeOrTheUserIsTold(t *testing.T) {
	ref := func(uid string) unstructuredMap {
		return unstructuredMap{"namespace": "shop", "name": "data", "uid": uid}
	}
	for name, test := range map[string]struct {
		live                  unstructuredMap
		policy, options, says string
		status                int
		boundTo               string
	}{
		"released":          {live: volume("disk", ref("old")), policy: "Retain", says: "done, reserve for its claim", boundTo: "disk"},
		"released, at risk": {live: volume("disk", ref("old")), policy: "Delete", says: "data is still there", status: 3, boundTo: "disk"},
		"another's":         {live: volume("disk", ref("other")), policy: "Retain", says: "no longer names the old", status: 1},
		"given up":          {live: volume("disk", ref("other")), policy: "Retain", options: "--empty-volumes", says: "EMPTY", status: 3},
		"free":              {live: volume("disk", nil), policy: "Retain", options: "--empty-volumes", says: "names no claim", status: 1},
		"gone, retained":    {policy: "Retain", says: "created: v1 PersistentVolume disk", boundTo: "disk"},
		"gone, deleted":     {policy: "Delete", says: "EMPTY", status: 3},
		"gone, asked for":   {policy: "Delete", options: "--create-volumes", says: "2 created", boundTo: "disk"},
		"gone, unknown":     {options: "--create-volumes", says: "is not in this cluster", status: 1},
		"its disk is taken": {live: volume("rescue", nil), policy: "Retain", says: "volume rescue now has its disk", status: 1},
		"a new claim":       {live: claim("fresh"), policy: "Retain", says: "WITHOUT its old volume", status: 3, boundTo: "fresh"},
	} {
		t.Run(name, func(t *testing.T) {
			s := script.New(remedy.Recovery(scripttest.ClusterUID))
			b := remedy.Binding{
				Claim: s.Add(claim("disk"), nil), Volume: s.Add(volume("disk", ref("")), nil),
				Namespace: "shop", Name: "data", OldUID: "old", VolumeName: "disk", Policy: test.policy, Disk: remedy.Disk{Driver: "d", Handle: "h"},
			}
			s.Do(script.Look(b.Claim, b.Volume), remedy.CheckVolumes(s, []remedy.Binding{b}), b.Rebind(s), script.Create(b.Volume, b.Claim))
			c := &scripttest.Cluster{Objects: map[string]unstructuredMap{}}
			if live := (unstructured.Unstructured{Object: test.live}); test.live != nil {
				c.Objects[live.GetKind()+"/"+live.GetName()] = test.live
			}
			folder := scripttest.Save(t, s)
			c.Run(t, folder, test.options, test.status, test.says)
			if name == "released, at risk" {
				c.Run(t, folder, test.options, test.status, test.says)
			}
			boundTo, _, _ := unstructured.NestedString(c.Objects["PersistentVolumeClaim/data"], "spec", "volumeName")
			if calls := strings.Join(c.Calls, " "); boundTo != test.boundTo || test.status == 1 && strings.Trim(calls, "get ") != "" {
				t.Errorf("the claim has volume %q after the calls %s", boundTo, calls)
			}
		})
	}
}

func TestAMissingCRDStopsWhileOneOfItsObjectsIsInThePlan(t *testing.T) {
	s := script.New(remedy.Recovery(scripttest.ClusterUID))
	crd := s.Mention(remedy.CRDName("lamps.example.com"), nil)
	objects := []*script.Object{s.Add(volume("first", nil), crd), s.Add(volume("second", nil), crd)}
	s.Do(script.Look(crd), remedy.NeedCRD(crd, objects))
	folder, c := scripttest.Save(t, s), &scripttest.Cluster{}
	for _, o := range objects {
		c.Run(t, folder, "", 1, "lamps.example.com is missing", "such as "+o.File)
		testkit.Check(t, os.Remove(filepath.Join(folder, o.File)))
	}
	c.Run(t, folder, "", 0, "finished")
}
