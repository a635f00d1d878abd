package object_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

func sample(t *testing.T) *cluster.Cluster {
	target := clustertest.File(t, testkit.After(t))
	var err error
	target.Keys, err = crypt.Load(testkit.Path("upgrade/encryption.json"))
	testkit.Check(t, err)
	return clustertest.Open(t, target)
}

func TestServedViewIsWhatTheAPIServerAnswered(t *testing.T) {
	c, compared := sample(t), 0
	for key, answers := range testkit.ReadTruth(t, "upgrade/after.truth.json.gz").Served {
		entry, err := query.Find(t.Context(), c, query.Name{Key: key})
		testkit.Check(t, err)
		o := object.Open(c.Decoder(), entry, true)
		for version, answer := range answers {
			if o.Refusal(false, version) != nil {
				continue // it takes a webhook
			}
			read, err := o.Read(version)
			var want map[string]any
			testkit.Check(t, kjson.Unmarshal(answer, &want))
			if refused := want["error"] != nil; refused || err != nil {
				if refused != (err != nil) {
					t.Errorf("%s as %s: %v, while the API server said %s", key, version, err, answer)
				}
				continue
			}
			for _, side := range []map[string]any{want, read.Served} {
				unstructured.RemoveNestedField(side, "metadata", "managedFields")
			}
			if diff := cmp.Diff(want, read.Served); diff != "" {
				t.Errorf("%s as %s: %s", key, version, diff)
			}
			compared++
		}
	}
	if compared < 80 {
		t.Errorf("only %d views were compared", compared)
	}
}

func TestNoViewShowsASecretUnlessRevealed(t *testing.T) {
	c, canary := sample(t), regexp.MustCompile("CANARY|Q0FOQVJZ")
	leaks := map[bool]int{}
	for _, reveal := range []bool{false, true} {
		testkit.Check(t, c.Scan(t.Context(), source.Query{}, func(entry cluster.Entry) error {
			o := object.Open(c.Decoder(), entry, reveal)
			read, readErr := o.Read("")
			manifest, warnings, exportErr := o.Export()
			raw, _ := o.Bytes()
			var merged map[string]any
			if readErr == nil {
				merged = read.Merged()
			}
			views, err := json.Marshal([]any{o.Readable(o.Stored()), o.Typed(), string(raw), read.Served, read.Defaulted, read.Pruned, read.Caveat, merged, manifest, warnings, fmt.Sprint(readErr, exportErr)})
			if canary.Match(views) {
				leaks[reveal]++
			}
			return err
		}))
	}
	if leaks[false] != 0 || leaks[true] < 10 {
		t.Errorf("%d objects show a value when hidden, %d when revealed", leaks[false], leaks[true])
	}
}
