package recovery_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/recovery"
	"github.com/etcdscope/etcdscope/internal/analysis/undo"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

// watches counts the reads of history of each question, in a store with n of everything.
func watches(t *testing.T, n int) map[string]int64 {
	const managed = `,"managedFields":[{"manager":"sync","operation":"Update","apiVersion":"v1","time":"2026-01-01T00:00:0%dZ","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:a":{}}}}]`
	s := newStory(t)
	var gone []query.Name
	for i := range n {
		name := fmt.Sprint("o", i)
		s.put("jobs/shop", "batch/v1", "Job", name, "", "")
		s.put("configmaps/shop", "v1", "ConfigMap", name, fmt.Sprintf(managed, 1), `,"data":{"a":"good"}`)
		s.put("namespaces", "v1", "Namespace", name, "", "")
		s.put("configmaps/"+name, "v1", "ConfigMap", "gone-"+name, "", "")
		gone = append(gone, query.Name{Resource: "configmaps", Name: "gone-" + name})
	}
	good := s.target
	good.Revision = s.server.Revision()
	for i := range n {
		name := fmt.Sprint("o", i)
		s.put("configmaps/shop", "v1", "ConfigMap", name, fmt.Sprintf(managed, 2), `,"data":{"a":"bad"}`)
		s.put("configmaps/shop", "v1", "ConfigMap", "new-"+name, fmt.Sprintf(managed, 2), `,"data":{"a":"bad"}`)
		s.put("namespaces", "v1", "Namespace", name, `,"deletionTimestamp":"2026-01-01T00:00:00Z"`, "")
		s.remove("configmaps/" + name + "/gone-" + name)
	}
	// Each returns how many of the n it has dealt with.
	questions := map[string]func() int{
		"recover a namespace": func() int {
			return len(plan(t, s.target, recovery.Request{Namespace: "shop"}).Summary.Restored) / 3
		},
		"recover objects": func() int { return len(plan(t, s.target, recovery.Request{Objects: gone}).Summary.Restored) / 2 },
		"undo": func() int {
			p, err := undo.NewPlan(t.Context(), clustertest.Open(t, good), clustertest.Open(t, s.target), undo.Request{By: "sync"})
			testkit.Check(t, err)
			return min(len(p.Summary.Changed), len(p.Summary.Created))
		},
		"export": func() int {
			found, err := query.Fetch(t.Context(), clustertest.Open(t, s.target), query.Request{Name: query.Name{Resource: "configmaps"}, Export: true})
			testkit.Check(t, err)
			return len(found.Coverage)
		},
	}
	counts := map[string]int64{}
	for name, ask := range questions {
		before := s.server.Watches.Load()
		if done := ask(); done < n {
			t.Errorf("%s dealt with %d objects of %d", name, done, n)
		}
		counts[name] = s.server.Watches.Load() - before
	}
	return counts
}

func TestMoreObjectsOpenNoMoreWatches(t *testing.T) {
	few, many := watches(t, 2), watches(t, 8)
	for name, count := range few {
		if count == 0 || many[name] != count {
			t.Errorf("%s opens %d watches for 2 objects, and %d for 8", name, count, many[name])
		}
	}
}

func TestWhatIsNotHeldIsWrittenTheSame(t *testing.T) {
	s := newStory(t)
	for _, request := range []recovery.Request{{Namespace: "shop", Reveal: true}, {Namespace: "shop", ToNamespace: "twin"}} {
		files := func() string { return fmt.Sprint(slices.Collect(plan(t, s.target, request).Script.Files())) }
		held := files()
		restore := recovery.HoldNothing()
		if madeAgain := files(); madeAgain != held || !strings.Contains(held, "data-db-0") {
			t.Errorf("got\n%s\nwant\n%s", madeAgain, held)
		}
		restore()
	}
}

// failing cannot read single Secrets, as after a compaction.
type failing struct{ source.View }

func (f failing) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	if strings.Contains(q.Key, "/secrets/") {
		return source.ErrCompacted
	}
	return f.View.Scan(ctx, q, visit)
}

func TestAValueThatCannotBeFetchedSpoilsThePlan(t *testing.T) {
	c := clustertest.Open(t, newStory(t).target)
	c.View = failing{c.View}
	_, err := recovery.NewPlan(t.Context(), c, recovery.Request{Objects: []query.Name{{Resource: "sts", Name: "db"}}})
	if !errors.Is(err, source.ErrCompacted) {
		t.Errorf("got %v", err)
	}
}
