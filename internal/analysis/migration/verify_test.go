package migration_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

type request = migration.Request

var retire = request{Retire: "v1beta1"}

func TestRecordedMigrations(t *testing.T) {
	after, before := clustertest.File(t, testkit.After(t)), clustertest.Open(t, clustertest.File(t, testkit.Before(t)))
	for _, c := range []struct {
		resource      string
		request       request
		want, actions string
	}{
		{"zones", request{Before: before}, "pass", ""},
		{"databases", request{}, "pass", ""},
		{"databases", request{Before: before}, "fail fields!", "diff"},
		{"crontabs", request{}, "fail stored-versions! objects!", "migration wait delete"},
		{"crontabs", request{Skip: []string{"objects"}}, "fail stored-versions!", "migration wait delete"},
		{"backups", request{}, "fail stored-versions!", "trim"},
		{"backups", request{Retire: "ops.example.com/v1beta1"}, "fail stored-versions! field-managers! owner-references?", "trim managers"},
		{"routes", request{}, "fail objects!", "list-version migration wait delete"},
		{"queues", request{}, "fail stored-versions! objects!", "migration wait delete"},
		{"scans", request{}, "fail migrator! stored-versions! objects!", "namespace migration wait delete"},
		{"issuers", request{}, "fail field-managers! owner-references!", "managers owners"},
		{"gizmos", request{}, "fail objects! field-managers!", "put-back"},
		{"tokens", request{}, "fail stored-versions! objects? field-managers? owner-references?", ""},
		{"sprockets", request{}, "fail stored-versions? objects! field-managers? owner-references?", ""},
		{"cronjobs", request{To: "batch/v1"}, "fail objects!", "migration wait delete"},
		{"podsecuritypolicies", request{To: "v1"}, "fail objects!", ""},
		{"zones", request{Retire: "v1", Skip: []string{"stored-versions", "objects", "field-managers"}}, "fail owner-references?", ""},
	} {
		list := checklist(t, after, c.resource, c.request)
		if got, did := summary(list), actions(list.Next); got != c.want || did != c.actions {
			t.Errorf("%s %+v: %q and %q, want %q and %q", c.resource, c.request, got, did, c.want, c.actions)
		}
	}
}

func TestWrongQuestionsAreRefused(t *testing.T) {
	after := clustertest.File(t, testkit.After(t))
	for _, c := range []struct {
		resource string
		request  request
		want     string
	}{
		{"zones", request{Retire: "v9"}, "appears nowhere"},
		{"crontabs", request{Retire: "other.example.com/v1alpha1"}, "appears nowhere"},
		{"crontabs", request{Retire: "example.com/"}, "names no version"},
		{"crontabs", request{To: "v1alpha1"}, "storage version is v1"},
		{"podsecuritypolicies", request{}, "does not have podsecuritypolicies"},
		{"cronjobs", request{To: "v11"}, "no version of cronjobs.batch"},
		{"pods", request{To: "core/v1"}, "no version of pods"},
		{"", request{All: true, To: "v1"}, "take no --to"},
		{"", request{All: true, Retire: "example.com/v9"}, "appears in no custom resource"},
		{"crontabs", request{Skip: []string{"object"}}, "no check is called"},
		{"crontabs", request{Skip: []string{"stored-versions", "objects", "field-managers", "owner-references"}}, "no check is left"},
	} {
		if _, err := verify(t, after, c.resource, c.request); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %+v: %v, want %q", c.resource, c.request, err, c.want)
		}
	}
}

