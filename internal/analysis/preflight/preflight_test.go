package preflight_test

import (
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdscope/etcdscope/internal/analysis/preflight"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
)

func TestPreflight(t *testing.T) {
	released := func(versions ...string) string {
		spec, _, _ := strings.Cut(kitetest.CRD("", versions...), `"status"`)
		return strings.Replace(strings.TrimRight(spec, ",\n\t")+"}", `,"uid":"u","generation":2`, "", 1)
	}
	same, onlyV1 := released(kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail")), released(kitetest.Version("v1+", "tail"))
	tailIs := func(schema string) string { return strings.ReplaceAll(same, `{"type":"string"}`, schema) }
	stricter := func(keywords string) string {
		return released(kitetest.Version("v1beta1", "tail"), kitetest.Version("v1", "tail"), strings.Replace(kitetest.Version("v2+", "tail"), `"properties":{`, keywords, 1))
	}
	gliders := strings.ReplaceAll(same, "kites", "gliders")
	stale := store{kites + "red": kite("v1beta1", "")}
	for name, c := range map[string]struct {
		values         store
		manifest       string
		want, mentions string
	}{
		"nothing changes":        {stale, same, "pass", ""},
		"a new CRD":              {store{kitesCRD: "", kites + "red": ""}, same, "pass", ""},
		"one that finds orphans": {stale.and(store{kitesCRD: ""}), onlyV1, "fail removed-version", ""},
		"a listed version goes":  {stale, onlyV1, "fail crd-refused removed-version", "verify kites.example.com --retire v1beta1"},
		"an unlisted one goes":   {stale.and(store{kitesCRD: trimmed}), onlyV1, "fail removed-version", "--retire v1beta1"},
		"a manager's one goes":   {store{kitesCRD: trimmed, kites + "red": kite("v1", oldManager)}, onlyV1, "fail removed-field-manager", ""},
		"references to it": {
			store{kitesCRD: trimmed, release: helmRelease(t), "/registry/configmaps/park/c": object("v1", "ConfigMap", "c", oldOwner, "")},
			onlyV1, "fail unserved-owner helm-release", "park/fair",
		},
		"a sealed release":       {store{kitesCRD: trimmed, release: sealed}, onlyV1, "unknown", "1 Helm release record could not be read"},
		"a field goes":           {nil, released(kitetest.Version("v1beta1"), kitetest.Version("v1+")), "fail pruned-on-read", ".tail"},
		"it was gone already":    {store{kitesCRD: kitetest.CRD("v1", kitetest.Version("v1+"))}, released(kitetest.Version("v1+")), "pass", ""},
		"storage moves":          {nil, released(kitetest.Version("v1beta1", "tail"), kitetest.Version("v1", "tail"), kitetest.Version("v2+", "tail")), "pass stale-version", "adds v2 moves storage from v1 to v2"},
		"a narrower version":     {nil, released(kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail"), kitetest.Version("v2")), "fail lost-on-write", ".tail in any write through v2"},
		"one that was so before": {store{kitesCRD: kitetest.CRD("v1", kitetest.Version("v1beta1"), kitetest.Version("v1+", "tail"))}, released(kitetest.Version("v1beta1"), kitetest.Version("v1+", "tail")), "pass", "lost-on-write holds today"},
		"no version is served":   {nil, strings.ReplaceAll(same, `"served":true`, `"served":false`), "fail nothing-served", "1 stored object"},
		"a webhook takes over": {
			nil, strings.Replace(same, `"spec":{`, `"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"url":"https://example.com"}}},`, 1),
			"unknown", "--webhook example.com:443",
		},
		"another scope over leftovers":  {store{kitesCRD: ""}, strings.Replace(same, "Namespaced", "Cluster", 1), "fail wrong-scope", ""},
		"and would lose":                {nil, released(kitetest.Version("v1beta1"), kitetest.Version("v1", "tail"), kitetest.Version("v2+")), "fail lost-on-rewrite stale-version", ""},
		"a tighter schema":              {nil, tailIs(`{"type":"string","maxLength":2}`), "pass invalid-object", ""},
		"a new default":                 {nil, tailIs(`{"type":"string"},"size":{"type":"integer","default":3}`), "pass read-time-default", ".size"},
		"a new type":                    {nil, tailIs(`{"type":"integer"}`), "fail type-changed apply-refused", ".tail must be of type integer in v1"},
		"storage requires more":         {nil, stricter(`"required":["size"],"properties":{"size":{"type":"integer"},`), "fail stale-version uneditable-object apply-refused invalid-once-migrated", "size: Required value"},
		"and has a default for it":      {nil, stricter(`"required":["size"],"properties":{"size":{"type":"integer","default":1},`), "pass stale-version", ""},
		"a kind that is taken":          {nil, gliders, "fail name-conflict", `"Kite" is already in use by kites.example.com`},
		"one that the same apply takes": {store{kitesCRD: "", kites + "red": ""}, same + "\n" + gliders, "fail name-conflict", "kites.example.com"},
		"another kind over leftovers":   {store{kitesCRD: ""}, strings.Replace(same, `"Kite"`, `"Glider"`, 1), "fail wrong-kind", ""},
		"a changed default": {
			store{kitesCRD: strings.ReplaceAll(untrimmed, `{"type":"string"}`, `{"type":"string"},"size":{"type":"integer","default":3}`)},
			tailIs(`{"type":"string"},"size":{"type":"integer","default":4}`), "fail default-changed", ".size from 3 to 4",
		},
		"the migration would lose": {stale, released(kitetest.Version("v1+")), "fail crd-refused removed-version lost-by-migration", "calls for: .tail"},
		"or destroy what is hidden": {
			store{kitesCRD: kitetest.CRD("v1", kitetest.Version("v1+"))}, released(kitetest.Version("v1"), kitetest.Version("v2+")), "pass stale-version", "would destroy .tail",
		},
		"not structural":       {nil, tailIs(`{}`), "fail crd-refused", "Correct the manifest"},
		"no storage version":   {nil, released(kitetest.Version("v1beta1"), kitetest.Version("v1")), "fail crd-refused", "storage version"},
		"a name that is wrong": {nil, strings.Replace(same, "kites.example.com", "pods", 1), "fail crd-refused", ""},
		"a sealed object":      {store{kites + "blue": sealed}, same, "unknown", "1 object of kites.example.com could not be read"},
		"a sealed CRD":         {store{kitesCRD: sealed}, same, "unknown", "today's CRD cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			input, err := manifest.Read([]string{"-"}, strings.NewReader(c.manifest))
			testkit.Check(t, err)
			doc, err := preflight.Run(t.Context(), clustertest.Open(t, park(t, c.values)), preflight.Proposal{Input: input}, nil)
			testkit.Check(t, err)
			got := string(doc.Result)
			for _, finding := range doc.CRDs[0].Findings {
				got += " " + finding.Rule
			}
			if mentions(t, doc, c.mentions); got != c.want {
				t.Errorf("%q, want %q: %+v", got, c.want, doc.CRDs)
			}
		})
	}
}

func TestNoCRDCanBeAppliedToAFullStore(t *testing.T) {
	server := etcdtest.Start(t)
	target := clustertest.Live(t, server, store{kitesCRD: untrimmed})
	_, err := server.Etcd.Server.Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE})
	testkit.Check(t, err)
	input, err := manifest.Read([]string{"-"}, strings.NewReader(untrimmed))
	testkit.Check(t, err)
	doc, err := preflight.Run(t.Context(), clustertest.Open(t, target), preflight.Proposal{Input: input}, nil)
	testkit.Check(t, err)
	if mentions(t, doc, "etcd would refuse the apply"); doc.Result != report.Fail {
		t.Errorf("%+v", doc.CRDs)
	}
}
