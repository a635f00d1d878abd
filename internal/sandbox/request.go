package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Verb is a kind of request.
type Verb struct{ name, method, contentType string }

// The verbs. Merge and JSONPatch are the two kinds of kubectl patch, and Apply is server-side apply.
var (
	Get       = Verb{"get", http.MethodGet, ""}
	List      = Verb{"list", http.MethodGet, ""}
	Create    = Verb{"create", http.MethodPost, "application/json"}
	Update    = Verb{"update", http.MethodPut, "application/json"}
	Delete    = Verb{"delete", http.MethodDelete, ""}
	Merge     = Verb{"patch", http.MethodPatch, string(types.MergePatchType)}
	JSONPatch = Verb{"patch", http.MethodPatch, string(types.JSONPatchType)}
	Apply     = Verb{"patch", http.MethodPatch, string(types.ApplyYAMLPatchType)}
)

// DefaultManager is the field manager of a Request that names none.
const DefaultManager = "etcdscope"

// Request is what a client sends.
type Request struct {
	Verb    Verb
	Version string
	// Name is empty for List and Create. Subresource is empty, "status" or "scale".
	Namespace, Name, Subresource string
	// Body is an unstructured object or patch. A json.RawMessage is sent as it is.
	Body    any
	Manager string
	// Query has any other parameter, such as fieldSelector or force.
	Query url.Values
}

// Answer is what the client gets.
type Answer struct {
	// Code is the HTTP status. Object is set if that is a success, and Refusal, the server's words, if not.
	Code    int
	Object  map[string]any
	Refusal string
	// Converted is set if the request needed the conversion webhook.
	Converted bool
	// Unheard says why that webhook gave no answer. The rest then says nothing about a real server.
	Unheard string
}

// OK reports whether the request is known to succeed.
func (a Answer) OK() bool { return a.Object != nil && a.Unheard == "" }

// Refused reports whether the request is known to fail.
func (a Answer) Refused() bool { return a.Refusal != "" && a.Unheard == "" }

// Words returns the refusal as one short line. It may quote the object, so for a hidden one it gives the status alone.
func (a Answer) Words(hidden bool) string {
	const most = 400
	if hidden {
		return http.StatusText(a.Code) + " (the server's words are hidden, because they may quote a hidden value)"
	}
	words := []rune(strings.Join(strings.Fields(a.Refusal), " "))
	if len(words) > most {
		words = append(words[:most], '…')
	}
	return string(words)
}

// Do sends a request. What it writes stays in the store.
func (s *Server) Do(ctx context.Context, store *Store, r Request) (Answer, error) {
	s.webhook.begin(ctx)
	answer, err := s.serve(withStore(ctx, store), r)
	if err = cmp.Or(store.failure, ctx.Err(), err); err != nil {
		return Answer{}, err
	}
	answer.Converted = s.webhook.needed
	// A plain write goes on without the webhook until it is stored, so a 4xx is its real answer.
	if s.webhook.needed && s.webhook.silence != nil && answer.Code/100 != 4 {
		answer.Unheard = s.webhook.silence.Error()
	}
	return answer, nil
}

func (s *Server) serve(ctx context.Context, r Request) (Answer, error) {
	httpRequest, err := s.newRequest(ctx, r)
	if err != nil {
		return Answer{}, err
	}
	w := &recorder{header: http.Header{}, code: http.StatusOK}
	err = withoutPanic(func() error {
		s.handler.ServeHTTP(w, httpRequest)
		return nil
	})
	if err != nil {
		return Answer{}, err
	}
	var body map[string]any
	decodes := utiljson.Unmarshal(w.Bytes(), &body) == nil
	if w.code < http.StatusMultipleChoices && decodes {
		return Answer{Code: w.code, Object: body}, nil
	}
	message, _ := body["message"].(string)
	return Answer{Code: w.code, Refusal: cmp.Or(message, strings.TrimSpace(w.String()), http.StatusText(w.code))}, nil
}

func (s *Server) newRequest(ctx context.Context, r Request) (_ *http.Request, err error) {
	var body []byte
	if r.Body != nil {
		if body, err = utiljson.Marshal(r.Body); err != nil {
			return nil, fmt.Errorf("the request cannot be written as JSON: %w", err)
		}
	}
	info := &request.RequestInfo{
		IsResourceRequest: true, Verb: r.Verb.name, APIPrefix: "apis", APIGroup: s.crd.Spec.Group, APIVersion: r.Version,
		Namespace: r.Namespace, Resource: s.crd.Spec.Names.Plural, Name: r.Name, Subresource: r.Subresource,
	}
	info.Path = path.Join("/apis", info.APIGroup, r.Version, info.Resource, r.Name, r.Subresource)
	ctx = audit.WithAuditContext(request.WithRequestInfo(ctx, info))
	httpRequest, err := http.NewRequestWithContext(ctx, r.Verb.method, "/", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	httpRequest.URL.Path, httpRequest.URL.RawQuery = info.Path, r.Query.Encode()
	if r.Verb.contentType != "" {
		httpRequest.Header.Set("Content-Type", r.Verb.contentType)
		httpRequest.URL.RawQuery += "&fieldManager=" + url.QueryEscape(cmp.Or(r.Manager, DefaultManager))
	}
	return httpRequest, nil
}

// recorder keeps a response. The one in httptest would bring package testing into the product.
type recorder struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (r *recorder) Header() http.Header  { return r.header }
func (r *recorder) WriteHeader(code int) { r.code = code }

// The codes of an answer that callers tell apart. They need no net/http for it, which only this package may use to dial.
const (
	StatusOK      = http.StatusOK
	StatusInvalid = http.StatusUnprocessableEntity
	StatusFailed  = http.StatusInternalServerError
)
