package webhook

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

const canary = "CANARY"

func widgets(t *testing.T, service string, caBundle []byte) *schema.CRD {
	stored, err := yaml.YAMLToJSON(fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: widgets, kind: Widget}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v9, v1]
      clientConfig: {caBundle: %q, service: {namespace: %s, name: %s, path: /convert}}
  versions:
  - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, note: {type: string}}}}}}}
  - name: v2
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      size: {type: integer, default: 1, maximum: 100}, note: {type: string}, notes: {type: object, additionalProperties: {type: integer}}}}}}}
`, base64.StdEncoding.EncodeToString(caBundle), webhooktest.Namespace, service))
	testkit.Check(t, err)
	crd, err := schema.Parse(stored)
	testkit.Check(t, err)
	return crd
}

// rehearse sends widgets w0, w1 and so on, and describes each trip.
func rehearse(t *testing.T, crd *schema.CRD, options Options, count int, hidden bool) (trips []string) {
	r, err := New(crd, options, func(trip Trip) {
		text := trip.Refused + trip.Unknown
		if trip.After != nil {
			text = fmt.Sprint(trip.After["spec"], trip.Invalid)
		}
		trips = append(trips, map[bool]string{true: "refused "}[trip.Refused != ""]+text)
	})
	testkit.Check(t, err)
	for i := range count {
		testkit.Check(t, r.Add(t.Context(), Object{Version: crd.Version("v1"), Size: 100, Hidden: hidden, Stored: map[string]any{
			"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"name": fmt.Sprint("w", i)},
			"spec": map[string]any{"size": int64(50), "note": canary},
		}}))
	}
	testkit.Check(t, r.Finish(t.Context()))
	if len(trips) != count {
		t.Fatalf("%d trips for %d objects", len(trips), count)
	}
	return trips
}

// second edits w1 on its way to a version, and leaves the other objects alone.
func second(version string, edit func(object *unstructured.Unstructured, spec map[string]any) error) webhooktest.Converter {
	return func(object *unstructured.Unstructured, to string) error {
		if object.GetName() != "w1" || to != version {
			return nil
		}
		return edit(object, object.Object["spec"].(map[string]any))
	}
}

func TestTrips(t *testing.T) {
	type object = *unstructured.Unstructured
	type spec = map[string]any
	const whole = "map[note:CANARY size:50] []"
	for name, c := range map[string]struct {
		convert webhooktest.Converter
		want    string
	}{
		"a default takes the place": {second("v2", func(_ object, s spec) error { delete(s, "size"); return nil }), "map[note:CANARY size:1] []"},
		"storage prunes it":         {second("v2", func(_ object, s spec) error { s["text"], s["note"] = s["note"], nil; return nil }), "map[size:50] []"},
		"made invalid":              {second("v2", func(_ object, s spec) error { s["size"] = int64(500); return nil }), "[{.spec.size should be less than or equal to 100"},
		"refused":                   {second("v2", func(object, spec) error { return errors.New("too\nlarge") }), "refused to v2: it reports a failure: too large"},
		"refused on the way back":   {second("v1", func(object, spec) error { return errors.New("one way") }), "refused to v1"},
		"renamed":                   {second("v2", func(o object, _ spec) error { o.SetName("x"); return nil }), "refused to v2: it changes the kind, name"},
		"left at its version":       {second("v2", func(o object, _ spec) error { o.SetAPIVersion("example.com/v1"); return nil }), "another apiVersion"},
		"a bad label":               {second("v2", func(o object, _ spec) error { o.SetLabels(map[string]string{"a": "b c"}); return nil }), "invalid labels"},
	} {
		server := webhooktest.Start(t, c.convert)
		trips := rehearse(t, widgets(t, webhooktest.Service, server.CABundle), Options{Address: server.Address}, 3, false)
		if trips[0] != whole || !strings.Contains(trips[1], c.want) || trips[2] != whole {
			t.Errorf("%s: got %q, want %q between two whole ones", name, trips, c.want)
		}
	}
}

var keepAll = webhooktest.Converter(func(*unstructured.Unstructured, string) error { return nil })

func TestCallsAreBatchesToTheCRDsPath(t *testing.T) {
	var calls atomic.Int32
	server := webhooktest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1); r.URL.Path != "/convert" || r.TLS.ServerName != "converter.system.svc" {
			t.Errorf("a call to %s at %s", r.TLS.ServerName, r.URL.Path)
		}
		keepAll.ServeHTTP(w, r)
	}))
	rehearse(t, widgets(t, webhooktest.Service, server.CABundle), Options{Address: server.Address}, 2*maxBatchObjects+1, false)
	if calls.Load() != 6 {
		t.Errorf("%d calls, want three batches there and back", calls.Load())
	}
}

func TestAWebhookThatIsNotHeardIsUnknown(t *testing.T) {
	elsewhere := webhooktest.Start(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another address was called") }))
	t.Setenv("HTTPS_PROXY", "https://"+elsewhere.Address)
	for name, c := range map[string]struct {
		handle        http.HandlerFunc
		service, want string
		otherCA       bool
		calls         int32
		timeout       time.Duration
	}{
		"another CA":   {service: webhooktest.Service, otherCA: true, want: "nothing was sent"},
		"another name": {service: "other", want: "the name other.system.svc"},
		"slow": {service: webhooktest.Service, calls: 1, timeout: 3 * time.Second, want: "no answer within 3s", handle: func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // the server notices a client that leaves only after the body
			<-r.Context().Done()
		}},
		"it hangs up": {service: webhooktest.Service, calls: 1, want: "closed the connection", handle: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		"a redirect": {service: webhooktest.Service, calls: 1, want: "redirect", handle: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://"+elsewhere.Address, http.StatusTemporaryRedirect)
		}},
		"a huge answer": {service: webhooktest.Service, calls: 1, want: "over the limit", handle: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(" ", maxAnswerBytes+1))
		}},
	} {
		var calls atomic.Int32
		server := webhooktest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { calls.Add(1); c.handle(w, r) }))
		if c.otherCA {
			server.CABundle = testkit.Read(t, etcdtest.NewCA(t).Cert)
		}
		trips := rehearse(t, widgets(t, c.service, server.CABundle), Options{server.Address, c.timeout}, maxBatchObjects+1, false)
		if last := trips[maxBatchObjects]; !strings.HasPrefix(last, "the webhook was not heard") || !strings.Contains(last, c.want) || calls.Load() != c.calls {
			t.Errorf("%s: %q after %d calls", name, last, calls.Load())
		}
	}
}

func TestAWebhookThatTakesNoList(t *testing.T) {
	server := webhooktest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body fails below
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Count(body, []byte(canary)) > 1 {
			http.Error(w, "one at a time", http.StatusInternalServerError)
			return
		}
		keepAll.ServeHTTP(w, r)
	}))
	if trips := rehearse(t, widgets(t, webhooktest.Service, server.CABundle), Options{Address: server.Address}, 2, false); !strings.Contains(trips[0], "not several as a LIST") {
		t.Error(trips)
	}
}

func TestHiddenValuesStayOutOfMessages(t *testing.T) {
	for name, handler := range map[string]http.Handler{
		"a failure":   webhooktest.Converter(func(o *unstructured.Unstructured, _ string) error { return fmt.Errorf("bad: %v", o.Object["spec"]) }),
		"an HTTP 500": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, canary, http.StatusInternalServerError) }),
		"a value that became a name": webhooktest.Converter(func(o *unstructured.Unstructured, _ string) error {
			o.Object["spec"] = map[string]any{"notes": map[string]any{canary: "no integer"}}
			return nil
		}),
	} {
		server := webhooktest.Start(t, handler)
		for _, hidden := range []bool{false, true} {
			if trips := rehearse(t, widgets(t, webhooktest.Service, server.CABundle), Options{Address: server.Address}, 1, hidden); strings.Contains(trips[0], canary) == hidden {
				t.Errorf("%s, hidden %t: %q", name, hidden, trips)
			}
		}
	}
}

func TestCheckAddress(t *testing.T) {
	for address, good := range map[string]bool{"127.0.0.1:9443": true, "[::1]:443": true, "localhost": false, ":9443": false, "https://a:1": false, "a:1/convert": false, "a:0": false} {
		if (CheckAddress(address) == nil) != good {
			t.Errorf("%s is taken: %t", address, !good)
		}
	}
}
