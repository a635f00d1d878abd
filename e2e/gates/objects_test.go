//go:build e2e

package gates

import (
	"bytes"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// startAudited returns a cluster, and the path of its audit log.
func startAudited(t *testing.T, release kubetest.Release) (_ *kubetest.Cluster, log string) {
	const policy = "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [ResponseComplete], rules: [{level: Metadata}]}"
	log = filepath.Join(t.TempDir(), "audit.log")
	flags := []string{"--watch-cache=false", "--audit-log-path=" + log, "--audit-policy-file=" + testkit.Write(t, "policy.yaml", []byte(policy))}
	return kubetest.Start(t, kubetest.Options{Release: release, APIServerFlags: flags}), log
}

// checkOnlyReads wants all of etcdscope's requests to be reads, in pages, and of no Secret but Helm's.
func checkOnlyReads(t *testing.T, log string) {
	t.Helper()
	requests := 0
	for line := range bytes.Lines(testkit.Read(t, log)) {
		var event struct {
			Verb       string `json:"verb"`
			RequestURI string `json:"requestURI"`
			UserAgent  string `json:"userAgent"`
		}
		if json.Unmarshal(line, &event) != nil || !strings.HasPrefix(event.UserAgent, "etcdscope/") {
			continue
		}
		requests++
		uri, err := url.Parse(event.RequestURI)
		testkit.Check(t, err)
		otherSecrets := strings.Contains(uri.Path, "/secrets") && !strings.Contains(uri.Query().Get("fieldSelector"), "type=helm.sh/release.v1")
		if otherSecrets || event.Verb != "get" && (event.Verb != "list" || !uri.Query().Has("limit")) {
			t.Errorf("etcdscope sent %s %s", event.Verb, event.RequestURI)
		}
	}
	if requests == 0 {
		t.Error("the audit log has no request of etcdscope")
	}
}

// resultsWithoutEtcd returns each CRD's result, through the API server and from a dump.
func (c *trial) resultsWithoutEtcd(t *testing.T, manifests string) map[string]map[string]report.Result {
	names := []string{"crd"}
	for _, p := range c.clients {
		names = append(names, p.Next.Name())
	}
	dump := testkit.Write(t, "dump.json", []byte(c.Kubectl(t, "", "get", strings.Join(names, ","), "-o", "json", "--show-managed-fields")))
	results := map[string]map[string]report.Result{}
	for _, source := range []string{"--context test", "-f " + dump} {
		output, _ := c.Shell(t, "etcdscope preflight --server-side -o json "+manifests+" "+source)
		var doc struct {
			CRDs []struct {
				Name   string        `json:"name"`
				Result report.Result `json:"result"`
			} `json:"crds"`
		}
		if json.Unmarshal([]byte(output), &doc) != nil || len(doc.CRDs) != len(c.clients) {
			t.Fatal(output)
		}
		results[source] = map[string]report.Result{}
		for _, crd := range doc.CRDs {
			results[source][crd.Name] = crd.Result
		}
	}
	checkOnlyReads(t, c.auditLog)
	return results
}

// checkWithoutEtcd lets more harmless changes be unknown than etcd does.
func (c *trial) checkWithoutEtcd(t *testing.T, results map[string]map[string]report.Result) {
	for source, byName := range results {
		var harmless, passed int
		for _, p := range c.clients {
			switch result := byName[p.Next.Name()]; {
			case p.harm != "" && result == report.Pass:
				t.Errorf("with %s, %s passes after %q, though %s", source, p.Next.Name(), p.Next.Changes, p.harm)
			case p.harm == "" && result == report.Pass:
				harmless, passed = harmless+1, passed+1
			case p.harm == "":
				harmless++
			}
		}
		if t.Logf("with %s, %d of %d harmless changes pass", source, passed, harmless); passed*2 < harmless {
			t.Errorf("with %s, too many are stopped", source)
		}
	}
}

func widgets(storage string, versions ...string) string {
	text := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [`
	for _, name := range versions {
		text += fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}},", name, name == storage)
	}
	return "---\n" + text + "]}}"
}

// addContexts adds one for a user with the shipped role, and one whose token is not valid.
func addContexts(t *testing.T, c *kubetest.Cluster) {
	c.Kubectl(t, "", "create", "-f", filepath.Join(testkit.Root(), "deploy/clusterrole.yaml"))
	c.Kubectl(t, "", "create", "clusterrolebinding", "least", "--clusterrole=etcdscope", "--user=least")
	c.Await(t, "kubectl auth can-i list namespaces --as least")
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	testkit.Check(t, err)
	config.AuthInfos["least"] = &clientcmdapi.AuthInfo{Token: config.AuthInfos["admin"].Token, Impersonate: "least"}
	config.AuthInfos["expired"] = &clientcmdapi.AuthInfo{Token: "expired"}
	for _, name := range []string{"least", "expired"} {
		config.Contexts[name] = &clientcmdapi.Context{Cluster: "test", AuthInfo: name}
	}
	testkit.Check(t, clientcmd.WriteToFile(*config, c.Kubeconfig))
}

// runPrinted runs the one printed command that has this text, while the current context is one that can do nothing.
func runPrinted(t *testing.T, c *kubetest.Cluster, output, text string) {
	t.Helper()
	for line := range strings.Lines(output) {
		if strings.Contains(line, text) {
			c.Kubectl(t, "", "config", "use-context", "expired")
			c.Expect(t, line, 0)
			c.Kubectl(t, "", "config", "use-context", "test")
			return
		}
	}
	t.Fatalf("no command has %q:\n%s", text, output)
}

func TestThroughAnAPIServer(t *testing.T) {
	c, log := startAudited(t, kubetest.V134)
	addContexts(t, c)
	c.Kubectl(t, widgets("v1", "v1", "v2"), "apply", "-f", "-")
	c.Await(t, "kubectl get widgets")
	c.Kubectl(t, "---\n{apiVersion: example.com/v2, kind: Widget, metadata: {name: red}}", "create", "-f", "-")
	c.Kubectl(t, "", "create", "secret", "generic", "db", "--from-literal=password=CANARY")
	next := testkit.Write(t, "next.yaml", []byte(widgets("v2", "v1", "v2")))

	c.Expect(t, "etcdscope preflight --context least "+next, 0)
	c.Expect(t, "etcdscope ls configmaps --context least", 4, "may not list")
	c.Expect(t, "etcdscope who-can get pods --context least", 4, "may not list")
	c.Expect(t, "etcdscope who-can get pods --context test", 0, "system:masters")
	c.Expect(t, "etcdscope get widget red --context test", 0, "name: red")
	c.Expect(t, "etcdscope get secret db -n default --reveal --context test", 4, "Helm's releases")
	c.Expect(t, "etcdscope audit --context test", 0, "Kubernetes 1.34")
	c.Expect(t, "etcdscope audit --context least", 0, "not read:", "may not list")
	c.Expect(t, "etcdscope ls --context expired", 1, "may have expired", "log in again")

	// What was not read is not gone, and a plan's script goes to the context that was read.
	c.Expect(t, "etcdscope snapshot before.db", 0)
	if output := c.Expect(t, "etcdscope diff before.db --context least -n default", 4); strings.Contains(output, "removed") {
		t.Errorf("diff takes unread objects for removed:\n%s", output)
	}
	c.Expect(t, "etcdscope recover undo --undo --before before.db --context least -n default", 4, "may lack changes")
	c.Expect(t, "etcdscope recover plan widget/red -n default --context test", 4, "sh plan/apply.sh --context=test --dry-run")
	c.Expect(t, "sh plan/apply.sh --context=test --dry-run", 3, "context: test", "skipped, it exists")

	// The version goes while an object is stored at it.
	c.Kubectl(t, "", "apply", "-f", next)
	c.Kubectl(t, "", "patch", "crd/widgets.example.com", "--subresource=status", "--type=merge", "-p", `{"status":{"storedVersions":["v2"]}}`)
	c.Kubectl(t, widgets("v2", "v2"), "apply", "-f", "-")
	c.Await(t, "! kubectl get widgets.v2.example.com")
	c.Expect(t, "etcdscope audit widgets --context test", 0, "list-fails", "stored as v1")
	c.Expect(t, "etcdscope ls widgets --context test", 4, "LIST fails")
	runPrinted(t, c, c.Expect(t, "etcdscope verify widgets --context test", 3), "patch crd/")
	c.Await(t, "kubectl get widgets.v2.example.com")

	// The printed migration is one, as etcd then shows.
	c.Kubectl(t, "", "patch", "crd/widgets.example.com", "--subresource=status", "--type=merge", "-p", `{"status":{"storedVersions":["v1","v2"]}}`)
	c.Expect(t, "etcdscope verify widgets --context test", 3, "--accept-loss prints")
	runPrinted(t, c, c.Expect(t, "etcdscope verify widgets --accept-loss --context test", 3), " && ")
	c.Expect(t, "etcdscope verify widgets --context test", 4)
	c.Expect(t, "etcdscope verify widgets", 0)
	checkOnlyReads(t, log)
}