func TestWhatWasNotReadNeverPasses(t *testing.T) {
	const allUnknown = "unknown stored-versions? objects? field-managers? owner-references?"
	for name, c := range map[string]struct {
		values    store
		elsewhere string
		request   request
		want      string
	}{
		"all is read":                   {nil, "events", retire, "pass"},
		"a sealed CRD":                  {store{kitesCRD: sealed}, "", retire, allUnknown + " admission? helm-release?"},
		"a damaged CRD":                 {store{kitesCRD: trimmed[:200]}, "", request{}, allUnknown},
		"an override that is ignored":   {nil, "kites.example.com", request{}, "pass"},
		"dependents in another etcd":    {nil, "pods", retire, "unknown owner-references?"},
		"a sealed object":               {store{kites + "blue": sealed}, "", request{}, "unknown objects? field-managers? owner-references?"},
		"a version that it might have":  {store{kites + "blue": "{"}, "", request{Retire: "v9"}, "unknown objects? field-managers? owner-references?"},
		"a sealed Secret":               {store{release: sealed}, "", request{}, "pass"},
		"a sealed Secret, for retiring": {store{release: sealed}, "", retire, "unknown owner-references? helm-release?"},
		"a damaged Pod, for retiring":   {store{"/registry/pods/park/p": "k8s\x00\xff"}, "", retire, "unknown owner-references?"},
		"a sealed migration":            {store{migrations + "m": sealed}, "", request{}, "unknown migrator?"},
		"a running migration":           {store{migrations + "m": storageMigration("m", "kites", "Running")}, "", request{}, "fail migrator!"},
		"a failed one, done otherwise":  {store{migrations + "m": storageMigration("m", "kites", "Failed")}, "", request{}, "pass"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := park(t, store{kitesCRD: trimmed}.and(c.values))
			target.APIServer = clustertest.Overriding(strings.Fields(c.elsewhere)...)
			list := checklist(t, target, "kites", c.request)
			if got := summary(list); got != c.want {
				t.Errorf("%q, want %q", got, c.want)
			}
			if did := actions(list.Next); strings.Contains(did, "remove") != (list.Result == report.Pass && c.request.Retire != "") {
				t.Errorf("the steps are %q", did)
			}
		})
	}
}

func TestLeftoversOfAnEarlierCRDFail(t *testing.T) {
	for name, c := range map[string]struct {
		values store
		says   string
	}{
		"another scope": {store{"/registry/example.com/kites/red": object("example.com/v1", "Kite", "red", "", "")}, `del "/registry/example.com/kites/red"`},
		"another kind":  {store{kites + "red": strings.Replace(kite("v1", ""), "Kite", "Glider", 1)}, "--finding wrong-kind"},
	} {
		list := checklist(t, park(t, store{kitesCRD: trimmed}.and(c.values)), "kites", request{})
		if mentions(t, list.Next, c.says); summary(list) != "fail objects!" {
			t.Errorf("%s: %s", name, summary(list))
		}
	}
}

func TestADamagedStorePassesNothing(t *testing.T) {
	damaged := testkit.Read(t, testkit.After(t))
	damaged[len(damaged)-1]++
	target := clustertest.File(t, testkit.Write(t, "damaged.db", damaged))
	doc, err := verify(t, target, "", request{All: true})
	testkit.Check(t, err)
	for _, list := range doc.Resources {
		passed := slices.ContainsFunc(list.Checks, func(c report.Check) bool { return c.Result == report.Pass })
		if passed || list.Result == report.Pass || actions(list.Next) != "" {
			t.Errorf("%+v", list)
		}
	}
	list := checklist(t, clustertest.File(t, testkit.After(t)), "zones", request{Before: clustertest.Open(t, target)})
	if got := summary(list); got != "unknown fields? deleted-objects? lost-owners?" {
		t.Errorf("with it as BEFORE: %s", got)
	}
}

