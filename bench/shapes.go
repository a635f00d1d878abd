package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A shape fills a store, and sets its revision "before" on the way. Ten times the size makes ten times the store.
type shape struct {
	name string
	size int
	fill func(w *writer, size int)
}

var shapes = []shape{
	{"objects", 400, largeObjects}, {"lists", 5000, longLists}, {"crds", 1000, largeCRDs}, {"tenants", 10_000, tenants},
	{"history", 400, longHistory}, {"owners", 2000, owners}, {"helm", 200, helmReleases}, {"million", 1_000_000, alikeObjects},
}

var text = fields{"type": "string"}

func listOf(properties fields) fields { return fields{"type": "array", "items": objectOf(properties)} }

// place puts every fifth object into the namespace that is deleted.
func place(i int) (namespace, name string) {
	if i%5 == 4 {
		return "gone", fmt.Sprint("o", i)
	}
	return "apps", fmt.Sprint("o", i)
}

func joined(count int, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

// rounds writes each object once for each round. The middle is the revision "before".
func (k kind) rounds(rounds, objects int, spec func(round, i int) string) {
	for round := range rounds {
		if round == rounds/2 {
			k.w.before = k.w.revision
		}
		for i := range objects {
			namespace, name := place(i)
			k.add(namespace, name, spec(round, i))
		}
	}
}

// largeObjects are workflows of 200 KB, each with map keys of its own and a default under every key.
func largeObjects(w *writer, size int) {
	step := objectOf(fields{"phase": text, "log": text, "inputs": listOf(fields{"name": text, "value": text}), "retries": fields{"type": "integer", "default": 0}})
	w.define(0, fields{"steps": fields{"type": "object", "additionalProperties": step}}).rounds(2, size, func(round, i int) string {
		return `{"steps":{` + joined(1300, func(s int) string {
			phase := map[bool]string{true: "Running", false: "Succeeded"}[round == 0 && s%9 == 0]
			return fmt.Sprintf(`"o%d-%04d":{"inputs":[{"name":"image","value":"example.com/build:1"},{"name":"shard","value":"%[2]d"}],`+
				`"log":"logs/o%[1]d/%[2]d/main.log","phase":%q}`, i, s, phase)
		}) + "}}"
	})
}

// longLists are twenty scan reports, whose results have no name and come in another order after each scan.
func longLists(w *writer, size int) {
	w.define(0, fields{"results": listOf(fields{"message": text, "result": text, "rule": text, "scan": text})}).rounds(2, 20, func(round, _ int) string {
		order := rand.New(rand.NewPCG(uint64(round), 0)).Perm(size)
		return `{"results":[` + joined(size, func(r int) string {
			return fmt.Sprintf(`{"message":"no package of this image has the flaw %d","result":"pass","rule":"flaw-%[1]d","scan":"%d"}`, order[r]+round, round)
		}) + "]}"
	})
}

// largeCRDs are what a cloud provider's operator installs: no two schemas equal, most bytes in descriptions, and most CRDs unused.
func largeCRDs(w *writer, size int) {
	description := strings.Repeat("This text says what the field is for, and how the provider treats it. ", 4)
	for i := range size {
		blocks := fields{}
		for b := range 8 {
			settings := fields{"mode": fields{"type": "string", "default": "auto", "enum": []string{"auto", "manual"}}}
			for s := range 9 {
				settings[fmt.Sprintf("setting%dOf%d", s, i)] = fields{"type": "string", "maxLength": 253, "description": description}
			}
			blocks[fmt.Sprint("block", b)] = objectOf(settings)
		}
		k := w.define(i, blocks)
		for o := 0; o < 5 && i%4 == 0; o++ {
			namespace, name := place(o)
			k.add(namespace, name, `{"block0":{}}`)
		}
		if i == size/2 {
			w.before = w.revision
		}
	}
}

// tenants each have a namespace, with a role, its bindings, a Secret, a ConfigMap and a custom object.
func tenants(w *writer, size int) {
	const rbac = rbacv1.GroupName + "/v1"
	k := w.define(0, fields{"plan": text})
	k.add("apps", "o0", `{}`)
	rules := []rbacv1.PolicyRule{{Verbs: []string{"get", "list"}, APIGroups: []string{"", "apps"}, Resources: []string{"pods", "secrets", "deployments"}}}
	for i := range size {
		tenant := fmt.Sprint("tenant-", i)
		w.namespace(tenant)
		w.builtin(rbac, "Role", tenant, "team", &rbacv1.Role{Rules: rules})
		team := []rbacv1.Subject{{Kind: "Group", APIGroup: rbacv1.GroupName, Name: tenant}}
		for namespace, role := range map[string]rbacv1.RoleRef{tenant: {Kind: "Role", Name: "team"}, "gone": {Kind: "ClusterRole", Name: "view"}} {
			w.builtin(rbac, "RoleBinding", namespace, tenant, &rbacv1.RoleBinding{RoleRef: role, Subjects: team})
		}
		w.builtin("v1", "Secret", tenant, "pull", &corev1.Secret{Data: map[string][]byte{"token": bytes.Repeat([]byte("s"), 200)}})
		w.builtin("v1", "ConfigMap", tenant, "ca", &corev1.ConfigMap{Data: map[string]string{"ca.crt": strings.Repeat("c", 1100)}})
		k.add(tenant, "quota", `{"plan":"small"}`)
		if i == size/2 {
			w.before = w.revision
		}
	}
}

// longHistory was never compacted, and has 200 revisions of each object.
func longHistory(w *writer, size int) {
	w.define(0, fields{"note": text, "round": text}).rounds(200, size, func(round, _ int) string {
		return fmt.Sprintf(`{"note":%q,"round":"%d"}`, strings.Repeat("n", 500), round)
	})
}

// owners are all in the namespace that is deleted: workloads, and custom objects in chains of 100.
func owners(w *writer, size int) {
	k, pod := w.define(0, fields{}), first(w, "pods", &corev1.Pod{})
	k.add("apps", "o0", `{}`)
	for i := range size {
		name := fmt.Sprint("app-", i)
		pod.Labels, pod.OwnerReferences = map[string]string{"app": name}, ownedBy("apps/v1", "ReplicaSet", "gone", name)
		selector, template := &metav1.LabelSelector{MatchLabels: pod.Labels}, corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		w.builtin("apps/v1", "Deployment", "gone", name, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Selector: selector, Template: template}})
		w.builtin("apps/v1", "ReplicaSet", "gone", name, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{OwnerReferences: ownedBy("apps/v1", "Deployment", "gone", name)},
			Spec:       appsv1.ReplicaSetSpec{Selector: selector, Template: template},
		})
		w.builtin("v1", "Pod", "gone", name, pod)
		for link := 5 * i; link < 5*i+5; link++ {
			k.add("gone", fmt.Sprint("o", link), `{}`, ownedBy(k.group+"/v1", k.name, "gone", fmt.Sprint("o", link-1))[:min(1, link%100)]...)
		}
		if i == size/2 {
			w.before = w.revision
		}
	}
}

