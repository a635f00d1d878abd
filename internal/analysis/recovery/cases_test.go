package recovery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/recovery"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

const rbac = "rbac.authorization.k8s.io/v1"

// story is a store that starts as shop, and goes on changing.
type story struct {
	*testing.T
	server *etcdtest.Server
	target cluster.Target
}

func newStory(t *testing.T) story {
	server := etcdtest.Start(t)
	return story{t, server, clustertest.Live(t, server, shop())}
}

func (s story) put(folder, apiVersion, kind, name, metadata, rest string) {
	values := objects{}
	values.add(folder, apiVersion, kind, name, metadata, rest)
	clustertest.Live(s.T, s.server, values)
}

// recreate stores an object of shop under another UID, with one text replaced.
func (s story) recreate(key, old, replacement string) {
	key = "/registry/" + key
	clustertest.Live(s.T, s.server, objects{key: strings.NewReplacer(`"uid":"`, `"uid":"new-`, old, replacement).Replace(shop()[key])})
}

func (s story) remove(key string) {
	_, err := s.server.Client.Delete(s.Context(), "/registry/"+key)
	testkit.Check(s.T, err)
}

// wantPlan plans at a revision, and looks for texts in the fates, volumes, warnings and files. One that starts with "!" must be absent.
func (s story) wantPlan(revision int64, request recovery.Request, texts ...string) {
	s.Helper()
	target := s.target
	target.Revision = revision
	p := plan(s.T, target, request)
	var all strings.Builder
	for _, o := range p.Summary.Restored {
		fmt.Fprintln(&all, "restored", o.String())
	}
	for _, o := range p.Summary.LeftOut {
		fmt.Fprintln(&all, o.Reason, o.String(), o.Why)
	}
	for _, warning := range p.Summary.Warnings {
		fmt.Fprintln(&all, warning.String(), warning.Message)
	}
	fmt.Fprintln(&all, p.Summary.Volumes, slices.Collect(p.Script.Files()))
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(all.String(), text) == absent {
			s.Errorf("want %q: %t, in\n%s", text, !absent, all.String())
		}
	}
}

func TestWhatWasDeletedFirstIsNamed(t *testing.T) {
	s := newStory(t)
	whole := s.server.Revision()
	for _, key := range []string{"secrets/shop/login", "pods/shop/db-0", "statefulsets/shop/db", "namespaces/shop"} {
		s.remove(key)
	}
	hint := fmt.Sprintf("give --revision %d,", whole)
	s.wantPlan(0, recovery.Request{Namespace: "shop"}, "deleted secrets shop/login", "deleted statefulsets.apps shop/db", "!db-0 deleted", hint)
	s.wantPlan(0, recovery.Request{Objects: []query.Name{{Resource: "sts", Name: "db"}}}, "deleted secrets shop/login", hint)
	s.wantPlan(whole, recovery.Request{Namespace: "shop"}, "!deleted before")
}

func TestAHelmUninstallBeginsWithItsMark(t *testing.T) {
	s, request := newStory(t), recovery.Request{Namespace: "shop", Reveal: true}
	const release = "sh.helm.release.v1.db.v1"
	s.put("secrets/shop", "v1", "Secret", release, `,"labels":{"status":"deployed"}`, "")
	deployed := s.server.Revision()
	s.put("secrets/shop", "v1", "Secret", release, `,"labels":{"status":"uninstalling"}`, "")
	s.remove("statefulsets/shop/db")
	s.remove("secrets/shop/" + release)
	s.wantPlan(0, request, fmt.Sprintf("give --revision %d,", deployed))
	s.wantPlan(deployed+1, request, "helm was at work on this release (uninstalling)")
}

func TestAJobThatFinishedLaterDoesNotRunAgain(t *testing.T) {
	s := newStory(t)
	s.put("jobs/shop", "batch/v1", "Job", "done", "", "")
	s.put("jobs/shop", "batch/v1", "Job", "killed", "", "")
	running := s.server.Revision()
	s.put("jobs/shop", "batch/v1", "Job", "done", "", `,"status":{"completionTime":"2026-01-01T00:00:00Z"}`)
	s.put("jobs/shop", "batch/v1", "Job", "killed", "", `,"status":{"conditions":[{"type":"Failed","status":"True"}]}`)
	s.remove("jobs/shop/done")
	s.wantPlan(running, recovery.Request{Namespace: "shop"}, "finished jobs.batch shop/done", "restored jobs.batch shop/killed")
}

func TestWhatAFinishedJobMadeForOthersComesBack(t *testing.T) {
	s := newStory(t)
	s.put("secrets/shop", "v1", "Secret", "login", ownedBy("batch/v1", "Job", "migrate"), "")
	s.put("persistentvolumeclaims/shop", "v1", "PersistentVolumeClaim", "results", ownedBy("batch/v1", "Job", "migrate"), "")
	s.wantPlan(0, recovery.Request{Namespace: "shop", Reveal: true},
		"restored secrets shop/login", "restored persistentvolumeclaims shop/results", "finished configmaps shop/of-the-job", "!lookups")
}

func TestThePresent(t *testing.T) {
	s := newStory(t)
	before := s.server.Revision()
	want := func(texts ...string) {
		t.Helper()
		s.wantPlan(before, recovery.Request{Namespace: "shop", Reveal: true, Present: clustertest.Open(t, s.target)}, texts...)
	}
	s.put("namespaces", "v1", "Namespace", "shop", `,"deletionTimestamp":"2026-01-01T00:00:00Z"`, "")
	want("!present", "restored statefulsets.apps shop/db", "namespaces shop it is still being deleted")

	s.put("namespaces", "v1", "Namespace", "shop", "", "")
	s.recreate("persistentvolumeclaims/shop/data-db-0", "disk", "disk")
	s.recreate("secrets/shop/login", "aHVudGVyMg==", "bmV3")
	want("present statefulsets.apps shop/db", "restored persistentvolumeclaims shop/data-db-0", "login it has been created again with OTHER values")

	s.recreate("persistentvolumeclaims/shop/data-db-0", "disk", "another")
	want("present persistentvolumeclaims shop/data-db-0", "WITHOUT its old volume")
}

