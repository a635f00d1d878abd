package serve

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/source"
)

// handler lists the steps of a request, the last one first.
func (s *Server) handler() http.Handler {
	// Whoever has the token may read everything, and so may ask as anybody.
	anybody := authorizer.AuthorizerFunc(func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
		return authorizer.DecisionAllow, "", nil
	})
	h := s.authorizing(http.HandlerFunc(s.route))
	h = impersonation.WithImpersonation(h, anybody, codecs())
	h = readOnly(h)
	h = s.bounded(h)
	h = filters.WithWarningRecorder(h)
	h = filters.WithRequestInfo(h, &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")})
	return s.authenticating(h)
}

func (s *Server) authenticating(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.credentials.admit(r) {
			w.Header().Set("Connection", "close")
			fail(w, r, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
		next.ServeHTTP(w, r.WithContext(request.WithUser(r.Context(), owner)))
	})
}

// bounded limits a request's time and size, and turns a fault into a Status.
func (s *Server) bounded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.running.TryRLock() {
			return
		}
		defer s.running.RUnlock()
		limit, err := timeLimit(r)
		if err != nil {
			fail(w, r, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		// Both protocols have deadlines. The later one leaves time to say that time is up.
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(time.Now().Add(limit))
		_ = connection.SetWriteDeadline(time.Now().Add(limit + headerTimeout))
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		r.Header.Del("Accept-Encoding") // compression only costs time on loopback
		w.Header().Set("Cache-Control", "no-cache, private")
		if err := source.Guard(func() error { next.ServeHTTP(w, r.WithContext(ctx)); return nil }); err != nil {
			fail(w, r, err)
		}
	})
}

// timeLimit lets a client shorten the limit, as kube-apiserver does. Upstream's handler reads a watch's own.
func timeLimit(r *http.Request) (time.Duration, error) {
	if info, _ := request.RequestInfoFrom(r.Context()); info.Verb == "watch" {
		return 2 * watchTimeout, nil
	}
	asked, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("timeout"), "0"))
	if err != nil {
		return 0, apierrors.NewBadRequest("invalid timeout specified in the request URL - " + err.Error())
	}
	if asked <= 0 {
		return requestTimeout, nil
	}
	return min(asked, requestTimeout), nil
}

// readOnly comes before any look at the store or at the roles, so that its refusal always gives the reason.
func readOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if why := refusal(info.Verb, info.APIGroup, info.Resource, info.Subresource); why != "" {
			fail(w, r, statusError(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, why))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refusal says why a request is never answered, or returns "".
func refusal(verb, group, resource, subresource string) string {
	switch {
	case subresource == "log":
		return "etcdscope serves what etcd holds, and etcd holds no logs"
	case verb == "proxy" || slices.Contains([]string{"attach", "exec", "portforward", "proxy"}, subresource):
		return "etcdscope serves what etcd holds, and connects to no Pod, Node or Service"
	case slices.Contains([]string{"get", "head", "list", "watch"}, verb), verb == "create" && subresource == "" && isReview(group, resource):
		return ""
	}
	return "etcdscope is read-only: it serves what etcd holds, and changes nothing"
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	info, _ := request.RequestInfoFrom(r.Context())
	st := s.state.Load()
	if !info.IsResourceRequest {
		st.describe(w, r)
		return
	}
	if info.Verb == "create" && info.APIVersion == "v1" {
		s.review(w, r, info)
		return
	}
	e := st.endpoints[kubeschema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}]
	e.warnIfDeprecated(r.Context())
	switch {
	case info.APIVersion == "v1" && info.Name == "" && isReview(info.APIGroup, info.Resource):
		fail(w, r, statusError(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "the server does not allow this method on the requested resource"))
	case e != nil && info.Subresource == "scale":
		fail(w, r, statusError(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "etcdscope does not serve scale; the object itself has its replicas"))
	case e == nil || !e.answers(info):
		fail(w, r, errNoPath)
	case info.Verb == "get":
		reader := &reader{server: s, endpoint: e}
		handlers.GetResource(reader, reader.scope())(w, r)
	default:
		s.list(w, r, e, info.Verb == "watch")
	}
}

// answers reports whether kube-apiserver has such a path for the endpoint.
func (e *endpoint) answers(info *request.RequestInfo) bool {
	named := len(info.Parts) > 1
	switch {
	case info.Verb == "create", len(info.Parts) > 3, info.Subresource != "" && (info.Subresource != "status" || !e.hasStatus):
		return false
	case e.Namespaced:
		return info.Namespace != "" || !named
	}
	return info.Namespace == "" || e.resource.Name == "namespaces" && named && !strings.Contains(info.Path, "/namespaces/"+info.Namespace+"/namespaces/")
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, e *endpoint, watching bool) {
	reader := &reader{server: s, endpoint: e, share: &share{budget: s.budget, client: http.NewResponseController(w)}}
	if !watching {
		w = listWriter{w, reader.share}
	}
	defer reader.share.release()
	defer reader.sending.Wait()
	handlers.ListResource(reader, reader, reader.scope(), watching, watchTimeout)(w, r)
}

var errNoPath = statusError(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")

func statusError(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message, Details: &metav1.StatusDetails{}}}
}

// asStatus gives any error the form that clients decode.
func asStatus(err error) error {
	if _, ok := err.(apierrors.APIStatus); ok || err == nil {
		return err
	}
	// Under HTTP/1, the deadline for reading cancels the request, and may come first.
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0)
	}
	return apierrors.NewInternalError(errors.New(render.Safe(withHint(err))))
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	responsewriters.ErrorNegotiated(asStatus(err), codecs(), coreV1, w, r)
}
