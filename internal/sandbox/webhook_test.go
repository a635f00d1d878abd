package sandbox

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

func hooked(t *testing.T, target string, caBundle []byte) []byte {
	return widgets(t, fmt.Sprintf("{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {caBundle: %q, %s}}}",
		base64.StdEncoding.EncodeToString(caBundle), target), "")
}

func service(name string) string {
	return fmt.Sprintf("service: {namespace: %s, name: %s, path: /convert}", webhooktest.Namespace, name)
}

// create needs the webhook, since v2 is stored.
func create(t *testing.T, server *Server) Answer {
	return do(t, server, &Store{}, Request{Verb: Create, Version: "v1", Body: widget("v1", "w", `{"size":1}`)})
}

var keepAll = webhooktest.Converter(func(*unstructured.Unstructured, string) error { return nil })

func TestOnlyTheGivenAddressIsDialled(t *testing.T) {
	named, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer named.Close()
	var dialled atomic.Bool
	go func() {
		if connection, err := named.Accept(); err == nil {
			dialled.Store(true)
			connection.Close()
		}
	}()
	t.Setenv("HTTPS_PROXY", "http://"+named.Addr().String())
	given := webhooktest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/convert" {
			t.Errorf("a call of %s", r.URL.Path)
		}
		keepAll.ServeHTTP(w, r)
	}))
	for _, target := range []string{fmt.Sprintf(`url: "https://%s/convert"`, named.Addr()), service(webhooktest.Service)} {
		crd := hooked(t, target, given.CABundle)
		if answer := create(t, start(t, crd, Options{})); answer.OK() || answer.Refused() || !strings.Contains(answer.Unheard, "--webhook") {
			t.Errorf("%s, with no address: %+v", target, answer)
		}
		if answer := create(t, start(t, crd, Options{Webhook: given.Address})); !answer.OK() || !answer.Converted {
			t.Errorf("%s: %+v", target, answer)
		}
	}
	if dialled.Load() {
		t.Error("the address in the CRD, or a proxy, was dialled")
	}
}

func TestAConversionIsAskedForOnce(t *testing.T) {
	var calls atomic.Int32
	hook := webhooktest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		keepAll.ServeHTTP(w, r)
	}))
	server, store := start(t, hooked(t, service(webhooktest.Service), hook.CABundle), Options{Webhook: hook.Address}), &Store{}
	for _, name := range []string{"a", "b"} {
		do(t, server, store, Request{Verb: Create, Version: "v2", Body: widget("v2", name, `{"size":1}`)})
	}
	calls.Store(0)
	for _, name := range []string{"a", "b", "a", "b"} {
		answer := do(t, server, store, Request{Verb: Get, Version: "v1", Name: name})
		if !answer.OK() || !answer.Converted || (&unstructured.Unstructured{Object: answer.Object}).GetName() != name {
			t.Errorf("%s: %+v", name, answer)
		}
	}
	if calls.Load() != 2 {
		t.Errorf("%d calls for two objects", calls.Load())
	}
}

func TestAWebhooksRefusalIsAnAnswer(t *testing.T) {
	for want, handler := range map[string]http.Handler{
		"too large": webhooktest.Converter(func(*unstructured.Unstructured, string) error { return errors.New("too\nlarge") }),
		"same name": webhooktest.Converter(func(o *unstructured.Unstructured, _ string) error { o.SetName("x"); return nil }),
		"webhook":   http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusInternalServerError) }),
	} {
		server := webhooktest.Start(t, handler)
		answer := create(t, start(t, hooked(t, service(webhooktest.Service), server.CABundle), Options{Webhook: server.Address}))
		if !answer.Refused() || !strings.Contains(answer.Words(false), want) || strings.Contains(answer.Words(true), want) {
			t.Errorf("%s: %+v", want, answer)
		}
	}
}

func TestAWebhookThatIsNotHeard(t *testing.T) {
	elsewhere := webhooktest.Start(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another address was called") }))
	for want, c := range map[string]struct {
		handle  http.HandlerFunc
		service string
		otherCA bool
		timeout time.Duration
	}{
		"nothing was sent":          {service: webhooktest.Service, otherCA: true},
		"the name other.system.svc": {service: "other"},
		"no answer within 3s": {service: webhooktest.Service, timeout: 3 * time.Second, handle: func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // the server notices a client that leaves only after the body
			<-r.Context().Done()
		}},
		"closed the connection": {service: webhooktest.Service, handle: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		"redirect": {service: webhooktest.Service, handle: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://"+elsewhere.Address, http.StatusTemporaryRedirect)
		}},
		"over the limit": {service: webhooktest.Service, handle: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(" ", maxAnswerBytes+1))
		}},
	} {
		var calls atomic.Int32
		hook := webhooktest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			c.handle(w, r)
		}))
		if c.otherCA {
			hook.CABundle = testkit.Read(t, etcdtest.NewCA(t).Cert)
		}
		server := start(t, hooked(t, service(c.service), hook.CABundle), Options{Webhook: hook.Address})
		if c.timeout != 0 {
			server.webhook.timeout = c.timeout
		}
		create(t, server)
		if again := create(t, server); !strings.Contains(again.Unheard, want) || (calls.Load() == 1) != (c.handle != nil) {
			t.Errorf("%s: %+v after %d calls", want, again, calls.Load())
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
