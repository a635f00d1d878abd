package object_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// A read moves stringData into data, which makes the value a default.
func TestADefaultOfASecretIsMasked(t *testing.T) {
	entry := cluster.Entry{
		Record: source.Record{
			Key:   []byte("/registry/secrets/shop/db"),
			Value: []byte(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "CANARY"}}`),
		},
		Resource: &cluster.Resource{Name: "secrets", Kind: "Secret", Type: report.Builtin},
	}
	for _, reveal := range []bool{false, true} {
		read, err := object.Open(decode.NewDecoder(nil), entry, reveal).Read("")
		testkit.Check(t, err)
		shown := fmt.Sprint(read.Served, read.Merged())
		for _, d := range read.Defaulted {
			shown += string(d.Value)
		}
		if strings.Contains(shown, "Q0FOQVJZ") != reveal || !strings.Contains(shown, "Opaque") {
			t.Errorf("with reveal %v: %s", reveal, shown)
		}
	}
}