func TestVolumes(t *testing.T) {
	s, request := newStory(t), recovery.Request{Namespace: "shop"}
	s.put("persistentvolumeclaims/shop", "v1", "PersistentVolumeClaim", "late", "", "")
	before := s.server.Revision()
	released := func(claim string) string {
		return fmt.Sprintf(`,"spec":{"claimRef":{"namespace":"shop","name":%q,"uid":"PersistentVolumeClaim-%[1]s"}},"status":{"phase":"Released"}`, claim)
	}
	s.put("persistentvolumes", "v1", "PersistentVolume", "bound-later", "", released("late"))
	s.put("persistentvolumes", "v1", "PersistentVolume", "stranded", "", released("newer"))
	s.put("persistentvolumes", "v1", "PersistentVolume", "disk", "", "")
	s.wantPlan(before, request, "volumeName: bound-later", "stranded it has the data of a claim shop/newer", "!bound-later it has", "the volume names no claim")

	s.remove("persistentvolumes/disk")
	s.put("persistentvolumes", "v1", "PersistentVolume", "rescue", "", `,"spec":{"csi":{"driver":"d","volumeHandle":"h"}}`)
	s.wantPlan(before, request, "volume rescue now has its disk")
	s.wantPlan(before, recovery.Request{Objects: []query.Name{{Resource: "pv", Name: "disk"}}}, "it comes back with the policy Retain")
}

func TestAnOperatorBringsItsRightsAndClasses(t *testing.T) {
	s := newStory(t)
	s.put("roles/kube-system", rbac, "Role", "leader", "", "")
	s.put("rolebindings/kube-system", rbac, "RoleBinding", "leader", "", `,"roleRef":{"kind":"Role","name":"leader"},"subjects":[{"kind":"ServiceAccount","namespace":"shop"}]`)
	s.put("clusterrolebindings", rbac, "ClusterRoleBinding", "all", "", `,"roleRef":{"kind":"ClusterRole","name":"all"},"subjects":[{"kind":"Group","name":"system:serviceaccounts:shop"}]`)
	s.put("clusterroles", rbac, "ClusterRole", "all", "", `,"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"part":"yes"}}]}`)
	s.put("clusterroles", rbac, "ClusterRole", "part", `,"labels":{"part":"yes"}`, "")
	s.put("clusterroles", rbac, "ClusterRole", "unrelated", "", "")
	s.put("priorityclasses", "scheduling.k8s.io/v1", "PriorityClass", "high", "", "")
	s.put("deployments/shop", "apps/v1", "Deployment", "operator", "", `,"spec":{"template":{"spec":{"priorityClassName":"high"}}},"status":{"replicas":2,"updatedReplicas":1}`)
	s.wantPlan(0, recovery.Request{Namespace: "shop", WithNamespaces: []string{"shop"}},
		"restored roles.rbac.authorization.k8s.io kube-system/leader", "restored clusterroles.rbac.authorization.k8s.io part", "!unrelated",
		"restored priorityclasses.scheduling.k8s.io high", "operator it was in the middle of a rollout")
}

func TestOwnersAreLinkedBeforeAWebhookCanRefuse(t *testing.T) {
	s := newStory(t)
	s.put("configmaps/shop", "v1", "ConfigMap", "owned", ownedBy("apps/v1", "StatefulSet", "db"), "")
	_, steps, _ := strings.Cut(string(plan(t, s.target, recovery.Request{Namespace: "shop", WithNamespaces: []string{"shop"}}).Script.Text()), "\nbegin workloads")
	if link := strings.Index(steps, "restore_owners"); link < 0 || link > strings.Index(steps, "quotas and webhooks") {
		t.Error(steps)
	}
}

func TestACopySharesNoRightsAndWarnsOfSharedFiles(t *testing.T) {
	s := newStory(t)
	s.put("rolebindings/shop", rbac, "RoleBinding", "edit", "",
		`,"subjects":[{"kind":"Group","name":"system:serviceaccounts:shop"},{"kind":"User","name":"system:serviceaccount:shop:robot"},{"kind":"User","name":"ann"}]`)
	s.put("deployments/shop", "apps/v1", "Deployment", "web", "", `,"spec":{"template":{"spec":{"volumes":[{"name":"tmp","emptyDir":{}},{"name":"uploads","nfs":{}}]}}}`)
	s.wantPlan(0, recovery.Request{Namespace: "shop", ToNamespace: "twin"},
		"system:serviceaccounts:twin", "system:serviceaccount:twin:robot", "name: ann", "!:shop", "through volume uploads\n")
}

func TestAnApplierAtAnotherServedVersionIsKept(t *testing.T) {
	s := newStory(t)
	s.put("horizontalpodautoscalers/shop", "autoscaling/v2", "HorizontalPodAutoscaler", "web",
		`,"managedFields":[{"manager":"flux","operation":"Apply","apiVersion":"autoscaling/v1"},{"manager":"ancient","operation":"Apply","apiVersion":"autoscaling/v2beta1"}]`, "")
	s.wantPlan(0, recovery.Request{Namespace: "shop"}, "manager: flux", "!ancient")
}
