//go:build e2e

// Package gates holds the verdicts of preflight and verify to what a real API server then does.
package gates

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/crdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

type object = map[string]any

var (
	caseCount = flag.Uint64("cases", 100, "how many random changes each release gets")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first")
)

// trial is a cluster with a CRD for each case.
type trial struct {
	*kubetest.Cluster
	clients []*client
	rounds  int
	// auditLog is the path of the API server's.
	auditLog string
}

// TestPreflightOnRandomChanges applies every next release, whatever preflight said, and repeats the clients' requests.
// No harmful change may pass, and 95% of the harmless ones must.
func TestPreflightOnRandomChanges(t *testing.T) {
	for i, release := range []kubetest.Release{kubetest.V134, kubetest.V137} {
		t.Run(string(release), func(t *testing.T) { tryChanges(t, startTrial(t, release, *firstSeed+uint64(i)**caseCount)) })
	}
}

func tryChanges(t *testing.T, c *trial) {
	c.apply(t, func(p crdtest.Case) crdtest.Release { return p.First })
	c.each(t, func(p *client) error { return p.populate(t.Context()) })
	c.apply(t, func(p crdtest.Case) crdtest.Release { return p.Today })
	c.each(t, func(p *client) error { return p.recordToday(t.Context()) })

	next := func(p crdtest.Case) crdtest.Release { return p.Next }
	output, _ := c.Shell(t, "etcdscope preflight --server-side -o json "+c.manifests(t, next))
	var doc struct {
		CRDs []struct {
			Name     string        `json:"name"`
			Result   report.Result `json:"result"`
			Findings []object      `json:"findings"`
		} `json:"crds"`
	}
	if json.Unmarshal([]byte(output), &doc) != nil || len(doc.CRDs) != len(c.clients) {
		t.Fatal(output)
	}
	// One release is enough for the sources of objects, which take several times as long.
	var withoutEtcd map[string]map[string]report.Result
	if c.Release == kubetest.V137 {
		withoutEtcd = c.resultsWithoutEtcd(t, c.manifests(t, next))
	}
	applied, byName := c.apply(t, next), map[string]*client{}
	for _, p := range c.clients {
		byName[p.Next.Name()] = p
	}
	c.each(t, func(p *client) error {
		if p.harm = "the apply is refused"; strings.Contains(applied, "/"+p.Next.Name()) {
			p.harm = p.firstHarm(t.Context())
		}
		return nil
	})
	c.checkWithoutEtcd(t, withoutEtcd)
	var harmless, stopped int
	for _, crd := range doc.CRDs {
		switch p := byName[crd.Name]; {
		case p.harm != "" && crd.Result != report.Fail:
			t.Errorf("%s, after %q, is %s, though %s", crd.Name, p.Next.Changes, crd.Result, p.harm)
		case p.harm != "":
		case crd.Result == report.Pass:
			harmless++
		default:
			harmless, stopped = harmless+1, stopped+1
			t.Logf("%s, after %q, is %s, and no harm was seen: %v", crd.Name, p.Next.Changes, crd.Result, crd.Findings)
		}
	}
	total := len(c.clients)
	t.Logf("of %d changes, %d are harmless, and %d of those do not pass", total, harmless, stopped)
	if stopped*20 > harmless || harmless < total/4 || total-harmless < total/4 {
		t.Error("too many are stopped, or there are too few of one sort")
	}
}

func startTrial(t *testing.T, release kubetest.Release, seed uint64) *trial {
	c := &trial{}
	c.Cluster, c.auditLog = startAudited(t, release)
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	testkit.Check(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	api, err := dynamic.NewForConfig(config)
	testkit.Check(t, err)
	for i := range *caseCount {
		c.clients = append(c.clients, &client{Case: crdtest.New(seed+i, 2), api: api})
	}
	return c
}

func (c *trial) each(t *testing.T, do func(*client) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(32)
	for _, p := range c.clients {
		group.Go(func() error { return do(p) })
	}
	testkit.Check(t, group.Wait())
}

func (c *trial) manifests(t *testing.T, of func(crdtest.Case) crdtest.Release) (path string) {
	var releases []crdtest.Release
	for _, p := range c.clients {
		releases = append(releases, of(p.Case))
	}
	return save(t, releases...)
}

func save(t *testing.T, releases ...crdtest.Release) (path string) {
	var items []any
	for _, r := range releases {
		items = append(items, r.Manifest())
	}
	text, err := json.Marshal(object{"apiVersion": "v1", "kind": "List", "items": items})
	testkit.Check(t, err)
	return testkit.Write(t, "crds.json", text)
}

// apply returns the names that kubectl applied. The API server takes up CRDs in order, so it has
// these once it serves one that was created after them.
func (c *trial) apply(t *testing.T, of func(crdtest.Case) crdtest.Release) (applied string) {
	applied, _ = c.Shell(t, "kubectl apply --server-side --force-conflicts -o name -f "+c.manifests(t, of)+" 2>/dev/null")
	c.rounds++
	marker := c.clients[0].First
	marker.Group = fmt.Sprintf("round%d.example.com", c.rounds)
	c.Kubectl(t, "", "create", "-f", save(t, marker))
	c.Await(t, "kubectl get --raw /apis/"+marker.Group+"/v1/things")
	return applied
}
