package tui

import (
	"bytes"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestTheTimelineLeadsToBeforeAnAccident(t *testing.T) {
	store, err := file.ReadOver(t.Context(), "accident", bytes.NewReader(demo.AccidentMember), bytes.NewReader(demo.AccidentNightly), source.Options{Base: "nightly"})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	u := sit(t, 80, 24, Stores{Now: cluster.Target{Store: store}})
	u.types(":namespaces enter").misses("search")
	golden(t, "testdata/timeline.txt", u.types("7 j j j j j j j j").screen())

	u.types("t").sees("revision 586", "PAST")
	u.types(":cm space search/new-0 enter").sees("search/new-0")
	// From the past, the later changes are still listed.
	u.types("7").sees("late-2")
	u.types("p").sees("revision 692").misses("PAST")
	u.types("7 a /secrets enter").sees("DELETED", "secrets search/new-2")
}

func TestEnterOnTheTimelineOpensThatChange(t *testing.T) {
	store, err := file.ReadOver(t.Context(), "accident", bytes.NewReader(demo.AccidentMember), bytes.NewReader(demo.AccidentNightly),
		source.Options{Base: "nightly"})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	u := sit(t, 80, 24, Stores{Now: cluster.Target{Store: store}})
	u.types("7 /new-0 enter").sees("portal/new-0", "deployer")
	u.types("enter").sees("[history]", "687  edited", "by deployer").misses("PAST")
	u.types("7 /DELETED space search enter").sees("recover plan -n search", "between 2026-12-25 15:06:09 and 15:06:18")
	u.types("enter").sees("cascade").misses("portal")
	u.types("/secrets space new-2 enter enter").sees("recover plan /registry/secrets/search/new-2", "deleted between").misses("CANARY")
	u.types("4").sees("TIME (UTC)")
	u.types(":cm space late-0 enter enter").sees("[stored]")
}

func TestSalvagedRecordsSayWhereTheyWereFound(t *testing.T) {
	store, err := file.ReadOver(t.Context(), "accident", bytes.NewReader(demo.AccidentMember), nil, source.Options{Salvage: true})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	u := sit(t, 80, 24, Stores{Now: cluster.Target{Store: store}})
	u.types(":deleted enter").sees("ORIGIN", "log").misses("needs --base or --salvage")
	u.types("/search/new-0 enter").sees("origin: log")
	u.types("enter").sees("SALVAGED from the write-ahead log")
	u.types("y tab tab").sees("[history]", "origin: log")
	u.types(":cm enter").sees("ORIGIN")
}
