package serve_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/secrettest"
)

func TestOnlyTheTokenGetsIn(t *testing.T) {
	t.Parallel()
	a := sample(t)
	stranger := a
	var err error
	stranger.client, err = rest.HTTPClientFor(rest.AnonymousClientConfig(a.config))
	testkit.Check(t, err)
	for _, place := range []string{"/version", "/healthz", "/api", "/openapi/v3", "/api/v1/namespaces"} {
		for _, token := range []string{"", "Bearer ", "Bearer " + a.config.BearerToken[1:], "Basic " + a.config.BearerToken} {
			stranger.do(http.MethodGet, place, "", "Authorization", token).refused(t, place, http.StatusUnauthorized, "Unauthorized")
		}
		a.get(place, nil)
	}
	if !strings.HasPrefix(a.config.Host, "https://127.0.0.1:") || a.config.Insecure || a.server.Context() != "after.db@564" {
		t.Errorf("it is %s at %s", a.server.Context(), a.config.Host)
	}
}

func TestTheKubeconfigIsPrivateAndReplacesNothing(t *testing.T) {
	t.Parallel()
	a, path := sample(t), filepath.Join(t.TempDir(), "config")
	remove, err := a.server.WriteKubeconfig(path)
	testkit.Check(t, err)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	testkit.Check(t, os.WriteFile(path, []byte("somebody else's"), 0o600))
	if _, err := a.server.WriteKubeconfig(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second write gives %v", err)
	}
	if remove(); string(testkit.Read(t, path)) != "somebody else's" {
		t.Error("the file was changed")
	}
}

func TestEveryWriteIsRefused(t *testing.T) {
	t.Parallel()
	a, etcd := made(t, map[string]string{"configmaps/n/c": configMap("c")})
	before := etcd.Revision()
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, "OTHER"} {
		for _, place := range []string{"/api/v1/namespaces/n/configmaps", "/api/v1/namespaces/n/configmaps/c", "/api/v1/namespaces/n/serviceaccounts/s/token", "/apis", selfReview + "/x/y"} {
			a.do(method, place, configMap("c"), "Impersonate-User", "root", "Impersonate-Group", "system:masters").refused(t, method+" "+place, http.StatusMethodNotAllowed, "read-only")
		}
	}
	if etcd.Revision() != before {
		t.Error("etcd was written to")
	}
}

func TestAMaskedSecretDecodesAndCannotBeStored(t *testing.T) {
	t.Parallel()
	a, _ := made(t, map[string]string{"secrets/n/s": string(secrettest.Encodings(t, secrettest.Secret(t, 1))[0])})
	var secret corev1.Secret
	has(t, a.get("/api/v1/namespaces/n/secrets/s", &secret).warnings, "--reveal", "helm")
	has(t, string(secret.Data["password"]), "hidden by etcdscope")
	if secret.Labels["app"] != "cart" || secret.Type != corev1.SecretTypeOpaque || len(secret.Data) != 2 || secret.CreationTimestamp.IsZero() {
		t.Errorf("too much is hidden: %v", secret)
	}
	if validation.ValidateAnnotations(secret.Annotations, field.NewPath("")) == nil {
		t.Error("an API server would store it")
	}
}

func TestNoFlippedBitShowsASecret(t *testing.T) {
	t.Parallel()
	values := map[string]string{}
	for encoding, sound := range secrettest.Encodings(t, secrettest.Secret(t, 1)) {
		for bit, flipped := range secrettest.Flips(sound) {
			if bit%29 == 0 {
				values[fmt.Sprint("secrets/n/", encoding, "-", bit)] = string(flipped)
			}
		}
	}
	a, _ := made(t, values)
	for _, accept := range []string{"application/json", "application/vnd.kubernetes.protobuf", asTable} {
		if got := a.get("/api/v1/secrets?includeObject=Object", nil, "Accept", accept); secrettest.Leaks(got.body) || secrettest.Leaks([]byte(got.warnings)) {
			t.Errorf("%s shows a value", accept)
		}
	}
	var list corev1.SecretList
	if a.get("/api/v1/secrets", &list); len(list.Items) < len(values)/2 {
		t.Errorf("only %d of %d are listed", len(list.Items), len(values))
	}
}

const selfReview = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

func TestAsIsJudgedByTheStoredRoles(t *testing.T) {
	t.Parallel()
	const rbac = `{"apiVersion":"rbac.authorization.k8s.io/v1",`
	binding := func(user, role string) string {
		return rbac + `"kind":"RoleBinding","metadata":{"name":"` + user + `","namespace":"n"},"subjects":[{"kind":"User","name":"` + user + `"}],"roleRef":{"kind":"Role","name":"` + role + `"}}`
	}
	a, _ := made(t, map[string]string{
		"roles/n/reader": rbac + `"kind":"Role","metadata":{"name":"reader","namespace":"n"},"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["list"]}]}`,
		"roles/n/cut":    rbac, "rolebindings/n/ann": binding("ann", "reader"), "rolebindings/n/bob": binding("bob", "cut"),
		"clusterroles/basic": rbac + `"kind":"ClusterRole","metadata":{"name":"basic"},"rules":[{"apiGroups":["authorization.k8s.io"],"resources":["*"],"verbs":["create"]}]}`,
		"clusterrolebindings/basic": rbac + `"kind":"ClusterRoleBinding","metadata":{"name":"basic"},
			"subjects":[{"kind":"Group","name":"system:authenticated"}],"roleRef":{"kind":"ClusterRole","name":"basic"}}`,
	})
	const as = "Impersonate-User"
	a.get("/api/v1/namespaces/n/pods", nil, as, "ann")
	a.do(http.MethodGet, "/api/v1/pods", "", as, "ann").refused(t, "all namespaces", http.StatusForbidden, `User "ann" cannot list resource "pods"`)
	a.do(http.MethodGet, "/api/v1/pods", "", as, "etcdscope").refused(t, "the owner's name", http.StatusForbidden, "cannot list")
	ask := func(verb string, headers ...string) answer {
		return a.do(http.MethodPost, selfReview, `{"spec":{"resourceAttributes":{"namespace":"n","resource":"pods","verb":"`+verb+`"}}}`, headers...)
	}
	for i, got := range []answer{ask("delete", as, "ann"), ask("list", as, "ann"), ask("delete"), ask("list")} {
		var review authorizationv1.SelfSubjectAccessReview
		if json.Unmarshal(got.body, &review) != nil || got.code != http.StatusCreated || review.Status.Allowed != (i%2 == 1) {
			t.Errorf("question %d: %s", i, got.body)
		}
	}
	ask("list", as, "bob").refused(t, "a role that is cut", http.StatusInternalServerError, "unknown, as Role n/cut cannot be read")
	has(t, string(a.do(http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", `{"spec":{"namespace":"n"}}`, as, "bob").body), `"incomplete":true`)
}
