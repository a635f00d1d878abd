package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/etcdscope/etcdscope/internal/analysis/access"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// policy holds keys and values. Each role is bound to a user of its own name.
type policy map[string]string

func (p policy) put(kind, namespace, name, body string) {
	key := "/registry/" + strings.ToLower(kind) + "s/" + strings.TrimPrefix(namespace+"/", "/") + name
	p[key] = fmt.Sprintf(`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":%q,"metadata":{"name":%q,"namespace":%q},%s}`, kind, name, namespace, body)
}

func (p policy) grant(namespace, name, group, resource, verb, more string) {
	kind := "Role"
	if namespace == "" {
		kind = "ClusterRole"
	}
	p.put(kind, namespace, name, fmt.Sprintf(`"rules":[{"apiGroups":[%q],"resources":[%q],"verbs":[%q]%s}]`, group, resource, verb, more))
	p.put(kind+"Binding", namespace, name, fmt.Sprintf(`"subjects":[{"kind":"User","name":%q}],"roleRef":{"kind":%q,"name":%[1]q}`, name, kind))
}

func (p policy) open(t *testing.T) *cluster.Cluster {
	p["/registry/namespaces/a"] = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`
	return clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), p))
}

// whoCan gives each grant as NAME@NAMESPACE, with * for a wildcard and its names, and then what is unread.
func whoCan(t *testing.T, c *cluster.Cluster, question string) string {
	words := append(strings.Fields(question), "")
	request := access.Request{Verb: words[0], Resource: words[1], Name: words[2]}
	if namespace, ok := strings.CutPrefix(request.Name, "@"); ok {
		request.Name, request.Namespace = "", namespace
	}
	doc, err := access.WhoCan(t.Context(), c, request)
	if err != nil {
		return err.Error()
	}
	var told []string
	for _, g := range doc.Grants[1:] { // the first is system:masters
		told = append(told, strings.TrimSuffix(g.Subject.Path()+"@"+g.Namespace, "@")+map[bool]string{true: "*"}[g.Wildcard]+strings.Join(g.Names, ""))
	}
	if !doc.Complete {
		told = append(told, "unknown")
	}
	for _, unread := range doc.Unread {
		told = append(told, unread.String())
	}
	return strings.Join(told, " ")
}

func TestWhoCanSeesThroughWildcards(t *testing.T) {
	p := policy{}
	p.grant("", "root", "*", "*", "*", "")
	p.grant("", "scaler", "apps", "*/scale", "update", "")
	p.grant("", "metrics", "metrics.k8s.io", "pods", "get", "")
	p.grant("", "prober", "", "", "get", `,"nonResourceURLs":["/healthz/*"]`)
	p.grant("a", "reader", "", "secrets", "get", "")
	p.grant("a", "admin", "", "*", "*", "")
	p.grant("b", "one", "", "secrets", "get", `,"resourceNames":["(db)"]`)
	p.put("RoleBinding", "b", "robot", `"subjects":[{"kind":"ServiceAccount","name":"robot"}],"roleRef":{"kind":"ClusterRole","name":"scaler"}`)
	p.put("RoleBinding", "b", "dangling", `"subjects":[{"kind":"User","name":"nobody"}],"roleRef":{"kind":"Role","name":"reader"}`)
	c := p.open(t)
	for question, want := range map[string]string{
		"get secrets":             "root* admin@a* reader@a one@b(db)",
		"GET Secret (db)":         "root* admin@a* reader@a one@b",
		"get secrets other":       "root* admin@a* reader@a",
		"get secrets @b":          "root* one@b(db)",
		"list secrets":            "root* admin@a*",
		"create pods/exec":        "root* admin@a*",
		"update deploy/scale":     "root* scaler* b/robot@b*",
		"update deploy":           "root*",
		"get nodes":               "root*",
		"delete namespaces":       "root* admin@a*",
		"delete namespaces b":     "root*",
		"create namespaces":       "root*",
		"get pods.metrics.k8s.io": "metrics root*",
		"impersonate users":       "root*",
		"* *":                     "root*",
		"get /healthz/etcd":       "prober*",
		"get secrts":              `no resource is called "secrts"`,
		"get secrets/db":          `"db" is no subresource that Kubernetes or any role knows`,
	} {
		if got := whoCan(t, c, question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
}

func TestTheResourceIsTheOneThatTheAPIServerWouldJudge(t *testing.T) {
	p := policy{"/registry/apiextensions.k8s.io/customresourcedefinitions/users.a.io": `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",
		"metadata":{"name":"users.a.io"},"spec":{"group":"a.io","scope":"Cluster","names":{"plural":"users","kind":"User"},"versions":[{"name":"v1","served":true,"storage":true}]}}`}
	p.grant("", "custom", "a.io", "users", "delete", "")
	p.grant("", "actor", "", "users", "impersonate", "")
	p.grant("", "new", "events.k8s.io", "events", "delete", "")
	p.grant("", "old", "", "events", "delete", "")
	p.grant("a", "local", "a.io", "users", "*", "")
	c := p.open(t)
	for question, want := range map[string]string{
		"delete users": "custom", "impersonate users": "actor", "use users": "local@a*", "use users @b": "",
		"delete events": "old", "delete ev.events.k8s.io": "new", "delete events.v1.events.k8s.io": "new",
	} {
		if got := whoCan(t, c, question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
}

func TestANoteNamesOtherVerbsThatGiveAsMuch(t *testing.T) {
	c := policy{}.open(t)
	for want, request := range map[string]access.Request{"list and watch": {Verb: "get", Resource: "secret"}, "get is enough": {Verb: "create", Resource: "po/exec"}} {
		if doc, err := access.WhoCan(t.Context(), c, request); err != nil || !strings.Contains(doc.Note, want) {
			t.Errorf("%+v: got %q, %v", request, doc.Note, err)
		}
	}
}

func TestBindingsInAnotherEtcdMakeTheAnswerUnknown(t *testing.T) {
	target := clustertest.File(t, testkit.After(t))
	target.APIServer = clustertest.Overriding("rolebindings.rbac.authorization.k8s.io")
	if got := whoCan(t, clustertest.Open(t, target), "get secrets"); !strings.HasSuffix(got, "unknown RoleBinding *") {
		t.Errorf("got %q", got)
	}
}

func TestWhatCannotBeReadMakesTheAnswerUnknown(t *testing.T) {
	p := policy{}
	p.grant("a", "cut", "", "secrets", "get", "")
	p["/registry/roles/a/cut"], p["/registry/rolebindings/b/sealed"], p["/registry/roles/c/unbound"] = "{", "k8s:enc:aesgcm:v1:key1:"+strings.Repeat("x", 40), "{"
	c := p.open(t)
	for question, want := range map[string]string{
		"get secrets": "unknown Role a/cut RoleBinding b/sealed", "get secrets @a": "unknown Role a/cut", "get secrets @c": "", "get nodes": "",
	} {
		if got := whoCan(t, c, question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
	p["/registry/clusterrolebindings/cut"] = "{"
	if got := whoCan(t, p.open(t), "get nodes"); got != "unknown ClusterRoleBinding cut" {
		t.Errorf("got %q", got)
	}
}

// Over a real cluster's roles, a subject is listed exactly if upstream's authorizer lets it in.
func TestWhoCanAgreesWithTheAuthorizer(t *testing.T) {
	c := clustertest.Open(t, clustertest.File(t, testkit.After(t)))
	policy, err := access.Load(t.Context(), c, false)
	testkit.Check(t, err)
	var docs []report.Access
	subjects := map[report.Named]bool{}
	for _, resource := range []string{"secrets", "pods", "pods/status", "deploy/scale", "events.events.k8s.io", "leases"} {
		for _, verb := range []string{"get", "list", "update", "delete"} {
			doc, err := access.WhoCan(t.Context(), c, access.Request{Verb: verb, Resource: resource, Namespace: "kube-system", Name: "kube-scheduler"})
			testkit.Check(t, err)
			docs = append(docs, doc)
			for _, grant := range doc.Grants {
				subjects[grant.Subject] = true
			}
		}
	}
	for subject := range subjects {
		who := map[string]*user.DefaultInfo{
			"User": {Name: subject.Name}, "Group": {Groups: []string{subject.Name}}, "ServiceAccount": {Name: serviceaccount.MakeUsername(subject.Namespace, subject.Name)},
		}[subject.Kind]
		for _, doc := range docs {
			q := doc.Question
			decision, _, err := policy.Authorize(t.Context(), authorizer.AttributesRecord{
				User: who, Verb: q.Verb, APIGroup: q.Group, Resource: q.Resource, Subresource: q.Subresource, Namespace: q.Namespace, Name: q.Name, ResourceRequest: true,
			})
			testkit.Check(t, err)
			if listed := slices.ContainsFunc(doc.Grants, func(g report.Grant) bool { return g.Subject == subject }); listed != (decision == authorizer.DecisionAllow) {
				t.Errorf("%s, %+v: listed is %v", subject, q, listed)
			}
		}
	}
	if len(subjects) < 20 {
		t.Errorf("only %d subjects were tried", len(subjects))
	}
}

func TestTheMetadataCountsAndNotTheKey(t *testing.T) {
	p := policy{}
	p.grant("a", "reader", "", "secrets", "get", "")
	p["/registry/roles/b/other"] = p["/registry/roles/a/reader"]
	delete(p, "/registry/roles/a/reader")
	p.grant("a", "twice", "", "pods", "list", "")
	p["/registry/roles/a/copy"] = strings.Replace(p["/registry/roles/a/twice"], "pods", "services", 1)
	c := p.open(t)
	// Either of two roles with one name may be the one that counts.
	for question, want := range map[string]string{
		"get secrets @a": "reader@a unknown Role a/twice", "list services @a": "twice@a unknown Role a/twice", "get secrets @b": "",
	} {
		if got := whoCan(t, c, question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
}

func TestConstrainedImpersonation(t *testing.T) {
	p := policy{}
	p.grant("", "anyone", "authentication.k8s.io", "users", "impersonate:user-info", "")
	p.grant("", "agent", "authentication.k8s.io", "nodes", "impersonate:associated-node", "")
	p.grant("a", "deputy", "authentication.k8s.io", "serviceaccounts", "impersonate:serviceaccount", "")
	p.grant("", "wrong-group", "", "users", "impersonate:user-info", "")
	c := p.open(t)
	for question, want := range map[string]string{
		"impersonate:user-info users": "anyone", "impersonate:associated-node nodes": "agent", "impersonate:serviceaccount serviceaccounts": "deputy@a",
	} {
		if got := whoCan(t, c, question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
	doc, err := access.WhoCan(t.Context(), c, access.Request{Verb: "impersonate", Resource: "users"})
	if testkit.Check(t, err); !strings.Contains(doc.Note, "anyone") || !strings.Contains(doc.Note, "agent") {
		t.Errorf("the note is %q", doc.Note)
	}
}
