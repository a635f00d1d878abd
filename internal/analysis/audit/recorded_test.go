package audit_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

func run(t *testing.T, target cluster.Target, options audit.Options) *audit.Result {
	t.Helper()
	options.Objects = true
	result, err := audit.Run(t.Context(), clustertest.Open(t, target), options)
	testkit.Check(t, err)
	return result
}

func withKeys(t *testing.T, target cluster.Target, config string) cluster.Target {
	t.Helper()
	var err error
	target.Keys, err = crypt.Load(testkit.Path(config))
	testkit.Check(t, err)
	return target
}

func counts(result *audit.Result, except ...string) (found []string) {
	for _, f := range result.Findings {
		if !slices.Contains(except, f.Rule) {
			found = append(found, fmt.Sprint(f.Rule, " ", strings.Split(f.Resource, ".")[0], " ", f.Count))
		}
	}
	return found
}

func TestEveryKeyIsAsEtcdAnswered(t *testing.T) {
	for name, path := range map[string]string{"before": testkit.Before(t), "after": testkit.After(t)} {
		truth := testkit.ReadTruth(t, "upgrade/"+name+".truth.json.gz")
		var got []testkit.TruthKey
		for o := range run(t, clustertest.File(t, path), audit.Options{}).Reports() {
			key := testkit.TruthKey{Key: o.Key, CreateRevision: o.CreateRevision, ModRevision: o.ModRevision, Size: o.Size, Encoding: o.Encoding, APIVersion: o.APIVersion, Kind: o.Kind}
			if e := o.Encryption; e != nil {
				key.Encryption = &struct{ Provider, Version, Key string }{e.Provider, e.Version, e.Key}
			}
			got = append(got, key)
		}
		if diff := cmp.Diff(truth.Keys, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestMigrationStates(t *testing.T) {
	got := map[report.Migration][]string{}
	for _, census := range run(t, clustertest.File(t, testkit.After(t)), audit.Options{}).Resources {
		if census.Type == report.Custom {
			got[census.Migration] = append(got[census.Migration], census.Of.Plural)
		}
	}
	want := map[report.Migration][]string{
		report.Broken: {"gizmos"}, report.Incomplete: {"crontabs", "queues", "routes", "scans"}, report.MigrationUnknown: {"tokens"},
		report.Untrimmed: {"backups"}, report.Complete: {"databases", "installations", "issuers", "notes", "tunings", "widgets", "zones"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFindingsOfTheSampleCluster(t *testing.T) {
	result := run(t, withKeys(t, clustertest.File(t, testkit.After(t)), "upgrade/encryption.json"), audit.Options{Validate: true})
	want := []string{
		"removed-version gizmos 2", "unlisted-version routes 4", "removed-field-manager gizmos 2", "removed-field-manager issuers 2",
		"stale-version crontabs 7", "stale-version queues 5", "stale-version routes 4", "stale-version scans 2", "stale-version tokens 2",
		"untrimmed-versions backups 1", "unserved-owner configmaps 1", "migration-failed scans 1", "migration-contradicted queues 1",
		"pruned-on-read tunings 3", "invalid-object tunings 2", "plaintext secrets 3", "old-key secrets 5", "old-key tokens 2",
		"no-crd sprockets 2", "no-namespace configmaps 1", "no-namespace scans 1",
		"annotation-size configmaps 1", "annotation-size customresourcedefinitions 1", "object-size configmaps 1",
		"read-time-default databases 3", "read-time-default tunings 9", "read-time-default widgets 2",
	}
	if diff := cmp.Diff(want, counts(result, "removed-api", "mixed-versions")); diff != "" {
		t.Error(diff)
	}
	if finding, _ := result.Finding("removed-api", "cronjobs.batch"); finding.Count != 3 || !strings.Contains(finding.Message, "batch/v1beta1 (removed in 1.25)") {
		t.Errorf("removed-api: %+v", finding)
	}
	if finding, _ := result.Finding("mixed-versions", "flowschemas.flowcontrol.apiserver.k8s.io"); finding.Count != 1 {
		t.Errorf("mixed-versions: %+v", finding)
	}
}

func TestAwkwardValuesAndDamagedFiles(t *testing.T) {
	var cases []struct {
		File, Expect, EncryptionConfig string
		Undecodable                    []string
	}
	testkit.Check(t, json.Unmarshal(testkit.Read(t, testkit.Path("awkward/cases.json")), &cases))
	for _, c := range cases {
		if c.Expect == "refuses" || !strings.HasSuffix(c.File, ".db.unpack.gz") {
			continue
		}
		t.Run(c.File, func(t *testing.T) {
			target := clustertest.File(t, testkit.Path("awkward/"+c.File))
			if c.EncryptionConfig != "" {
				target = withKeys(t, target, "awkward/"+c.EncryptionConfig)
			}
			result := run(t, target, audit.Options{})
			got := result.Select(func(p *audit.Profile) bool { return slices.Contains(p.Rules, "undecodable") }).Keys
			if !slices.Equal(got, c.Undecodable) {
				t.Errorf("undecodable: %q, want %q", got, c.Undecodable)
			}
			if _, raised := result.Finding("source-damaged", ""); raised != (c.Expect == "reads-damaged") {
				t.Errorf("source-damaged is %v", raised)
			}
			lamps := result.Census("lamps.home.example.com")
			if lamps.Type != report.Custom || lamps.Migration != report.Incomplete && lamps.Migration != report.MigrationUnknown {
				t.Errorf("lamps: %+v", lamps.Resource)
			}
		})
	}
}
