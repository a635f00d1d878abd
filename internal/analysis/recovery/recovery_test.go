package recovery_test

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/analysis/recovery"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

const hostile = "$(reboot)\x1b[2J'\nx"

func ownedBy(apiVersion, kind, name string) string {
	return fmt.Sprintf(`,"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":"%s-%s","controller":true}]`, apiVersion, kind, name, kind, name)
}

// objects are stored values by key.
type objects map[string]string

func (o objects) add(folder, apiVersion, kind, name, metadata, rest string) {
	if strings.Contains(folder, "/") {
		metadata += fmt.Sprintf(`,"namespace":%q`, path.Base(folder))
	}
	quoted := strings.NewReplacer("\x1b", `\u001b`, "\n", `\n`).Replace(name)
	o["/registry/"+folder+"/"+name] = fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":"%s","uid":"%s-%s"%s}%s}`, apiVersion, kind, quoted, kind, quoted, metadata, rest)
}

func shop() objects {
	values := objects{}
	add := values.add
	add("namespaces", "v1", "Namespace", "kube-system", "", "")
	add("namespaces", "v1", "Namespace", "shop", "", "")
	add("statefulsets/shop", "apps/v1", "StatefulSet", "db", "", `,"spec":{"volumeClaimTemplates":[{"metadata":{"name":"data"}}],
		"template":{"spec":{"containers":[{"name":"db","envFrom":[{"secretRef":{"name":"login"}}]}]}}}`)
	add("pods/shop", "v1", "Pod", "db-0", ownedBy("apps/v1", "StatefulSet", "db"), "")
	add("persistentvolumeclaims/shop", "v1", "PersistentVolumeClaim", "data-db-0", "", `,"spec":{"volumeName":"disk"}`)
	add("persistentvolumes", "v1", "PersistentVolume", "disk", "",
		`,"spec":{"csi":{"driver":"d","volumeHandle":"h"},"persistentVolumeReclaimPolicy":"Retain","claimRef":{"namespace":"shop","name":"data-db-0","uid":"PersistentVolumeClaim-data-db-0"}}`)
	add("secrets/shop", "v1", "Secret", "login", "", `,"data":{"password":"aHVudGVyMg=="}`)
	add("jobs/shop", "batch/v1", "Job", "migrate", "", `,"status":{"conditions":[{"type":"Complete","status":"True"}]}`)
	add("configmaps/shop", "v1", "ConfigMap", "of-the-job", ownedBy("batch/v1", "Job", "migrate"), "")
	add("configmaps/shop", "v1", "ConfigMap", "going", `,"deletionTimestamp":"2026-01-01T00:00:00Z"`, "")
	add("configmaps/shop", "v1", "ConfigMap", hostile, "", "")
	add("services/specs/shop", "v1", "Service", "guard", "", `,"spec":{"clusterIP":"10.0.0.7"}`)
	add("validatingwebhookconfigurations", "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", "", `,"webhooks":[{"name":"guard.example.com",
		"clientConfig":{"service":{"namespace":"shop","name":"guard"}},"rules":[{"operations":["CREATE"],"apiGroups":[""],"resources":["pods"]}]}]`)
	return values
}

func plan(t *testing.T, target cluster.Target, request recovery.Request) *recovery.Plan {
	t.Helper()
	p, err := recovery.NewPlan(t.Context(), clustertest.Open(t, target), request)
	testkit.Check(t, err)
	return p
}