func TestBeforeMustHoldTheSameObjects(t *testing.T) {
	after := park(t, store{kitesCRD: trimmed})
	for name, c := range map[string]struct {
		before store
		want   string
	}{
		"the same cluster":     {store{kites + "red": kite("v1beta1", "")}, "pass"},
		"another cluster":      {store{kites + "red": strings.Replace(kite("v1beta1", ""), `"uid":"red"`, `"uid":"other"`, 1)}, "unknown fields? deleted-objects?"},
		"without the resource": {store{kitesCRD: "", kites + "red": ""}, "unknown fields?"},
		"sealed":               {store{kites + "red": sealed}, "unknown fields? lost-owners?"},
	} {
		if got := summary(checklist(t, after, "kites", request{Before: clustertest.Open(t, park(t, c.before))})); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAll(t *testing.T) {
	doc, err := verify(t, clustertest.File(t, testkit.After(t)), "", request{All: true, Retire: "v1alpha2"})
	testkit.Check(t, err)
	var names []string
	for _, list := range doc.Resources {
		names = append(names, list.Name)
	}
	// The tokens are sealed, so they might be at that version.
	if want := []string{"issuers.pki.example.com", "routes.net.example.com", "tokens.vault.example.com"}; !slices.Equal(names, want) {
		t.Errorf("verified %q, want %q", names, want)
	}

	noCRD := store{kitesCRD: "", kites + "red": ""}
	onlyEvents := noCRD.and(store{"/registry/namespaces/park": "", "/registry/events/park/e": object("v1", "Event", "e", `,"namespace":"park"`, "")})
	for want, values := range map[report.Result]store{report.Pass: noCRD, report.Unknown: onlyEvents} {
		doc, err := verify(t, park(t, values), "", request{All: true})
		testkit.Check(t, err)
		if mentions(t, doc.Warnings, "has no CRD"); doc.Result != want {
			t.Errorf("%s, want %s", doc.Result, want)
		}
	}
}

func TestOutlookOfOtherVersions(t *testing.T) {
	held := park(t, store{kites + "red": kite("v1beta1", oldManager), release: helmRelease(t), "/registry/configmaps/park/c": object("v1", "ConfigMap", "c", oldOwner, "")})
	mentions(t, checklist(t, held, "kites", request{}).Versions,
		"v1beta1 true fail [storedVersions 1 stored object managedFields of 1 object ownerReferences of 1 object Helm release park/fair]")
	free := park(t, store{kitesCRD: trimmed})
	mentions(t, checklist(t, free, "kites", request{}).Versions, "v1beta1 true pass []")
	mentions(t, checklist(t, free, "kites", request{Skip: []string{"owner-references"}}).Versions, "v1beta1 true unknown []")
}

func TestOneResourceIsReadAloneWithoutOwnerReferences(t *testing.T) {
	target := clustertest.File(t, testkit.After(t))
	for resource, narrow := range map[string]request{"crontabs": {Skip: []string{"owner-references"}}, "cronjobs": {To: "v1"}} {
		var keys int64
		target.Progress = func(_, total int64) { keys = max(keys, total) }
		if list := checklist(t, target, resource, narrow); keys != int64(list.Objects) {
			t.Errorf("walked %d keys for %d %s", keys, list.Objects, resource)
		}
	}
}

func TestProgress(t *testing.T) {
	half := store{kites + "blue": kite("v1beta1", "")}
	for name, c := range map[string]struct {
		values   store
		migrated int
		settled  bool
	}{
		"nothing is stale":     {store{kites + "blue": kite("v1", "")}, 2, true},
		"another tool at work": {half, 1, false},
		"running":              {half.and(store{migrations + "m": storageMigration("m", "kites", "Running")}), 1, false},
		"failed":               {half.and(store{migrations + "m": storageMigration("m", "kites", "Failed")}), 1, true},
	} {
		opened := clustertest.Open(t, park(t, c.values))
		resource, err := query.Resource(t.Context(), opened, "kites")
		testkit.Check(t, err)
		got, err := migration.Poll(t.Context(), opened, request{Resources: []*cluster.Resource{resource}})
		testkit.Check(t, err)
		if got.Migrated != c.migrated || got.Objects != 2 || (len(got.Unsettled) == 0) != c.settled {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAPendingDeletionDoesNotMakeAPollReadTheWholeStore(t *testing.T) {
	target := park(t, store{kites + "red": kite("v1beta1", `,"deletionTimestamp":"2099-01-01T00:00:00Z","finalizers":["example.com/hold"]`)})
	var keys int64
	target.Progress = func(_, total int64) { keys = max(keys, total) }
	c := clustertest.Open(t, target)
	resources, err := query.Resources(t.Context(), c, "kites")
	testkit.Check(t, err)
	_, err = migration.Poll(t.Context(), c, request{Resources: resources})
	if testkit.Check(t, err); keys != 1 {
		t.Errorf("walked %d keys for one Kite", keys)
	}
}

func TestObjectsThatTheAPIServerCannotDecryptPassNothing(t *testing.T) {
	keys, err := crypt.Load(testkit.Write(t, "keys.yaml", []byte(
		"{kind: EncryptionConfiguration, resources: [{resources: ['*.example.com'], providers: [{kms: {apiVersion: v2, name: vault}}]}]}")))
	testkit.Check(t, err)
	target := park(t, store{kitesCRD: trimmed})
	target.Keys = keys
	for _, retire := range []string{"", "v1beta1"} {
		if list := checklist(t, target, "kites", migration.Request{Retire: retire}); list.Result != report.Unknown {
			t.Errorf("with --retire %q, plaintext that no provider reads gives %s: %+v", retire, list.Result, list.Checks)
		}
	}
}
