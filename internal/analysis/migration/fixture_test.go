package migration_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
)

const (
	crds       = "/registry/apiextensions.k8s.io/customresourcedefinitions/"
	kitesCRD   = crds + "kites.example.com"
	kites      = "/registry/example.com/kites/park/"
	migrations = "/registry/storageversionmigrations/"
	release    = "/registry/secrets/park/sh.helm.release.v1.fair.v1"
	sealed     = "k8s:enc:aescbc:v1:key1:0123456789abcdef0123456789abcdef"
)

// store holds values by key. An empty value takes the key out of the usual ones.
type store map[string]string

var (
	untrimmed = kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail"))
	trimmed   = kitetest.CRD("v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail"))
)

func withWebhook(crd, clientConfig string) string {
	return strings.Replace(crd, `"spec":{`, `"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{`+clientConfig+`}}},`, 1)
}

func object(apiVersion, kind, name, metadata, body string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"uid":%[3]q,"generation":1%s}%s}`, apiVersion, kind, name, metadata, body)
}

func kite(version, metadata string) string {
	return object("example.com/"+version, "Kite", "red", `,"namespace":"park"`+metadata, `,"tail":"long"`)
}

const (
	oldManager = `,"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"example.com/v1beta1"}]`
	oldOwner   = `,"namespace":"park","ownerReferences":[{"apiVersion":"example.com/v1beta1","kind":"Kite","name":"red","uid":"red"}]`
)

func storageMigration(name, resource, condition string) string {
	return object("storagemigration.k8s.io/v1", "StorageVersionMigration", name, `,"creationTimestamp":"2099-01-01T00:00:00Z"`,
		fmt.Sprintf(`,"spec":{"resource":{"group":"example.com","resource":%q}},"status":{"conditions":[{"type":%q,"status":"True","message":"exceeded quota"}]}`, resource, condition))
}

func serving(version string) store {
	name := version + ".storagemigration.k8s.io"
	return store{"/registry/apiregistration.k8s.io/apiservices/" + name: object("apiregistration.k8s.io/v1", "APIService", name, "", "")}
}

func (s store) and(more store) store {
	all := maps.Clone(s)
	maps.Copy(all, more)
	return all
}

func helmRelease(t *testing.T) string {
	var record bytes.Buffer
	packer := gzip.NewWriter(&record)
	fmt.Fprint(packer, `{"name":"fair","namespace":"park","info":{"status":"deployed"},"manifest":"kind: Kite\napiVersion: example.com/v1beta1\n"}`)
	testkit.Check(t, packer.Close())
	encode := base64.StdEncoding.EncodeToString
	return object("v1", "Secret", "sh.helm.release.v1.fair.v1", `,"namespace":"park","labels":{"owner":"helm","name":"fair","status":"deployed"}`,
		fmt.Sprintf(`,"type":"helm.sh/release.v1","data":{"release":%q}`, encode([]byte(encode(record.Bytes())))))
}

// park is a live cluster with one migrated Kite and an untrimmed CRD, unless values say otherwise.
func park(t *testing.T, values store) cluster.Target {
	all := store{kitesCRD: untrimmed, kites + "red": kite("v1", ""), "/registry/namespaces/park": object("v1", "Namespace", "park", "", "")}.and(values)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return clustertest.Live(t, etcdtest.Start(t), all)
}

func verify(t *testing.T, target cluster.Target, resource string, request migration.Request) (report.Verification, error) {
	t.Helper()
	c := clustertest.Open(t, target)
	if !request.All {
		var err error
		request.Resources, err = query.Resources(t.Context(), c, resource)
		testkit.Check(t, err)
	}
	return migration.Verify(t.Context(), c, request)
}

func checklist(t *testing.T, target cluster.Target, resource string, request migration.Request) report.Checklist {
	t.Helper()
	doc, err := verify(t, target, resource, request)
	testkit.Check(t, err)
	if list := doc.Resources[0]; list.Result != doc.Result {
		t.Errorf("the resource is %s, and the whole %s", list.Result, doc.Result)
	}
	if (doc.Result == report.Unknown) != (doc.Result != report.Fail && len(doc.Coverage) > 0) {
		t.Errorf("the result is %s, with the gaps %v", doc.Result, doc.Coverage)
	}
	if request.Retire == "" && request.Skip == nil && request.Before == nil {
		target.Progress = nil
		c := clustertest.Open(t, target)
		result, err := audit.Run(t.Context(), c, audit.Options{})
		testkit.Check(t, err)
		testkit.Check(t, migration.Record(t.Context(), c, result, false))
		if census := result.Census(doc.Resources[0].Name); census != nil && census.Type == report.Custom && census.Verify != doc.Result {
			t.Errorf("verify says %s, and audit expects it to say %s", doc.Result, census.Verify)
		}
	}
	return doc.Resources[0]
}

// summary gives the result, and then each check that fails (!) or is unknown (?).
func summary(list report.Checklist) string {
	text := string(list.Result)
	for _, check := range list.Checks {
		if mark := map[report.Result]string{report.Fail: "!", report.Unknown: "?"}[check.Result]; mark != "" {
			text += " " + string(check.ID) + mark
		}
	}
	return text
}

// actions names what each command among the steps does.
func actions(steps []report.Step) string {
	var names []string
	for _, step := range steps {
		for _, action := range [][2]string{
			{"etcdscope ls", "list"}, {"etcdscope verify", "verify"}, {"etcdscope diff", "diff"}, {`"Namespace"`, "namespace"},
			{"StorageVersionMigration", "migration"}, {"kubectl delete", "delete"}, {"kubectl wait", "wait"}, {"patch -f -", "rewrite"},
			{`storedVersions","value":["v1"]`, "trim"}, {"storedVersions", "list-version"}, {"ValidatingAdmissionPolicy", "deny"},
			{"managedFields", "managers"}, {"ownerReferences", "owners"}, {"etcdscope migrate", "plan"}, {"apply.sh", "script"}, {"acceptedNames", "reload"},
			{"/spec/versions/-", "put-back"}, {"/served", "serve"}, {`"remove"`, "remove"}, {" ", "other"},
		} {
			if strings.Contains(step.Command.String(), action[0]) {
				names = append(names, action[1])
				break
			}
		}
	}
	return strings.Join(names, " ")
}

func mentions[T any](t *testing.T, document T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(document); !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}