// wantFates takes, by name, the step that creates each object or the reason that it is left out.
func wantFates(t *testing.T, p *recovery.Plan, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, o := range p.Summary.Restored {
		got[o.Name] = o.Step
	}
	for _, o := range p.Summary.LeftOut {
		got[o.Name] = string(o.Reason)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

var wholeShop = map[string]string{
	"shop": "namespaces", hostile: "settings and services", "guard": "settings and services", "data-db-0": "volumes and claims", "db": "workloads",
	"db-0": "regenerated", "login": "hidden", "migrate": "finished", "of-the-job": "finished", "going": "unsafe",
}

func TestANamespace(t *testing.T) {
	server := etcdtest.Start(t)
	target := clustertest.Live(t, server, shop())
	p := plan(t, target, recovery.Request{Namespace: "shop"})
	wantFates(t, p, wholeShop)
	if all := fmt.Sprint(p.Summary, slices.Collect(p.Script.Files()), string(p.Script.Text())); strings.Contains(all, "aHVudGVyMg") || p.Summary.Result != report.Pass {
		t.Errorf("a Secret is in the plan, or the result is %s", p.Summary.Result)
	}
	if warnings := fmt.Sprintf("%#v", p.Summary.Warnings); !strings.Contains(warnings, "guard.example.com may block creating pods") || !strings.Contains(warnings, "new cluster IP") {
		t.Errorf("the warnings are %s", warnings)
	}
	for file := range p.Script.Files() {
		if !regexp.MustCompile(`^([a-z]+/)?[a-z0-9][a-z0-9._-]*$`).MatchString(file.Path) {
			t.Errorf("a file is named %q", file.Path)
		}
	}
	if script := string(p.Script.Text()); strings.Contains(script, "$(reboot)") || strings.Contains(script, "\x1b") {
		t.Error("a stored name is in the script as it is")
	}

	t.Run("an object brings what it needs", func(t *testing.T) {
		wantFates(t, plan(t, target, recovery.Request{Objects: []query.Name{{Resource: "sts", Name: "db"}}, Reveal: true}), map[string]string{
			"shop": "namespaces", "login": "settings and services", "data-db-0": "volumes and claims", "db": "workloads", "db-0": "regenerated",
		})
	})
	t.Run("a copy has no volume of the original's", func(t *testing.T) {
		files := fmt.Sprint(slices.Collect(plan(t, target, recovery.Request{Namespace: "shop", ToNamespace: "twin"}).Script.Files()))
		if strings.Contains(files, "volumeName:") || strings.Contains(files, "shop") {
			t.Error(files)
		}
	})
	t.Run("what cannot be read is unknown", func(t *testing.T) {
		p := plan(t, clustertest.Live(t, server, map[string]string{
			"/registry/configmaps/shop/broken": "k8s\x00\xff",
			"/registry/configmaps/shop/liar":   `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"coredns","namespace":"kube-system"}}`,
		}), recovery.Request{Namespace: "shop"})
		want := maps.Clone(wholeShop)
		want["broken"], want["liar"] = "unreadable", "unreadable"
		if wantFates(t, p, want); p.Summary.Result != report.Unknown {
			t.Errorf("the result is %s", p.Summary.Result)
		}
	})
}

func TestADeletedNamespace(t *testing.T) {
	server, values := etcdtest.Start(t), shop()
	target := clustertest.Live(t, server, values)
	before := server.Revision()
	const key = "/registry/namespaces/shop"
	clustertest.Live(t, server, map[string]string{key: strings.Replace(values[key], `"uid"`, `"deletionTimestamp":"2026-01-01T00:00:00Z","uid"`, 1)})
	began := server.Revision()
	for _, doomed := range append(slices.Collect(maps.Keys(values)), key) {
		if strings.Contains(doomed, "/shop/") || doomed == "/registry/persistentvolumes/disk" {
			_, err := server.Client.Delete(t.Context(), doomed)
			testkit.Check(t, err)
		}
	}
	_, err := server.Client.Delete(t.Context(), key)
	testkit.Check(t, err)
	request := recovery.Request{Namespace: "shop"}

	p := plan(t, target, request)
	wantFates(t, p, wholeShop)
	if p.Summary.Source.Revision != before || !strings.Contains(p.Summary.Volumes[0].Outlook, "GONE, but its policy was Retain") {
		t.Errorf("revision %d, volumes %v", p.Summary.Source.Revision, p.Summary.Volumes)
	}

	chosen := target
	chosen.Revision = server.Revision()
	if _, err := recovery.NewPlan(t.Context(), clustertest.Open(t, chosen), request); !strings.Contains(fault.Hint(err), fmt.Sprint("--revision ", before)) {
		t.Errorf("at a revision that was chosen: %v, %s", err, fault.Hint(err))
	}

	// History that starts in the middle of the deletion still has the last values.
	_, err = server.Client.Compact(t.Context(), began)
	testkit.Check(t, err)
	if p := plan(t, target, request); p.Summary.Result != report.Unknown || len(p.Summary.Restored) < 5 {
		t.Errorf("after a compaction: %s, %v", p.Summary.Result, p.Summary.Restored)
	}
}
