package migration_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

func TestRehearsal(t *testing.T) {
	type kiteEdit = func(kite map[string]any) error
	keep := func(map[string]any) error { return nil }
	drop := func(kite map[string]any) error { delete(kite, "tail"); return nil }
	refuse := func(kite map[string]any) error { return fmt.Errorf("no tail is %s", kite["tail"]) }
	for name, c := range map[string]struct {
		edit            kiteEdit
		request         migration.Request
		values          store
		otherService    bool
		want            report.Result
		says, neverSays string
		migrates        bool
	}{
		"nothing is lost":  {edit: keep, want: report.Pass, says: "1 object to v1 and back", neverSays: "port-forward", migrates: true},
		"a field is lost":  {edit: drop, want: report.Fail, says: "1 of 1 would lose or change .tail"},
		"that is accepted": {edit: drop, request: migration.Request{AcceptLoss: true}, want: report.Fail, migrates: true},
		"a value changes":  {edit: func(kite map[string]any) error { kite["tail"] = "short"; return nil }, want: report.Fail, says: "or change .tail"},
		"made invalid":     {edit: func(kite map[string]any) error { kite["tail"] = true; return nil }, want: report.Fail, says: "invalid: .tail must be of type string"},
		"refused":          {edit: refuse, request: migration.Request{AcceptLoss: true}, want: report.Fail, says: "no tail is long"},
		"with a Secret in it": {
			edit: refuse, want: report.Fail, neverSays: "CANARY",
			values: store{kites + "red": strings.Replace(kite("v1beta1", ""), "long", `{kind: Secret, stringData: {a: CANARY}}`, 1)},
		},
		"not trusted":      {edit: keep, otherService: true, want: report.Unknown, says: "nothing was sent"},
		"a sealed sibling": {edit: keep, values: store{kites + "blue": sealed}, want: report.Unknown},
		"nothing is stale": {edit: func(map[string]any) error { return errors.New("called") }, values: store{kites + "red": kite("v1", "")}, want: report.Skipped},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := webhooktest.Start(t, webhooktest.Converter(func(kite *unstructured.Unstructured, _ string) error { return c.edit(kite.Object) }))
			service := webhooktest.Service
			if c.otherService {
				service = "other"
			}
			c.request.Webhook = server.Address
			list := checklist(t, park(t, converted(service, server.CABundle).and(c.values)), "kites", c.request)
			conversion, text := list.Checks[len(list.Checks)-1], fmt.Sprint(list)
			if conversion.ID != report.CheckConversion || conversion.Result != c.want || !strings.Contains(conversion.Message, c.says) ||
				c.neverSays != "" && strings.Contains(text, c.neverSays) || (actions(list.Next) == "reload rewrite") != c.migrates {
				t.Errorf("%+v", list)
			}
		})
	}
}

// converted has a stale Kite, and a webhook whose Service exists.
func converted(service string, caBundle []byte) store {
	config := fmt.Sprintf(`"service":{"namespace":%q,"name":%q,"port":8443},"caBundle":%q`, webhooktest.Namespace, service, base64.StdEncoding.EncodeToString(caBundle))
	return store{
		kitesCRD: withWebhook(untrimmed, config), kites + "red": kite("v1beta1", ""),
		"/registry/services/specs/system/" + service: object("v1", "Service", service, `,"namespace":"system"`, ""),
	}
}

func TestWithoutTheFlagItSaysHowToRehearse(t *testing.T) {
	list := checklist(t, park(t, converted(webhooktest.Service, nil)), "kites", migration.Request{})
	mentions(t, list, "kubectl port-forward -n system service/converter 9443:8443")
	mentions(t, list, "etcdscope verify kites.example.com --webhook 127.0.0.1:9443")
}

