package migration_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/dump"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

func TestADumpGetsNoWriteThroughAnUntriedWebhook(t *testing.T) {
	keep := func(*unstructured.Unstructured, string) error { return nil }
	drop := func(kite *unstructured.Unstructured, _ string) error { delete(kite.Object, "tail"); return nil }
	old, managed := kite("v1beta1", ""), kite("v1beta1", oldManager)
	trim, giveDefault := []string{`["v1beta1","v1"]`, `["v1"]`}, []string{`"string"`, `"string","default":"long"`}
	for name, c := range map[string]struct {
		saved   string
		convert webhooktest.Converter
		request migration.Request
		crdEdit []string
		// want has the commands that write.
		want, says string
	}{
		"not asked":          {saved: old, says: "kites.v1beta1.example.com -A -o json --show-managed-fields | etcdscope verify kites.example.com --webhook 127.0.0.1:9443 --file=-"},
		"a trim is a claim":  {saved: old, crdEdit: trim},
		"nothing is lost":    {saved: old, convert: keep, want: "reload rewrite", says: "1 object to v1 and back"},
		"a field is lost":    {saved: old, convert: drop, says: "would lose or change .tail"},
		"converted already":  {saved: kite("v1", ""), convert: keep, says: "may be stored as v1beta1"},
		"no object is saved": {convert: keep},
		"accepted":           {saved: old, request: request{AcceptLoss: true}, want: "reload rewrite"},
		"a repair":           {saved: managed, request: retire},
		"after the trim":     {saved: managed, request: retire, crdEdit: trim, says: "apply at v1"},
		"a default":          {saved: managed, convert: keep, crdEdit: giveDefault, says: "erase managedFields"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := webhooktest.Start(t, c.convert)
			if c.convert != nil {
				c.request.Webhook = server.Address
			}
			crd := strings.NewReplacer(c.crdEdit...).Replace(converted(webhooktest.Service, server.CABundle)[kitesCRD])
			store, err := dump.Read(t.Context(), "dump.json", func(visit func(string, io.Reader) error) error {
				return visit("dump.json", strings.NewReader(crd+"\n"+c.saved))
			})
			testkit.Check(t, err)
			defer store.Close()
			doc, err := verify(t, cluster.Target{Store: store}, "kites", c.request)
			testkit.Check(t, err)
			writes := strings.NewReplacer("other", "", "verify", "").Replace(actions(doc.Resources[0].Next))
			if mentions(t, doc, c.says); strings.TrimSpace(writes) != c.want {
				t.Errorf("%q, want %q: %+v", writes, c.want, doc.Resources[0].Next)
			}
		})
	}
}

func TestADumpGetsNoRewriteThatErasesOwners(t *testing.T) {
	const manager = `,"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"example.com/v1","fieldsType":"FieldsV1","fieldsV1":{"f:tail":{}}}]`
	saved := untrimmed
	for i := range 120 {
		saved += strings.ReplaceAll(kite("v1", manager), "red", fmt.Sprint("k", i))
	}
	for tail, harms := range map[string]bool{`"long"`: false, "3": true} {
		store, err := dump.Read(t.Context(), "dump.json", func(visit func(string, io.Reader) error) error {
			return visit("dump.json", strings.NewReader(saved+strings.Replace(kite("v1", manager), `"long"`, tail, 1)))
		})
		testkit.Check(t, err)
		defer store.Close()
		doc, err := verify(t, cluster.Target{Store: store}, "kites", migration.Request{})
		testkit.Check(t, err)
		if steps := doc.Resources[0].Next; strings.Contains(actions(steps), "rewrite") == harms || strings.Contains(fmt.Sprint(steps), "does harm") != harms {
			t.Errorf("with the tail %s: %+v", tail, steps)
		}
	}
}
