package cluster_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// mirror is a mirror Pod with one container.
type mirror struct {
	name, image string // the name may start with "namespace/"
	command     []string
	env         map[string]string
}

func apiServer(node, flags string) mirror {
	return mirror{name: "kube-apiserver-" + node, command: strings.Fields("kube-apiserver --etcd-servers=https://a:2379,https://b:2379 " + flags)}
}

func etcd(node, flags string) mirror {
	return mirror{name: "etcd-" + node, command: strings.Fields("etcd " + flags)}
}

func mainStore(t *testing.T, pods ...mirror) map[string]string {
	values := map[string]string{
		"/registry/namespaces/default": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}`,
		"/registry/apiextensions.k8s.io/customresourcedefinitions/widgets.example.com": "",
		"/registry/apiregistration.k8s.io/apiservices/v1.apps":                         "",
	}
	for _, pod := range pods {
		namespace, name, ok := strings.Cut(pod.name, "/")
		if !ok {
			namespace, name = "kube-system", pod.name
		}
		var env []map[string]string
		for name, value := range pod.env {
			env = append(env, map[string]string{"name": name, "value": value})
		}
		program := name[:strings.LastIndex(name, "-")]
		container, err := json.Marshal(map[string]any{"name": program, "image": pod.image, "command": pod.command, "env": env})
		testkit.Check(t, err)
		values["/registry/pods/"+namespace+"/"+name] = fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [%s]},
			"metadata": {"name": %q, "namespace": %q, "annotations": {"kubernetes.io/config.mirror": "x"}}}`, container, name, namespace)
	}
	return values
}

func open(t *testing.T, values map[string]string) *cluster.Cluster {
	return clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), values))
}

func elsewhere(t *testing.T, c *cluster.Cluster) (names []string) {
	known, err := c.Known(t.Context())
	testkit.Check(t, err)
	for _, resource := range known {
		if resource.Elsewhere {
			names = append(names, resource.Name)
		}
	}
	return names
}

func TestOverrides(t *testing.T) {
	const flag = "--etcd-servers-overrides"
	script := "exec hyperkube kube-apiserver \\\n --etcd-servers ${MAIN} '" + flag + "=/events#https://c:1;https://d:1' >log"
	for name, c := range map[string]struct {
		pods []mirror
		want string
	}{
		"none":          {[]mirror{apiServer("a", "")}, ""},
		"a list":        {[]mirror{apiServer("a", flag+"=/secrets#https://c:1,apps/deployments#https://c:1")}, "deployments.apps secrets"},
		"two words":     {[]mirror{apiServer("a", flag+" /secrets#https://c:1 "+flag+" /events#https://c:1")}, "events secrets"},
		"a group":       {[]mirror{apiServer("a", flag+"=batch/*#https://c:1")}, "cronjobs.batch jobs.batch"},
		"an exception":  {[]mirror{apiServer("a", flag+"=batch/jobs#https://a:2379,batch/*#https://c:1")}, "cronjobs.batch"},
		"the same etcd": {[]mirror{apiServer("a", flag+"=/secrets#https://b:2379/;https://a:2379")}, ""},
		"they disagree": {[]mirror{apiServer("a", flag+"=/secrets#https://c:1"), apiServer("b", flag+"=/events#https://c:1")}, "events secrets"},
		"ignored": {
			[]mirror{apiServer("a", flag+"=example.com/*#c:1,example.com/widgets#c:1,apiextensions.k8s.io/*#c:1,apiregistration.k8s.io/*#c:1")}, "",
		},
		"in a shell": {[]mirror{{
			name: "openshift-kube-apiserver/kube-apiserver-a", command: []string{"bash", "-ec", script}, env: map[string]string{"MAIN": "https://a:1"},
		}}, "events"},
	} {
		t.Run(name, func(t *testing.T) {
			store := open(t, mainStore(t, c.pods...))
			if got := elsewhere(t, store); strings.Join(got, " ") != c.want || !slices.Equal(got, store.Elsewhere) {
				t.Errorf("got %v and %v, want %s", got, store.Elsewhere, c.want)
			}
		})
	}
}

func TestTheStoreIsTheSecondEtcd(t *testing.T) {
	values := mainStore(t, apiServer("a", "--etcd-servers-overrides=/pods#https://c:1,/events#https://c:1,/secrets#https://d:1"))
	delete(values, "/registry/apiregistration.k8s.io/apiservices/v1.apps")
	got := elsewhere(t, open(t, values))
	for name, want := range map[string]bool{"pods": false, "events": false, "secrets": true, "namespaces": true, cluster.CRDResource: true} {
		if slices.Contains(got, name) != want {
			t.Errorf("%s is elsewhere: %v", name, !want)
		}
	}
}

func TestANodesFlagsAddToThePods(t *testing.T) {
	target := clustertest.Live(t, etcdtest.Start(t), mainStore(t, apiServer("a", "--etcd-servers-overrides=/secrets#https://c:1")))
	target.APIServer = cmdline.Parse([]string{"--etcd-servers=https://a:2379", "--etcd-servers-overrides=/events#https://c:1"})
	if got := elsewhere(t, clustertest.Open(t, target)); !slices.Equal(got, []string{"events", "secrets"}) {
		t.Errorf("got %v", got)
	}
}