func TestARunningMigrationIsStoppedIfTheRehearsalLoses(t *testing.T) {
	server := webhooktest.Start(t, webhooktest.Converter(func(kite *unstructured.Unstructured, _ string) error {
		delete(kite.Object, "tail")
		return nil
	}))
	running := serving("v1").and(store{migrations + "m": storageMigration("m", "kites", "Running")})
	target := park(t, converted(webhooktest.Service, server.CABundle).and(running))
	mentions(t, checklist(t, target, "kites", migration.Request{Webhook: server.Address}), "Stop the migration")
}

func TestARehearsalSeesOrderAndAnnotations(t *testing.T) {
	const bows = `"bows":{"type":"array","items":{"type":"string"}},"tags":{"type":"array","x-kubernetes-list-type":"set","items":{"type":"string"}},"tail":`
	const metadata = `,"annotations":{"note":"hi","stash":"{}","config":"{}"},
		"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"example.com/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:config":{}}}}}]`
	for name, c := range map[string]struct {
		path  fieldpath.Path
		value any
		// rehearsed is the result before the migration, and verified the one after it.
		rehearsed, verified report.Result
	}{
		"a list is sorted":   {"/bows", []any{"a", "b"}, report.Fail, report.Fail},
		"a set is sorted":    {"/tags", []any{"a", "b"}, report.Pass, report.Pass},
		"a note changes":     {"/metadata/annotations/note", "HI", report.Fail, report.Unknown},
		"a manager's JSON":   {"/metadata/annotations/config", `{"a":1}`, report.Fail, report.Unknown},
		"the webhook's JSON": {"/metadata/annotations/stash", `{"a":1}`, report.Pass, report.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := webhooktest.Start(t, webhooktest.Converter(func(kite *unstructured.Unstructured, _ string) error {
				c.path.Set(kite.Object, c.value)
				return nil
			}))
			withLists := func(version string) string {
				return strings.Replace(kite(version, metadata), `"tail":`, `"bows":["b","a"],"tags":["b","a"],"tail":`, 1)
			}
			values := converted(webhooktest.Service, server.CABundle)
			values[kitesCRD], values[kites+"red"] = strings.ReplaceAll(values[kitesCRD], `"tail":`, bows), withLists("v1beta1")
			before, asked := park(t, values), request{Webhook: server.Address}
			if checks := checklist(t, before, "kites", asked).Checks; checks[len(checks)-1].Result != c.rehearsed {
				t.Errorf("rehearsed: %+v", checks)
			}

			var migrated map[string]any
			testkit.Check(t, json.Unmarshal([]byte(withLists("v1")), &migrated))
			c.path.Set(migrated, c.value)
			text, err := json.Marshal(migrated)
			testkit.Check(t, err)
			asked.Before, asked.Skip = clustertest.Open(t, before), []string{"stored-versions"}
			if list := checklist(t, park(t, values.and(store{kites + "red": string(text)})), "kites", asked); list.Result != c.verified {
				t.Errorf("verified: %+v", list)
			}
		})
	}
}

func TestTheWayBackShowsTheOrderOfConvertedItems(t *testing.T) {
	const bows = `"bows":{"type":"array","items":{"type":"string"}},"tail":`
	server := webhooktest.Start(t, webhooktest.Converter(func(kite *unstructured.Unstructured, _ string) error {
		kite.Object["bows"] = []any{"a", "b"}
		return nil
	}))
	values := converted(webhooktest.Service, server.CABundle)
	values[kitesCRD] = strings.ReplaceAll(values[kitesCRD], `"tail":`, bows)
	with := func(version, list string) cluster.Target {
		return park(t, values.and(store{kites + "red": strings.Replace(kite(version, ""), `"tail":`, `"bows":`+list+`,"tail":`, 1)}))
	}
	asked := request{Webhook: server.Address, Before: clustertest.Open(t, with("v1beta1", `["b","a"]`))}
	mentions(t, checklist(t, with("v1", `["A","B"]`), "kites", asked).Checks, "1 object lost .bows (its order)")
}
