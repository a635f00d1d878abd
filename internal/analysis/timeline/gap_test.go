package timeline

import (
	"bytes"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestATimeIsFoundBeforeABreakInTheLog(t *testing.T) {
	member := testkit.Gunzip(t, demo.AccidentMember)
	log := bytes.Index(member, []byte(".wal"))
	// The last entry that names this key deletes it.
	member[log+bytes.LastIndex(member[log:], []byte("/registry/configmaps/search/new-0"))] ^= 1
	store, err := file.ReadOver(t.Context(), "member", bytes.NewReader(member), bytes.NewReader(demo.AccidentNightly), source.Options{Base: "nightly"})
	testkit.Check(t, err)
	defer store.Close()
	at := func(text string) (cluster.Target, error) {
		var moment cluster.Moment
		testkit.Check(t, moment.Set(text))
		return cluster.At(t.Context(), cluster.Target{Store: store}, moment)
	}
	if target, err := at("2026-12-25T15:06:04Z"); err != nil || target.Revision != 575 {
		t.Errorf("got revision %d, %v", target.Revision, err)
	}
	if _, err := at("2026-12-25T15:06:18Z"); err == nil || !strings.Contains(err.Error(), "lies in a gap") {
		t.Errorf("got %v", err)
	}
}