func TestASealedPodHidesTheFlags(t *testing.T) {
	values := mainStore(t, apiServer("a", ""))
	if open(t, values).FlagsUnread() {
		t.Error("a plain Pod is unread")
	}
	values["/registry/pods/kube-system/kube-apiserver-b"] = "k8s:enc:aescbc:v1:key:0123456789abcdef0123456789abcdef"
	if !open(t, values).FlagsUnread() {
		t.Error("a sealed Pod is read")
	}
}

func TestQuota(t *testing.T) {
	variable := map[string]string{"ETCD_QUOTA_BACKEND_BYTES": "700"}
	var many []mirror
	for i := range 20 {
		many = append(many, etcd(fmt.Sprint(i), ""))
	}
	withEvents := apiServer("a", "--etcd-servers-overrides=/events#https://a:4002")
	for name, c := range map[string]struct {
		pods    []mirror
		want    int64
		assumed bool
	}{
		"no Pod":          {nil, cluster.DefaultQuota, true},
		"no flag":         {[]mirror{etcd("a", "")}, cluster.DefaultQuota, false},
		"a file":          {[]mirror{etcd("a", "--config-file=/etcd.yaml")}, cluster.DefaultQuota, true},
		"no number":       {[]mirror{etcd("a", "--quota-backend-bytes=$QUOTA")}, cluster.DefaultQuota, true},
		"the smallest":    {[]mirror{etcd("a", "--quota-backend-bytes=900"), etcd("b", "--quota-backend-bytes 800")}, 800, false},
		"off":             {[]mirror{etcd("a", "--quota-backend-bytes=-1")}, 0, false},
		"after many Pods": {append(many, etcd("z", "--quota-backend-bytes=500")), 500, false},
		"a variable":      {[]mirror{{name: "openshift-etcd/etcd-a", env: variable}}, 700, false},
		"a script":        {[]mirror{{name: "etcd-a", command: []string{"sh", "-c", "export ETCD_QUOTA_BACKEND_BYTES=600; exec etcd"}}}, 600, false},
		"that of events": {[]mirror{
			withEvents,
			{name: "etcd-manager-main-a", command: []string{"sh", "-c", "/etcd-manager --client-urls=https://__name__:2379"}, env: variable},
			etcd("events-a", "--listen-client-urls=https://a:4002 --quota-backend-bytes=100"),
		}, 700, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got, assumed := open(t, mainStore(t, c.pods...)).QuotaOf(source.Info{}); got != c.want || assumed != c.assumed {
				t.Errorf("got %d, assumed: %v", got, assumed)
			}
		})
	}
}

func TestDefaultsFollowTheFlags(t *testing.T) {
	const set = `{"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {}}}}`
	at := func(version, flags string) mirror {
		pod := apiServer(version, flags)
		pod.image = "kube-apiserver:v" + version + ".1"
		return pod
	}
	for name, c := range map[string]struct {
		pods  []mirror
		given catalog.Release
		want  string
	}{
		"1.37":                 {[]mirror{at("1.37", "")}, 0, "added"},
		"1.34":                 {[]mirror{at("1.34", "")}, 0, "absent"},
		"given":                {[]mirror{at("1.37", "")}, 34, "absent"},
		"switched on":          {[]mirror{at("1.34", "--feature-gates=Gone=true,kube:MaxUnavailableStatefulSet=true")}, 0, "added"},
		"switched off":         {[]mirror{at("1.37", "--feature-gates AllBeta=false")}, 0, "absent"},
		"emulated":             {[]mirror{at("1.37", "--emulated-version=kube=1.35")}, 0, "absent"},
		"emulated, and given":  {[]mirror{at("1.37", "--emulated-version=1.35")}, 37, "absent"},
		"releases that agree":  {[]mirror{at("1.34", ""), at("1.36", "")}, 0, "absent"},
		"releases that differ": {[]mirror{at("1.36", ""), at("1.37", "")}, 0, "uncertain"},
		"flags that differ":    {[]mirror{at("1.35", "--feature-gates=MaxUnavailableStatefulSet=true"), at("1.34", "")}, 0, "uncertain"},
		"newer than our code":  {[]mirror{at("1.40", "")}, 0, "uncertain"},
		"an unknown release":   {nil, 0, "uncertain"},
	} {
		t.Run(name, func(t *testing.T) {
			target := clustertest.Live(t, etcdtest.Start(t), mainStore(t, c.pods...))
			target.Kubernetes = c.given
			object, err := clustertest.Open(t, target).Named("statefulsets.apps").Server.Read([]byte(set))
			testkit.Check(t, err)
			effect, err := object.Effect()
			testkit.Check(t, err)
			got := "absent"
			for _, d := range effect.Defaulted {
				if strings.HasSuffix(string(d.Path), "maxUnavailable") {
					got = map[bool]string{false: "added", true: "uncertain"}[d.Uncertain]
				}
			}
			if got != c.want {
				t.Errorf("maxUnavailable is %s", got)
			}
		})
	}
}
