package audit_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

type store = map[string]string

const (
	oldJar = "apiVersion: example.com/v1beta1\nkind: Jar\n"
	newJar = "apiVersion: example.com/v1\nkind: Jar\n"
)

// withRevisions stores a release's revisions from 8 on, so that their keys do not sort as their numbers do.
// Each is a status and a manifest.
func withRevisions(t *testing.T, revisions ...[2]string) store {
	values := store{}
	for i, revision := range revisions {
		name := fmt.Sprint("sh.helm.release.v1.pantry.v", i+8)
		values["/registry/secrets/a/"+name] = strings.NewReplacer(
			"sh.helm.release.v1.pantry.v1", name, `"status":"deployed"`, fmt.Sprintf(`"status":%q,"version":"%d"`, revision[0], i+8),
		).Replace(helmSecret(t, revision[1]))
	}
	return values
}

func caBundle(t *testing.T, notAfter string) string {
	expiry, err := time.Parse(time.DateOnly, notAfter)
	testkit.Check(t, err)
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Check(t, err)
	template := &x509.Certificate{NotAfter: expiry}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testkit.Check(t, err)
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func withWebhook(crd, caBundle string) string {
	return strings.Replace(crd, `"spec":{`, `"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],
		"clientConfig":{"service":{"namespace":"a","name":"hook"},"caBundle":"`+caBundle+`"}}},`, 1)
}

func withMetadata(crd, fields string) string {
	return strings.Replace(crd, `"metadata":{`, `"metadata":{`+fields+",", 1)
}

func asYAML(t *testing.T, document string) string {
	converted, err := yaml.JSONToYAML([]byte(strings.ReplaceAll(document, "\t", "")))
	testkit.Check(t, err)
	return string(converted)
}

func terminating(since, conditionType string) store {
	return store{"/registry/namespaces/b": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"b","deletionTimestamp":"2026-01-01T` + since + `Z"},
		"status":{"phase":"Terminating","conditions":[{"type":"NamespaceDeletionContentFailure","status":"False","message":"all is well"},
		{"type":"` + conditionType + `","status":"True","message":"jars are left"}]}}`}
}

func admission(sort, policy string) store {
	return store{"/registry/" + strings.ToLower(sort) + "webhookconfigurations/guard": `{"apiVersion":"admissionregistration.k8s.io/v1","kind":"` + sort + `WebhookConfiguration",
		"metadata":{"name":"guard"},"webhooks":[{"name":"guard.example.com","failurePolicy":"` + policy + `",
		"rules":[{"operations":["*"],"resources":["pods"]}],"clientConfig":{"service":{"namespace":"a","name":"hook"}}}]}`}
}

func aggregated(available string) store {
	return store{"/registry/apiregistration.k8s.io/apiservices/v1.gauges.example.com": `{"apiVersion":"apiregistration.k8s.io/v1","kind":"APIService",
		"metadata":{"name":"v1.gauges.example.com"},"status":{"conditions":[{"type":"Available","status":"` + available + `","message":"so it says"}]}}`}
}

func nameTaken(established string) store {
	return store{jarsCRD: strings.Replace(crd(false, `"v1"`, ""), `"status":{`, `"status":{"conditions":[{"type":"Established","status":"`+established+`"},
		{"type":"NamesAccepted","status":"False","message":"j is already in use"}],`, 1)}
}

func createdAt(clock string, values store) store {
	for key, value := range values {
		values[key] = withMetadata(value, `"creationTimestamp":"2026-01-01T`+clock+`Z"`)
	}
	return values
}

// untilNoon sets the store's clock by an object that is written last.
func untilNoon(values store) store {
	maps.Copy(values, createdAt("12:00:00", store{"/registry/serviceaccounts/a/last": object("v1", "ServiceAccount", "last", "", "")}))
	return values
}

func TestWhatIsBrokenOrAboutToLoseData(t *testing.T) {
	const size, service = `"size":{"type":"integer"}`, "/registry/services/specs/a/hook"
	plainJar, bothServed, hook := jar("v1", "j", "", ""), crd(true, `"v1"`, size), object("v1", "Service", "hook", "", "")
	sized, valid := jar("v1", "j", "", `,"size":1`), withWebhook(bothServed, caBundle(t, "2026-02-01"))
	listening := func(port string) store {
		return store{jarsCRD: valid, jars + "j": sized, service: object("v1", "Service", "hook", "", `,"spec":{"ports":[{"port":`+port+`}]}`)}
	}
	endpoints := func(subset string) store {
		return store{jarsCRD: valid, jars + "j": sized, service: hook, "/registry/services/endpoints/a/hook": object("v1", "Endpoints", "hook", "", `,"subsets":[`+subset+`]`)}
	}
	sliced := func(owner, conditions string) store {
		return store{jarsCRD: valid, jars + "j": sized, service: hook, "/registry/endpointslices/a/s": object("discovery.k8s.io/v1", "EndpointSlice", "s",
			`,"labels":{"kubernetes.io/service-name":"`+owner+`"}`, `,"endpoints":[{"addresses":["192.0.2.1"],"conditions":{`+conditions+`}}]`)}
	}
	lease := strings.Replace(object("coordination.k8s.io/v1", "Lease", "l", "", `,"spec":{"renewTime":"2026-03-01T00:00:00.000000Z"}`), `"a"`, `"kube-system"`, 1)
	for name, c := range map[string]struct {
		values    store
		namespace string
		want      []string
		says      string
	}{
		"a served version lacks a field":  {values: store{jarsCRD: bothServed, jars + "j": sized}, want: []string{"lost-on-write jars 1"}, says: ".size in any write through v1beta1"},
		"it lacks none that is stored":    {values: store{jarsCRD: bothServed, jars + "j": plainJar}},
		"that version is not served":      {values: store{jarsCRD: crd(false, `"v1"`, size), jars + "j": sized}},
		"a sound webhook":                 {values: endpoints(`{"addresses":[{"ip":"192.0.2.1"}]}`)},
		"a webhook with no ready Pod":     {values: endpoints(`{"notReadyAddresses":[{"ip":"192.0.2.1"}]}`), want: []string{"broken-webhook jars 1"}, says: "no ready Pod"},
		"a webhook with no Service":       {values: store{jarsCRD: valid, jars + "j": sized}, want: []string{"broken-webhook jars 1"}, says: "a/hook is gone"},
		"a Service with the default port": {values: listening("443")},
		"a Service with another port":     {values: listening("9443"), want: []string{"broken-webhook jars 1"}, says: "has no port 443"},
		"a ready EndpointSlice alone":     {values: sliced("hook", `"ready":true`)},
		"one that is not ready":           {values: sliced("hook", `"ready":false`), want: []string{"broken-webhook jars 1"}, says: "no ready Pod"},
		"a slice of another Service":      {values: sliced("other", `"ready":true`), want: []string{"broken-webhook jars 1"}, says: "no ready Pod"},
		"an admission webhook with no Service": {
			values: admission("Mutating", "Fail"), want: []string{"broken-admission-webhook mutatingwebhookconfigurations 1"}, says: "guard (Service a/hook is gone)",
		},
		"one whose failure is ignored":   {values: admission("Validating", "Ignore")},
		"an aggregated API that is down": {values: aggregated("False"), want: []string{"unavailable-api apiservices 1"}, says: "v1.gauges.example.com (so it says)"},
		"one that answers":               {values: aggregated("True")},
		"a CRD whose name is taken":      {values: nameTaken("False"), want: []string{"name-conflict jars 1"}, says: "already in use"},
		"one that was served before":     {values: nameTaken("True")},
		"an object of another kind":      {values: store{jars + "j": object("example.com/v1", "Pot", "j", "", "")}, want: []string{"wrong-kind jars 1"}, says: "kind Pot"},
		"an owner at a removed built-in version": {
			values: store{jars + "j": jar("v1", "j", `,"ownerReferences":[{"apiVersion":"extensions/v1beta1","kind":"Deployment"},{"apiVersion":"apps/v1","kind":"Deployment"}]`, "")},
			want:   []string{"unserved-owner jars 1"}, says: "(extensions/v1beta1 Deployment)",
		},
		"an upgrade that was cut off": {
			values: untilNoon(createdAt("10:00:00", withRevisions(t, [2]string{"deployed", newJar}, [2]string{"pending-upgrade", newJar}))),
			want:   []string{"helm-pending secrets 1"}, says: "revision 9, pending-upgrade",
		},
		"one that may still run":         {values: untilNoon(createdAt("11:50:00", withRevisions(t, [2]string{"pending-install", newJar})))},
		"one that was rolled back":       {values: untilNoon(createdAt("10:00:00", withRevisions(t, [2]string{"pending-upgrade", newJar}, [2]string{"deployed", newJar})))},
		"a webhook that no object needs": {values: store{jarsCRD: valid}, want: []string{"broken-idle-webhook jars 1"}},
		"a caBundle with no certificate": {values: store{jarsCRD: withWebhook(bothServed, "Cg=="), jars + "j": sized, service: hook}, want: []string{"broken-webhook jars 1"}},
		"no caBundle":                    {values: store{jarsCRD: withWebhook(bothServed, ""), jars + "j": sized, service: hook}},
		"a caBundle that was not injected": {
			values: store{jarsCRD: withMetadata(withWebhook(bothServed, ""), `"annotations":{"cert-manager.io/inject-ca-from":"a/hook"}`), jars + "j": sized, service: hook},
			want:   []string{"broken-webhook jars 1"}, says: "caBundle is empty",
		},
		"a CRD that is being deleted": {
			values: store{jarsCRD: withMetadata(bothServed, `"deletionTimestamp":"2026-01-01T11:59:50Z"`), jars + "j": plainJar},
			want:   []string{"terminating-crd jars 1"}, says: "1 object still stored",
		},
		"a caBundle that a lease outlived": {
			values: store{
				jarsCRD: valid, jars + "j": sized, service: hook, "/registry/leases/kube-system/l": lease,
				"/registry/namespaces/a": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`, // it is written after the Lease
			}, namespace: "a",
			want: []string{"broken-webhook jars 1"}, says: "expired on 2026-02-01",
		},
		"a namespaced key of a cluster CRD": {
			values: store{jarsCRD: strings.Replace(crd(false, `"v1"`, ""), "Namespaced", "Cluster", 1), jars + "j": plainJar},
			want:   []string{"wrong-scope jars 1"}, says: "cluster-scoped",
		},
		"a key with no namespace": {values: store{"/registry/example.com/jars/j": strings.Replace(plainJar, `"namespace":"a",`, "", 1)}, want: []string{"wrong-scope jars 1"}},
		"a namespace that an API blocks": {
			values: terminating("11:59:50", "NamespaceDeletionDiscoveryFailure"), namespace: "b",
			want: []string{"stuck-namespace namespaces 1"}, says: "b is stuck in Terminating (jars are left)",
		},
		"one whose deletions fail":      {values: terminating("11:59:50", "NamespaceDeletionContentFailure"), want: []string{"stuck-namespace namespaces 1"}},
		"a CRD in YAML":                 {values: store{jarsCRD: asYAML(t, bothServed), jars + "j": sized}, want: []string{"lost-on-write jars 1"}},
		"a namespace that has waited":   {values: terminating("11:30:00", "NamespaceFinalizersRemaining"), want: []string{"stuck-namespace namespaces 1"}},
		"a namespace that just began":   {values: terminating("11:59:50", "NamespaceFinalizersRemaining"), want: []string{"terminating-namespace namespaces 1"}},
		"another namespace":             {values: terminating("11:30:00", "NamespaceFinalizersRemaining"), namespace: "a"},
		"a release that never deployed": {values: withRevisions(t, [2]string{"failed", newJar}, [2]string{"failed", newJar}, [2]string{"failed", oldJar}), want: []string{"helm-release secrets 1"}, says: "revision 10, failed"},
		"a failed upgrade away from it": {values: withRevisions(t, [2]string{"deployed", oldJar}, [2]string{"failed", newJar}), want: []string{"helm-release secrets 1"}},
		"a failed upgrade to it":        {values: withRevisions(t, [2]string{"deployed", newJar}, [2]string{"failed", oldJar})},
		"two deployed revisions":        {values: withRevisions(t, [2]string{"superseded", "text"}, [2]string{"deployed", oldJar}, [2]string{"deployed", newJar})},
		"an uninstalled release":        {values: withRevisions(t, [2]string{"superseded", oldJar}, [2]string{"uninstalled", oldJar})},
		"a manifest with stray text": {
			values: withRevisions(t, [2]string{"deployed", oldJar + "---\njust text\n"}),
			want:   []string{"helm-release secrets 1", "helm-unreadable secrets 1"}, says: "document 2",
		},
		"a JSON kind that the catalog lacks": {
			values: store{"/registry/newthings/a/n": object("new.k8s.io/v1", "NewThing", "n", `,"ownerReferences":[{"apiVersion":"example.com/v1beta1","kind":"Jar"}]`, "")},
			want:   []string{"unserved-owner newthings 1"},
		},
		"a built-in in YAML": {values: store{"/registry/configmaps/a/c": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\n  namespace: a\n"}},
		"a custom object in YAML, which the API server does not read": {
			values: store{jars + "j": newJar + "metadata:\n  name: j\n  namespace: a\n"}, want: []string{"undecodable jars 1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := run(t, pantry(t, c.values), audit.Options{Namespace: c.namespace})
			if diff := cmp.Diff(c.want, counts(result)); diff != "" {
				t.Error(diff)
			}
			if said := fmt.Sprint(result.Findings); !strings.Contains(said, c.says) {
				t.Errorf("want %q in %s", c.says, said)
			}
		})
	}
}

func TestANoSpaceAlarmIsAnError(t *testing.T) {
	server := etcdtest.Start(t)
	target := clustertest.Live(t, server, store{"/registry/namespaces/a": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`})
	_, err := server.Etcd.Server.Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE})
	testkit.Check(t, err)
	if result := run(t, target, audit.Options{}); audit.Gate(result.Report(), report.Error) != report.Fail || result.Findings[0].Rule != "no-space" {
		t.Errorf("%+v", result.Findings)
	}
}

func TestAnUnreadableReleasePassesNoGate(t *testing.T) {
	result := run(t, pantry(t, withRevisions(t, [2]string{"deployed", "just text"})), audit.Options{})
	if warning, severe := audit.Gate(result.Report(), report.Warning), audit.Gate(result.Report(), report.Error); warning != report.Fail || severe != report.Unknown {
		t.Errorf("on a warning: %s; on an error: %s", warning, severe)
	}
}

func TestAWholeAuditCutsNoList(t *testing.T) {
	values := store{}
	for i := range report.MaxKeys + 5 {
		name := fmt.Sprintf("j%02d", i)
		values[jars+name] = jar("v1", name, "", fmt.Sprintf(`,%q:1`, name))
	}
	finding, _ := run(t, pantry(t, values), audit.Options{Whole: true}).Finding("pruned-on-read", "jars.example.com")
	if len(finding.Keys) != len(values) || len(finding.Fields) != len(values) || !strings.Contains(finding.Message, ".j24") {
		t.Errorf("%+v", finding)
	}
}
