//go:build e2e

// Package appliers holds what preflight says of an apply to what Helm, kubectl and a real API server then do.
package appliers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func TestAppliers(t *testing.T) {
	cluster := kubetest.Start(t, kubetest.Options{})
	run := func(name string, test func(*scene)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&scene{t, cluster, regexp.MustCompile(`\W+`).ReplaceAllString(name, "-"), t.TempDir()})
		})
	}
	for method, flag := range map[string]string{"ssa": "--server-side=true", "csa": "--server-side=false"} {
		run(method+" drops", func(s *scene) { s.helmDropsCRDs(flag) })
		run(method+" omits", func(s *scene) { s.helmOmitsConversion(flag) })
	}
	run("conflict", (*scene).helmMeetsAConflict)
	run("crds folder", (*scene).helmLeavesTheCRDsFolder)
	run("injected", (*scene).anInjectedBundleStays)
	run("kubectl", (*scene).kubectlMovesToServerSide)
	run("kustomize", (*scene).kustomizeChooses)
	run("policies", (*scene).policiesJudge)
	run("lapse", (*scene).aPolicyHoldsAVersion)
	run("managers", (*scene).oldManagersMeetANewDefault)
}

// scene is one story in a shared cluster. NAME in its texts is the name of its API group, chart and release.
type scene struct {
	*testing.T
	cluster      *kubetest.Cluster
	name, folder string
}

func (s *scene) named(text string) string { return strings.ReplaceAll(text, "NAME", s.name) }

func (s *scene) write(path, text string) {
	path = filepath.Join(s.folder, path)
	testkit.Check(s, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Check(s, os.WriteFile(path, []byte(s.named(text)), 0o600))
}

// chart writes a chart from pairs of a path and its text.
func (s *scene) chart(folder string, files ...string) {
	s.write(folder+"/Chart.yaml", "{apiVersion: v2, name: NAME, version: 1.0.0}")
	for i := 0; i < len(files); i += 2 {
		s.write(folder+"/"+files[i], files[i+1])
	}
}

func (s *scene) expect(command string, status int, texts ...string) string {
	s.Helper()
	for i := range texts {
		texts[i] = s.named(texts[i])
	}
	return s.cluster.Expect(s, "cd "+s.folder+" && "+s.named(command), status, texts...)
}

func (s *scene) await(command string) {
	s.Helper()
	s.cluster.Await(s, "cd "+s.folder+" && "+s.named(command))
}

// create waits until the API server serves the kind.
func (s *scene) create(kind, version, spec string) {
	s.write("object.yaml", fmt.Sprintf("apiVersion: NAME.example.com/%s\nkind: %s\nmetadata: {name: one}\nspec: {%s}", version, kind, spec))
	s.await("kubectl apply --server-side --validate=false -f object.yaml")
}

// follow runs the commands that verify prints.
func (s *scene) follow(command string) {
	var doc report.Verification
	testkit.Check(s, json.Unmarshal([]byte(s.expect(command+" -o json", 3)), &doc))
	for _, step := range doc.Resources[0].Next {
		if line := step.Command.String(); line != "" {
			s.cluster.Expect(s, line, 0)
		}
	}
}

// crd is a manifest. metadata and spec are more fields of those, each with its comma.
func crd(kind, metadata, spec string, versions ...string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { %s name: %ss.NAME.example.com }
spec: { %s group: NAME.example.com, scope: Cluster, names: {plural: %[2]ss, kind: %[4]s}, versions: [%s] }
`, metadata, strings.ToLower(kind), spec, kind, strings.Join(versions, ", "))
}

func version(name string, storage bool, fields string) string {
	return fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}",
		name, storage, fields)
}

const (
	size, sizeAndTint = "size: {type: integer}", "size: {type: integer}, tint: {type: string}"
	// The Service does not exist, so the API server has no address to dial.
	webhook = "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: none}}}},"
)

func plain(kind, metadata string) string { return crd(kind, metadata, "", version("v1", true, size)) }
