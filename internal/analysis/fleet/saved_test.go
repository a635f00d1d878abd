package fleet_test

import (
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/fleet"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestAPackedAuditIsRead(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(`{"kind":"Audit","schemaVersion":1,"source":{"integrity":"verified","revision":7},"resources":[],"findings":[]}`))
	testkit.Check(t, err)
	testkit.Check(t, packer.Close())
	whole := packed.Bytes()
	result, err := fleet.Run(t.Context(), fleet.Request{Paths: []string{
		testkit.Write(t, "cut.json.gz", whole[:len(whole)-4]), testkit.Write(t, "whole.json.gz", whole),
	}})
	testkit.Check(t, err)
	if cut := result.Clusters[0]; cut.Error != "the saved audit is cut short" {
		t.Errorf("%+v", cut)
	}
	if read := result.Clusters[1]; read.Name != "whole" || read.Source.Revision != 7 {
		t.Errorf("%+v", read)
	}
}
