package audit_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

const (
	jarsCRD = "/registry/apiextensions.k8s.io/customresourcedefinitions/jars.example.com"
	jars    = "/registry/example.com/jars/a/"
)

// crd defines Jars. The old version, v1beta1, has a field that the storage version lacks.
func crd(oldServed bool, storedVersions, v1Fields string) string {
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"jars.example.com"},
	"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"jars","kind":"Jar"},"versions":[
	{"name":"v1beta1","served":%v,"storage":false,"schema":{"openAPIV3Schema":{"type":"object","properties":{"lid":{"type":"string"}}}}},
	{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{%s}}}}]},
	"status":{"storedVersions":[%s]}}`, oldServed, v1Fields, storedVersions)
}

func object(apiVersion, kind, name, metadata, body string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"namespace":"a","name":%q%s}%s}`, apiVersion, kind, name, metadata, body)
}

func jar(version, name, metadata, body string) string {
	return object("example.com/"+version, "Jar", name, metadata, body)
}

func helmSecret(t *testing.T, manifest string) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	fmt.Fprintf(zipper, `{"name":"pantry","namespace":"a","info":{"status":"deployed"},"manifest":%q}`, manifest)
	testkit.Check(t, zipper.Close())
	release := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(packed.Bytes())))
	return object("v1", "Secret", "sh.helm.release.v1.pantry.v1", `,"labels":{"owner":"helm","status":"deployed","name":"pantry"}`,
		`,"type":"helm.sh/release.v1","data":{"release":"`+release+`"}`)
}

func pantry(t *testing.T, values map[string]string) cluster.Target {
	all := map[string]string{
		jarsCRD:                  crd(false, `"v1"`, ""),
		"/registry/namespaces/a": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a","creationTimestamp":"2026-01-01T12:00:00Z"}}`,
	}
	maps.Copy(all, values)
	return clustertest.Live(t, etcdtest.Start(t), all)
}

func TestRules(t *testing.T) {
	deleting := func(since string) string {
		return jar("v1", "j", `,"deletionTimestamp":"2026-01-01T`+since+`Z","finalizers":["example.com/rinse"]`, "")
	}
	for name, c := range map[string]struct {
		values map[string]string
		state  report.Migration
		want   []string
	}{
		"sound":                      {map[string]string{jars + "j": jar("v1", "j", "", "")}, report.Complete, nil},
		"deleting for half an hour":  {map[string]string{jars + "j": deleting("11:30:00")}, report.Complete, nil},
		"deleting for two hours":     {map[string]string{jars + "j": deleting("10:00:00")}, report.Complete, []string{"stuck-deletion jars 1"}},
		"under another name":         {map[string]string{jars + "j": jar("v1", "k", "", "")}, report.Complete, []string{"key-mismatch jars 1"}},
		"under the folder's own key": {map[string]string{"/registry/example.com/jars/": jar("v1", "j", "", "")}, report.Complete, []string{"key-mismatch jars 1"}},
		"of another group":           {map[string]string{jars + "j": object("other.example.com/v1", "Jar", "j", "", "")}, report.MigrationUnknown, []string{"undecodable jars 1"}},
		"an unreadable CRD": {
			map[string]string{jarsCRD: crd(true, `"v1"`, `"lid":7`), jars + "j": jar("v1", "j", "", "")},
			report.MigrationUnknown, []string{"undecodable customresourcedefinitions 1"},
		},
		"a field that a rewrite loses": {
			map[string]string{jarsCRD: crd(true, `"v1beta1","v1"`, ""), jars + "j": jar("v1beta1", "j", "", `,"lid":"tin"`), jars + "k": jar("v1beta1", "k", "", "")},
			report.Incomplete, []string{"lost-on-rewrite jars 1", "stale-version jars 2"},
		},
		"a Helm release at an unserved version": {
			map[string]string{"/registry/secrets/a/sh.helm.release.v1.pantry.v1": helmSecret(t, "apiVersion: example.com/v1beta1\nkind: Jar\n")},
			report.Complete, []string{"helm-release secrets 1"},
		},
		"a migration under way": {
			map[string]string{"/registry/migration.k8s.io/storageversionmigrations/m": `{"apiVersion":"migration.k8s.io/v1alpha1","kind":"StorageVersionMigration",
				"metadata":{"name":"m"},"spec":{"resource":{"group":"example.com","resource":"jars"}},"status":{"conditions":[{"type":"Running","status":"True"}]}}`},
			report.Complete, []string{"no-crd storageversionmigrations 1", "migration-running jars 1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := pantry(t, c.values)
			result := run(t, target, audit.Options{})
			if diff := cmp.Diff(c.want, counts(result)); diff != "" {
				t.Error(diff)
			}
			census := result.Census("jars.example.com")
			if census.Migration != c.state {
				t.Errorf("the state is %s, want %s", census.Migration, c.state)
			}
			// Reading one resource alone must judge its objects in the same way.
			opened := clustertest.Open(t, target)
			resources, err := query.Resources(t.Context(), opened, "jars")
			testkit.Check(t, err)
			narrow, err := audit.Run(t.Context(), opened, audit.Options{Resources: resources, SkipReferences: true})
			testkit.Check(t, err)
			want := slices.DeleteFunc(result.Findings, func(f report.Finding) bool { return f.Resource != census.Name })
			if diff := cmp.Diff(want, narrow.Findings); diff != "" {
				t.Errorf("read alone: %s", diff)
			}
		})
	}
}

func TestIntroducedIsOnlyWhatANewCRDAdds(t *testing.T) {
	c := clustertest.Open(t, pantry(t, map[string]string{
		jarsCRD:                    crd(true, `"v1"`, `"size":{"type":"integer"}`),
		jars + "j":                 jar("v1", "j", "", `,"size":1,"junk":1`),
		jars + "k":                 jar("v1", "k", "", `,"junk":1`),
		"/registry/configmaps/a/c": object("v1", "ConfigMap", "c", `,"ownerReferences":[{"apiVersion":"example.com/v1beta1","kind":"Jar","name":"j","uid":"1"}]`, ""),
	}))
	next, err := schema.Parse([]byte(crd(false, `"v1"`, "")))
	testkit.Check(t, err)
	var audits []*audit.Result
	for _, state := range []*cluster.Cluster{c, c.With([]*schema.CRD{next})} {
		resources, err := query.Resources(t.Context(), state, "jars")
		testkit.Check(t, err)
		result, err := audit.Run(t.Context(), state, audit.Options{Resources: resources, Objects: true})
		testkit.Check(t, err)
		audits = append(audits, result)
	}
	var got []string
	for _, f := range audit.Introduced(audits[0], audits[1], "jars.example.com") {
		got = append(got, fmt.Sprint(f.Rule, f.Keys, f.Fields))
	}
	if diff := cmp.Diff([]string{"unserved-owner[/registry/configmaps/a/c] []", "pruned-on-read[" + jars + "j] [{.size null 1}]"}, got); diff != "" {
		t.Error(diff)
	}
}
