//go:build e2e

// Package gates holds the verdicts of preflight and verify to what a real API server then does.
package gates

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

const pairCount = 120

// trial is a cluster with a CRD for each pair.
type trial struct {
	*kubetest.Cluster
	client *dynamic.DynamicClient
	pairs  []pair
	rounds int
}

// TestPreflightOnRandomPairs applies every next release, whatever preflight said. No harm may come of one
// that passed. Harm must come of many that failed, or this test could not see any.
func TestPreflightOnRandomPairs(t *testing.T) {
	c := startTrial(t)
	c.apply(t, func(p pair) release { return p.first })
	c.each(t, func(ctx context.Context, _ int, p pair) error { return c.create(ctx, p) })
	c.apply(t, func(p pair) release { return p.today })

	output, _ := c.Shell(t, "etcdscope preflight -o json "+c.manifests(t, func(p pair) release { return p.next }))
	var doc struct {
		CRDs []struct {
			Name   string        `json:"name"`
			Result report.Result `json:"result"`
		} `json:"crds"`
	}
	if json.Unmarshal([]byte(output), &doc) != nil {
		t.Fatal(output)
	}
	verdicts := map[string]report.Result{}
	for _, crd := range doc.CRDs {
		verdicts[crd.Name] = crd.Result
	}

	applied := c.apply(t, func(p pair) release { return p.next })
	harms := make([]string, pairCount)
	c.each(t, func(ctx context.Context, i int, p pair) (err error) {
		if harms[i] = "the apply is refused"; strings.Contains(applied, "customresourcedefinition.apiextensions.k8s.io/"+p.next.name()) {
			harms[i], err = c.harm(ctx, p)
		}
		return err
	})
	var passed, harmful int
	for i, p := range c.pairs {
		switch verdict := verdicts[p.next.name()]; {
		case verdict == report.Pass && harms[i] == "":
			passed++
		case verdict != report.Fail:
			t.Errorf("preflight says %q of %s, and %s\ntoday: %v\nnext: %v", verdict, p.next.name(), harms[i], p.today.manifest(), p.next.manifest())
		case harms[i] != "":
			harmful++
		}
	}
	t.Logf("of %d pairs, %d pass, and %d fail and do harm", pairCount, passed, harmful)
	if passed < pairCount/3 || harmful < pairCount/8 {
		t.Error("too few of one sort")
	}
}

func startTrial(t *testing.T) *trial {
	c := &trial{Cluster: kubetest.Start(t, kubetest.Options{APIServerFlags: []string{"--watch-cache=false"}})}
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	testkit.Check(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c.client, err = dynamic.NewForConfig(config)
	testkit.Check(t, err)
	for seed := range uint64(pairCount) {
		c.pairs = append(c.pairs, newPair(seed))
	}
	return c
}

func (c *trial) each(t *testing.T, do func(context.Context, int, pair) error) {
	t.Helper()
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(32)
	for i, p := range c.pairs {
		group.Go(func() error { return do(ctx, i, p) })
	}
	testkit.Check(t, group.Wait())
}

func (c *trial) manifests(t *testing.T, of func(pair) release) (path string) {
	var releases []release
	for _, p := range c.pairs {
		releases = append(releases, of(p))
	}
	return save(t, releases...)
}

func save(t *testing.T, releases ...release) (path string) {
	var items []any
	for _, r := range releases {
		items = append(items, r.manifest())
	}
	text, err := json.Marshal(object{"apiVersion": "v1", "kind": "List", "items": items})
	testkit.Check(t, err)
	return testkit.Write(t, "crds.json", text)
}

// apply returns the names that kubectl applied. The API server takes up CRDs in order, so it has
// these once it serves one that was created after them.
func (c *trial) apply(t *testing.T, of func(pair) release) (applied string) {
	applied, _ = c.Shell(t, "kubectl apply -o name -f "+c.manifests(t, of)+" 2>/dev/null")
	c.rounds++
	marker := c.pairs[0].first
	marker.group = fmt.Sprintf("round%d.example.com", c.rounds)
	c.Kubectl(t, "", "create", "-f", save(t, marker))
	c.Await(t, "kubectl get --raw /apis/"+marker.group+"/v1/things")
	return applied
}

func (c *trial) things(p pair, version string) dynamic.ResourceInterface {
	return c.client.Resource(schema.GroupVersionResource{Group: p.first.group, Version: version, Resource: "things"})
}

func (c *trial) create(ctx context.Context, p pair) error {
	for i, spec := range p.specs {
		thing := object{"apiVersion": p.first.group + "/v1", "kind": "Thing", "metadata": object{"name": fmt.Sprint("t", i)}, "spec": spec}
		if _, err := c.things(p, "v1").Create(ctx, &unstructured.Unstructured{Object: thing}, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("%s: %w", p.first.name(), err)
		}
	}
	return nil
}

// harm lists and patches through each served version, and returns the first thing that goes wrong.
func (c *trial) harm(ctx context.Context, p pair) (string, error) {
	if !slices.ContainsFunc(p.next.versions, func(v version) bool { return v.served }) {
		return "no version is served, so no LIST works", nil
	}
	var before []any
	for i := range p.specs {
		spec, err := c.storedSpec(ctx, p, i)
		if err != nil {
			return "", err
		}
		before = append(before, spec)
	}
	for _, v := range p.next.versions {
		if !v.served {
			continue
		}
		if _, err := c.things(p, v.name).List(ctx, metav1.ListOptions{}); err != nil {
			return fmt.Sprintf("LIST of %s fails: %v", v.name, err), nil
		}
		for i, kept := range before {
			_, err := c.things(p, v.name).Patch(ctx, fmt.Sprint("t", i), types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
			// A tighter bound may refuse the write, which loses nothing.
			if err != nil && !apierrors.IsInvalid(err) {
				return fmt.Sprintf("a patch through %s fails: %v", v.name, err), nil
			}
			after, err := c.storedSpec(ctx, p, i)
			if err != nil || !holds(after, kept) {
				return fmt.Sprintf("a patch through %s turns %v into %v", v.name, kept, after), err
			}
		}
	}
	return "", nil
}

func (c *trial) storedSpec(ctx context.Context, p pair, i int) (any, error) {
	response, err := c.Etcd.Client.Get(ctx, fmt.Sprintf("/registry/%s/things/t%d", p.first.group, i))
	if err != nil {
		return nil, err
	}
	var stored object
	err = json.Unmarshal(response.Kvs[0].Value, &stored)
	return stored["spec"], err
}

// holds reports whether whole has every value of part. Defaults may have added others.
func holds(whole, part any) bool {
	switch part := part.(type) {
	case object:
		fields, ok := whole.(object)
		for name, value := range part {
			ok = ok && holds(fields[name], value)
		}
		return ok
	case []any:
		items, ok := whole.([]any)
		for i, item := range part {
			ok = ok && i < len(items) && holds(items[i], item)
		}
		return ok
	}
	return reflect.DeepEqual(whole, part)
}
