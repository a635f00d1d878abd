//go:build e2e

// Package migrate runs the plans of `etcdscope migrate` on real control planes.
package migrate

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

// kinds are the group's CRDs. A webhook renames a field of Hook, Helm holds Chart, Gate has a new default, and Void has no object.
var kinds = strings.Fields("Hook Chart Gate Void Ant Bee Cat Dog Eel Fly Gnu Hen")

const objects = 4

type group struct {
	*kubetest.Cluster
	t       testing.TB
	work    string
	webhook webhooktest.Server
	// drops makes the webhook forget the field that it should rename.
	drops *atomic.Bool
}

func start(t testing.TB, options kubetest.Options) group {
	g := group{Cluster: kubetest.Start(t, options), t: t, work: t.TempDir(), drops: &atomic.Bool{}}
	g.webhook = webhooktest.Start(t, webhooktest.Converter(func(object *unstructured.Unstructured, to string) error {
		from, next := "keep", "retentionDays"
		if to == "v1beta1" {
			from, next = next, from
		}
		if spec, _ := object.Object["spec"].(map[string]any); spec[from] != nil {
			if !g.drops.Load() {
				spec[next] = spec[from]
			}
			delete(spec, from)
		}
		return nil
	}))
	return g
}

func (g group) run(command string, status int, texts ...string) string {
	g.t.Helper()
	output := g.Expect(g.t, fmt.Sprintf("cd %q && %s", g.work, command), status, texts...)
	g.t.Logf("$ %s\n%s", command, output)
	return output
}

func (g group) write(name, text string) {
	path := filepath.Join(g.work, name)
	testkit.Check(g.t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Check(g.t, os.WriteFile(path, []byte(text), 0o600))
}

func plural(kind string) string { return strings.ToLower(kind) + "s.example.com" }

// crd returns the manifest with these versions, of which the last is the storage version.
func (g group) crd(kind string, versions ...string) string {
	manifest := fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: %ss, kind: %s}
`, plural(kind), strings.ToLower(kind), kind)
	if kind == "Hook" {
		manifest += fmt.Sprintf("  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: 'https://%s/', caBundle: %s}}}\n",
			g.webhook.Address, base64.StdEncoding.EncodeToString(g.webhook.CABundle))
	}
	manifest += "  versions:\n"
	for i, version := range versions {
		fields := field(kind, version) + ": {type: integer}, size: {type: integer}, note: {type: string}"
		if version == "v1" && (kind == "Gate" || kind == "Hook") {
			fields += ", access: {type: string, default: open}"
		}
		manifest += fmt.Sprintf("  - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}\n",
			version, i == len(versions)-1, fields)
	}
	return manifest
}

func field(kind, version string) string {
	if kind == "Hook" && version == "v1" {
		return "retentionDays"
	}
	return "keep"
}

// install applies the CRDs as their holders do.
func (g group) install(kinds []string, versions ...string) {
	g.t.Helper()
	var plain string
	for _, kind := range kinds {
		if kind != "Chart" {
			plain += g.crd(kind, versions...)
			continue
		}
		g.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
		g.write("chart/templates/crd.yaml", g.crd(kind, versions...))
		g.run("helm upgrade --install chart ./chart", 0)
	}
	g.Kubectl(g.t, plain, "apply", "-f", "-")
	g.Await(g.t, "kubectl get "+strings.ToLower(kinds[len(kinds)-1])+"s."+versions[len(versions)-1]+".example.com")
}

// each returns a manifest for each object. spec has FIELD for the field that a webhook may rename.
func each(kinds []string, version, spec string) (manifests string) {
	for _, kind := range kinds {
		for i := 0; i < objects && kind != "Void"; i++ {
			manifests += fmt.Sprintf("---\n{apiVersion: example.com/%s, kind: %s, metadata: {name: o%d}, spec: {%s}}\n",
				version, kind, i, strings.ReplaceAll(spec, "FIELD", field(kind, version)))
		}
	}
	return manifests
}

func (g group) apply(manager, manifests string, status int) string {
	g.t.Helper()
	g.write("objects.yaml", manifests)
	return g.Expect(g.t, fmt.Sprintf("kubectl apply --server-side --field-manager %s -f %q/objects.yaml", manager, g.work), status)
}

// halfWay leaves objects of two appliers at v1beta1, with v1 as the storage version. Both fields have one value.
func (g group) halfWay(kinds []string) {
	g.t.Helper()
	g.install(kinds, "v1beta1")
	g.apply("team", each(kinds, "v1beta1", "FIELD: 7"), 0)
	g.apply("scaler", each(kinds, "v1beta1", "size: 7"), 0)
	g.install(kinds, "v1beta1", "v1")
}
