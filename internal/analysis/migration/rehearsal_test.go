package migration_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/report"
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
