package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubernetes/pkg/registry/authentication/selfsubjectreview"
	"k8s.io/kubernetes/pkg/registry/authorization/localsubjectaccessreview"
	"k8s.io/kubernetes/pkg/registry/authorization/selfsubjectaccessreview"
	"k8s.io/kubernetes/pkg/registry/authorization/selfsubjectrulesreview"
	"k8s.io/kubernetes/pkg/registry/authorization/subjectaccessreview"

	"github.com/etcdscope/etcdscope/internal/analysis/access"
	"github.com/etcdscope/etcdscope/internal/builtin"
)

// owner is whoever has the token and gives no --as. It is known by its address, so no stored name can be taken for it.
var owner user.Info = &user.DefaultInfo{Name: "etcdscope", Groups: []string{user.AllAuthenticated}}

// judge is the authorizer of one request. It keeps its error, because upstream would answer "no" beside it.
type judge struct {
	server *Server
	err    error
}

func (j *judge) policy(ctx context.Context) (*access.Policy, error) {
	return withState(j.server, func(st *state) (*access.Policy, error) {
		policy, err := st.roles(ctx, j.server.reveal)
		if err == nil {
			j.server.warnOfStore(ctx, st)
		}
		return policy, err
	})
}

// Authorize lets the owner do all that is served, and judges anybody else by the stored roles.
func (j *judge) Authorize(ctx context.Context, a authorizer.Attributes) (decision authorizer.Decision, reason string, _ error) {
	if a.GetUser() == owner {
		if why := refusal(a.GetVerb(), a.GetAPIGroup(), a.GetResource(), a.GetSubresource()); why != "" {
			return authorizer.DecisionDeny, why, nil
		}
		return authorizer.DecisionAllow, "", nil
	}
	var policy *access.Policy
	if policy, j.err = j.policy(ctx); j.err != nil {
		return authorizer.DecisionNoOpinion, "", j.err
	}
	decision, reason, j.err = policy.Authorize(ctx, a)
	return decision, reason, j.err
}

// RulesFor lists what a user may do in a namespace.
func (j *judge) RulesFor(ctx context.Context, who user.Info, namespace string) ([]authorizer.ResourceRuleInfo, []authorizer.NonResourceRuleInfo, bool, error) {
	if who == owner {
		all := []string{"*"}
		return []authorizer.ResourceRuleInfo{&authorizer.DefaultResourceRuleInfo{Verbs: []string{"get", "list", "watch"}, APIGroups: all, Resources: all}},
			[]authorizer.NonResourceRuleInfo{&authorizer.DefaultNonResourceRuleInfo{Verbs: []string{"get"}, NonResourceURLs: all}}, false, nil
	}
	var policy *access.Policy
	if policy, j.err = j.policy(ctx); j.err != nil {
		return nil, nil, true, j.err
	}
	return policy.RulesFor(ctx, who, namespace)
}

func (s *Server) authorizing(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		attributes, err := filters.GetAuthorizerAttributes(r.Context())
		if err != nil {
			fail(w, r, err)
			return
		}
		switch decision, reason, err := (&judge{server: s}).Authorize(r.Context(), attributes); {
		case decision == authorizer.DecisionAllow:
			next.ServeHTTP(w, r)
		case err != nil:
			fail(w, r, err)
		default:
			responsewriters.Forbidden(attributes, w, r, reason, codecs())
		}
	})
}

// review is a question that is sent as an object, and stores nothing.
type review struct {
	group, plural, kind string
	namespaced          bool
	storage             func(*judge) rest.Creater
}

const authorizationGroup = "authorization.k8s.io"

var reviews = []review{
	{"authentication.k8s.io", "selfsubjectreviews", "SelfSubjectReview", false, func(*judge) rest.Creater { return selfsubjectreview.NewREST() }},
	{authorizationGroup, "localsubjectaccessreviews", "LocalSubjectAccessReview", true, func(j *judge) rest.Creater { return localsubjectaccessreview.NewREST(j, builtin.Scheme()) }},
	{authorizationGroup, "selfsubjectaccessreviews", "SelfSubjectAccessReview", false, func(j *judge) rest.Creater { return selfsubjectaccessreview.NewREST(j, builtin.Scheme()) }},
	{authorizationGroup, "selfsubjectrulesreviews", "SelfSubjectRulesReview", false, func(j *judge) rest.Creater { return selfsubjectrulesreview.NewREST(j) }},
	{authorizationGroup, "subjectaccessreviews", "SubjectAccessReview", false, func(j *judge) rest.Creater { return subjectaccessreview.NewREST(j, builtin.Scheme()) }},
}

func findReview(group, plural string) int {
	return slices.IndexFunc(reviews, func(r review) bool { return r.group == group && r.plural == plural })
}

func isReview(group, plural string) bool { return findReview(group, plural) >= 0 }

func (s *Server) review(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) {
	asked := reviews[findReview(info.APIGroup, info.Resource)]
	if asked.namespaced != (info.Namespace != "") || len(info.Parts) > 1 {
		fail(w, r, errNoPath)
		return
	}
	kind, j := kubeschema.GroupVersionKind{Group: asked.group, Version: "v1", Kind: asked.kind}, &judge{server: s}
	storage := asked.storage(j)
	question, err := readBody(r, kind, storage.New())
	if err == nil {
		err = rest.EnsureObjectNamespaceMatchesRequestNamespace(info.Namespace, question.(metav1.Object))
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	answer, err := storage.Create(request.WithNamespace(r.Context(), info.Namespace), question, nil, &metav1.CreateOptions{})
	if err = cmp.Or(j.err, err); err != nil {
		fail(w, r, err)
		return
	}
	responsewriters.WriteObjectNegotiated(codecs(), negotiation.DefaultEndpointRestrictions, kind.GroupVersion(), w, r, http.StatusCreated, answer, false)
}

func readBody(r *http.Request, kind kubeschema.GroupVersionKind, into runtime.Object) (runtime.Object, error) {
	format, err := negotiation.NegotiateInputSerializer(r, false, codecs())
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBodyBytes))
	} else if err != nil {
		return nil, err
	}
	decoded, sent, err := codecs().DecoderToVersion(format.Serializer, runtime.InternalGroupVersioner).Decode(body, &kind, into)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the object provided is unrecognized (must be of type %s): %v", kind.Kind, err))
	}
	if *sent != kind {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the object provided is a %s, and must be a %s", sent, kind))
	}
	return decoded, nil
}
