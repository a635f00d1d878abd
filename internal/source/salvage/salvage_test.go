package salvage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/salvage"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// withRemnants is a real file, with the test's choice of what survived in it.
type withRemnants struct {
	source.Store
	remnants []source.Record
}

func (s withRemnants) Remnants(context.Context) ([]source.Record, error) {
	return slices.Clone(s.remnants), nil
}

func snapshot(t *testing.T, server *etcdtest.Server) source.Store {
	store, err := file.Open(t.Context(), server.Snapshot(t))
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	return store
}

func at(t *testing.T, store source.Store, revision int64) source.View {
	view, err := store.At(t.Context(), revision)
	testkit.Check(t, err)
	return view
}

// survivors picks some records, in any order and some several times, as free pages and a log give them.
func survivors(dice *rand.Rand, all []source.Record) (remnants []source.Record) {
	share := dice.Float64()
	for _, r := range all {
		for _, origin := range []source.Origin{
			{Place: source.UnlinkedPage}, {Place: source.UnlinkedPage},
			{Place: source.Log}, {Place: source.Log, Doubts: source.RevisionGuessed},
		} {
			if dice.Float64() < share/2 {
				r.Origin = origin
				remnants = append(remnants, r)
			}
		}
	}
	dice.Shuffle(len(remnants), func(i, j int) { remnants[i], remnants[j] = remnants[j], remnants[i] })
	return remnants
}

func only(records []source.Record, keep func(source.Record) bool) []source.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r source.Record) bool { return !keep(r) })
}

func ofKey(records []source.Record, key string) []source.Record {
	return only(records, func(r source.Record) bool { return string(r.Key) == key })
}

func describe(records []source.Record) (text string) {
	for _, r := range records {
		text += fmt.Sprintf("  %s at %d, created %d, deleted %t, %+v\n", r.Key, r.ModRevision, r.CreateRevision, r.Deleted, r.Origin)
	}
	return text
}

func indexOf(records []source.Record, r source.Record) int {
	return slices.IndexFunc(records, func(other source.Record) bool {
		return other.ModRevision == r.ModRevision && other.Deleted == r.Deleted && string(other.Value) == string(r.Value)
	})
}

// falsehood holds one key's history to what etcd did with the key. It returns the first claim that is not true, or "".
func falsehood(told, truth []source.Record) string {
	for i, r := range told {
		if r.Origin.Place != source.Inferred && indexOf(truth, r) < 0 {
			return "a record was never written"
		}
		if i == 0 {
			continue
		}
		before := told[i-1]
		between := only(truth, func(w source.Record) bool {
			return before.ModRevision < w.ModRevision && w.ModRevision <= r.ModRevision
		})
		deleted := slices.ContainsFunc(between, func(w source.Record) bool { return w.Deleted })
		switch {
		case before.ModRevision >= r.ModRevision:
			return "a record is repeated or out of order"
		case before.Deleted:
		case deleted != r.Deleted:
			return "a deletion is made up, or two lives are joined"
		case r.Deleted && !between[0].Deleted && before.Origin == source.Origin{Place: source.UnlinkedPage}:
			return "a value from a free page passes for the last one"
		}
	}
	if len(told) > 0 && told[len(told)-1].Deleted != truth[len(truth)-1].Deleted {
		return "it ends in another state than the key is in"
	}
	return ""
}

func checkView(t *testing.T, dice *rand.Rand, salvaged, exact source.View, truth, remnants []source.Record) {
	told, own := sourcetest.Collect(t, salvaged.History, source.Query{}), sourcetest.Collect(t, exact.History, source.Query{})
	if len(truth) == 0 {
		t.Fatal("etcd wrote nothing")
	}
	for _, r := range truth {
		key := string(r.Key)
		history := ofKey(told, key)
		wrong := falsehood(history, ofKey(truth, key))
		if indexOf(history, r) < 0 && (indexOf(ofKey(own, key), r) >= 0 || !r.Deleted && indexOf(ofKey(remnants, key), r) >= 0) {
			wrong = "a record that survives is left out"
		}
		if wrong != "" {
			t.Fatalf("at revision %d, %s:\n%setcd wrote:\n%s", exact.Revision(), wrong, describe(history), describe(ofKey(truth, key)))
		}
	}
	q := sourcetest.RandomQuery(dice)
	selected := only(told, func(r source.Record) bool {
		return strings.HasPrefix(string(r.Key), q.Prefix) && (q.Key == "" || q.Key == string(r.Key))
	})
	for call, pair := range map[string][2][]source.Record{
		"History":    {sourcetest.Collect(t, salvaged.History, q), selected},
		"InDatabase": {sourcetest.Collect(t, salvaged.History, source.Query{InDatabase: true}), own},
		"Scan":       {sourcetest.Collect(t, salvaged.Scan, q), sourcetest.Collect(t, exact.Scan, q)},
	} {
		if got, want := describe(pair[0]), describe(pair[1]); got != want {
			t.Fatalf("%s of %+v gives\n%swant\n%s", call, q, got, want)
		}
	}
	if info, err := salvaged.Info(t.Context()); err != nil || !info.Salvaged {
		t.Fatalf("Info gives %+v, %v", info, err)
	}
}

func TestWhateverSurvivesGivesATrueHistory(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			server, dice := etcdtest.Start(t), rand.New(rand.NewPCG(seed, 0))
			sourcetest.Scribble(t, server.Client, dice, 90)
			compacted := server.Revision()
			sourcetest.Scribble(t, server.Client, dice, 15)
			whole := snapshot(t, server)
			_, err := server.Client.Compact(t.Context(), compacted, clientv3.WithCompactPhysical())
			testkit.Check(t, err)
			exact := snapshot(t, server)
			for range 40 {
				remnants := survivors(dice, sourcetest.Collect(t, at(t, whole, 0).History, source.Query{}))
				salvaged, err := salvage.Open(t.Context(), withRemnants{exact, remnants})
				testkit.Check(t, err)
				revision := compacted + dice.Int64N(server.Revision()-compacted+1)
				truth := sourcetest.Collect(t, at(t, whole, revision).History, source.Query{})
				checkView(t, dice, at(t, salvaged, revision), at(t, exact, revision), truth, remnants)
			}
		})
	}
}
