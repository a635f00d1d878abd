package migration_test

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

func allow(names ...string) (allowed report.Allowed) {
	for _, name := range names {
		rule, resource, _ := strings.Cut(name, "=")
		allowed = append(allowed, report.Allowance{Rule: rule, Resource: resource})
	}
	return allowed
}

func TestWhatIsGoneIsNoPassUnlessAllowed(t *testing.T) {
	const owner = `,"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"example.com/v1","fieldsV1":{"f:tail":{}}}]`
	before := clustertest.Open(t, park(t, store{kites + "red": kite("v1beta1", owner), kites + "blue": kite("v1beta1", "")}))
	whole := store{kitesCRD: trimmed, kites + "red": kite("v1", owner), kites + "blue": kite("v1", "")}
	tailless := strings.Replace(kite("v1", ""), `,"tail":"long"`, "", 1)
	for name, c := range map[string]struct {
		values  store
		allowed report.Allowed
		want    string
	}{
		"nothing":                 {nil, nil, "pass"},
		"an object":               {store{kites + "blue": ""}, nil, "unknown deleted-objects?"},
		"an object, allowed":      {store{kites + "blue": ""}, allow("deleted-objects=kites"), "pass deleted-objects?"},
		"allowed for another":     {store{kites + "blue": ""}, allow("deleted-objects=gliders"), "unknown deleted-objects?"},
		"an owner":                {store{kites + "red": kite("v1", "")}, nil, "unknown lost-owners?"},
		"an owner, allowed":       {store{kites + "red": kite("v1", "")}, allow("lost-owners"), "pass lost-owners?"},
		"a field, allowed":        {store{kites + "blue": tailless}, allow("fields"), "pass fields!"},
		"lost is not unaccounted": {store{kites + "blue": tailless}, allow("unaccounted-fields"), "fail fields!"},
		"what was not read": {
			store{kites + "blue": tailless, kites + "red": sealed}, allow(migration.Allowable()...),
			"unknown objects? field-managers? owner-references? fields! lost-owners?",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(checklist(t, park(t, whole.and(c.values)), "kites", request{Before: before, Allowed: c.allowed})); got != c.want {
				t.Errorf("%q, want %q", got, c.want)
			}
		})
	}

	after := clustertest.Open(t, park(t, store{kitesCRD: "", kites + "red": ""}))
	named := request{Before: before}
	testkit.Check(t, named.Choose(t.Context(), after, []string{"kites"}))
	for _, r := range []request{named, {Before: before, All: true}, {Before: before, Group: "example.com", Retire: "v1beta1"}} {
		for want, allowed := range map[string]report.Allowed{"unknown deleted-crd?": nil, "pass deleted-crd?": allow("deleted-crd")} {
			r.Allowed = allowed
			doc, err := migration.Verify(t.Context(), after, r)
			if testkit.Check(t, err); summary(doc.Resources[0]) != want || doc.Result != doc.Resources[0].Result {
				t.Errorf("%+v: %+v", r, doc)
			}
		}
	}
}

func TestAnAllowanceMeansOneOfTheCRDsThatAreGone(t *testing.T) {
	as := strings.NewReplacer("example.com", "example.org").Replace
	before := clustertest.Open(t, park(t, store{as(kitesCRD): as(untrimmed)}))
	after := clustertest.Open(t, park(t, store{kitesCRD: "", kites + "red": ""}))
	if doc, err := migration.Verify(t.Context(), after, request{Before: before, All: true, Allowed: allow("deleted-crd=kites")}); err == nil {
		t.Errorf("%+v", doc)
	}
}

func TestAnObjectThatMovedBeforeBEFOREIsNotCompared(t *testing.T) {
	before := clustertest.Open(t, park(t, store{kites + "blue": kite("v1beta1", "")}))
	after := park(t, store{kitesCRD: trimmed, kites + "blue": kite("v1", ""), kites + "new": kite("v1", "")})
	list := checklist(t, after, "kites", request{Before: before})
	if mentions(t, list.Checks, "no conversion of 1 more"); list.Uncompared != 1 {
		t.Errorf("%+v", list)
	}
}

func TestACheckThatLookedAtNothingIsSkipped(t *testing.T) {
	empty := park(t, store{kitesCRD: trimmed, kites + "red": ""})
	list := checklist(t, empty, "kites", request{Before: clustertest.Open(t, empty), Retire: "v1beta1"})
	var passed []string
	for _, check := range list.Checks {
		if check.Result != report.Skipped {
			passed = append(passed, string(check.ID))
		}
	}
	if got := strings.Join(passed, " "); got != "stored-versions owner-references admission helm-release" || actions(list.Next) != "remove" {
		t.Errorf("%+v", list)
	}
}

func TestAHelmReleaseHoldsAVersion(t *testing.T) {
	target := park(t, store{kitesCRD: trimmed, release: helmRelease(t)})
	list := checklist(t, target, "kites", retire)
	if mentions(t, list.Next, "upgrade Helm release park/fair"); summary(list) != "fail helm-release!" || actions(list.Next) != "" {
		t.Errorf("%+v", list)
	}
}

func TestTheWebhookProvesAConversion(t *testing.T) {
	shorten := func(back string) webhooktest.Converter {
		return func(kite *unstructured.Unstructured, to string) error {
			if kite.Object["tail"] = "L"; to == "v1beta1" {
				kite.Object["tail"] = back
			}
			return nil
		}
	}
	refuse := func(*unstructured.Unstructured, string) error { return errors.New("no") }
	for name, c := range map[string]struct {
		convert        webhooktest.Converter
		want, rollback string
	}{
		"it comes back":   {shorten("long"), "pass", "pass"},
		"it does not":     {shorten("longish"), "fail fields!", "pass"},
		"it is refused":   {refuse, "fail fields? lost-owners? conversion!", "fail"},
		"it is not asked": {nil, "unknown fields?", "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			server := webhooktest.Start(t, c.convert)
			old := converted(webhooktest.Service, server.CABundle)
			r := request{Before: clustertest.Open(t, park(t, old)), GoLive: true}
			if c.convert != nil {
				r.Webhook = server.Address
			}
			now := store{kitesCRD: strings.Replace(old[kitesCRD], `["v1beta1","v1"]`, `["v1"]`, 1), kites + "red": strings.Replace(kite("v1", ""), "long", "L", 1)}
			list := checklist(t, park(t, old.and(now)), "kites", r)
			if summary(list) != c.want || string(list.GoLive.Rollback[0].Result) != c.rollback {
				t.Errorf("%+v, %+v", list, list.GoLive)
			}
		})
	}
}

func TestTheRollbackBoundaryNamesTheFields(t *testing.T) {
	wider := kitetest.CRD("v1", kitetest.Version("v1beta1-", "tail"), kitetest.Version("v1+", "tail", "string"))
	values := store{kitesCRD: wider, kites + "blue": strings.NewReplacer(`"tail"`, `"string":"silk","tail"`, "red", "blue").Replace(kite("v1", ""))}
	list := checklist(t, park(t, values), "kites", request{GoLive: true})
	if mentions(t, list.GoLive.Rollback, "v1beta1 fail 1 of 2 would lose or change .string"); list.Result != report.Pass {
		t.Errorf("%+v", list)
	}
	list = checklist(t, park(t, store{kitesCRD: wider}), "kites", request{GoLive: true})
	mentions(t, list.GoLive.Rollback, "v1beta1 pass 1 object would go back with no loss")
}
