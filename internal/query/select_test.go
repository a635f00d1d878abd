package query_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/secrettest"
)

func TestAFilterCountsWhatItCouldNotJudge(t *testing.T) {
	secret := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	secret.Namespace, secret.Name, secret.Labels = "n", "newer", map[string]string{"app": "db"}
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: secret.ObjectMeta}
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/n":    `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`,
		"/registry/secrets/n/plain": `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"n","name":"plain"},"data":{"a":"YQ=="}}`,
		"/registry/secrets/n/newer": string(secrettest.WithUnknownField(t, secret)),
		"/registry/pods/n/newer":    string(secrettest.WithUnknownField(t, pod)),
		"/other":                    "no object",
	}))
	for _, test := range []struct {
		labels, fields, grep  string
		found, unread, masked int
	}{
		{labels: "app=web", unread: 1},
		{labels: "app=db", found: 1, unread: 1},
		{labels: "!app", found: 1, unread: 1}, // hidden labels are not absent ones
		{grep: "needle", unread: 2, masked: 1},
		{fields: "metadata.name=plain", labels: "app=db"},
		{fields: "metadata.name=newer", found: 2},
	} {
		filter, err := query.ParseFilter(test.labels, test.fields, test.grep)
		testkit.Check(t, err)
		selection, found := query.Of("", c.Named("pods"), c.Named("secrets")), 0
		selection.Filter = filter
		answer, err := query.Visit(t.Context(), c, selection, nil, func(item query.Item, _ struct{}) {
			if item.Verdict == query.Match {
				found++
			}
		})
		testkit.Check(t, err)
		if unread, _ := answer.Coverage.Objects(); found != test.found || unread != test.unread || answer.Masked != test.masked {
			t.Errorf("%+v: found %d, with %d unread and %d masked", test, found, unread, answer.Masked)
		}
	}
}