// helmReleases have ten revisions each, of 100 Deployments.
func helmReleases(w *writer, size int) {
	w.define(0, fields{}).add("apps", "o0", `{}`)
	random := rand.New(rand.NewPCG(8, 8))
	containers := strings.Repeat("      - name: app\n        image: example.com/app:1\n        env:\n        - name: MODE\n          value: auto\n", 20)
	for i := range size {
		var manifest, packed bytes.Buffer
		for d := range 100 {
			labels := joined(20, func(l int) string { return fmt.Sprintf("label-%d: v%x", l, random.Uint64()>>24) })
			fmt.Fprintf(&manifest, "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: app-%d\n  labels: {%s}\n", d, labels)
			manifest.WriteString("spec:\n  template:\n    spec:\n      containers:\n" + containers)
		}
		packer := gzip.NewWriter(&packed)
		check(json.NewEncoder(packer).Encode(fields{"manifest": manifest.String()}))
		check(packer.Close())
		namespace, name := place(i)
		for revision := 1; revision <= 10; revision++ {
			status := map[bool]string{true: "deployed", false: "superseded"}[revision == 10]
			w.builtin("v1", "Secret", namespace, fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision), &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"owner": "helm", "name": name, "status": status, "version": fmt.Sprint(revision)}},
				Type:       "helm.sh/release.v1", Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())},
			})
		}
		if i == size/2 {
			w.before = w.revision
		}
	}
}

// alikeObjects are 40% custom objects, 40% Pods and 20% Events, in random key order.
func alikeObjects(w *writer, size int) {
	k := w.define(0, fields{"targets": listOf(fields{"name": text, "path": text, "weight": fields{"type": "integer", "default": 1}})})
	targets := joined(10, func(t int) string { return fmt.Sprintf(`{"name":"service-%d","path":"/shop/%[1]d","weight":10}`, t) })
	pod, event, random := first(w, "pods", &corev1.Pod{}), first(w, "events", &corev1.Event{}), rand.New(rand.NewPCG(8, 8))
	pod.OwnerReferences = nil
	k.add("apps", "o0", `{}`)
	teams := []string{"gone"}
	for i := range 499 {
		teams = append(teams, fmt.Sprint("team-", i))
		w.namespace(teams[i+1])
	}
	for i := range size {
		switch team, name := teams[random.IntN(len(teams))], fmt.Sprintf("o%016x", random.Uint64()); i % 5 {
		case 0, 1:
			k.add(team, name, `{"targets":[`+targets+strings.Repeat(`,{"name":"unweighted"}`, i%4/3)+`]}`)
		case 2, 3:
			w.builtin("v1", "Pod", team, name, pod)
		default:
			w.builtin("v1", "Event", team, name, event)
		}
		if i == size-size/100 {
			w.before = w.revision
		}
	}
}
