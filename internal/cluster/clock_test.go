package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

var start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// times are the stamps of one write. deleted is zero for an object that is not being deleted.
type times struct{ created, managed, renewed, deleted time.Time }

func stampedObject(kind, name string, at times) (key, value string) {
	format := func(t time.Time) string { return t.Format(time.RFC3339) }
	metadata := fmt.Sprintf(`"name": %q, "namespace": "kube-system", "creationTimestamp": %q,
		"managedFields": [{"manager": "m", "operation": "Update", "time": %q}]`, name, format(at.created), format(at.managed))
	if !at.deleted.IsZero() {
		metadata += fmt.Sprintf(`, "deletionTimestamp": %q`, format(at.deleted))
	}
	if kind == "Lease" {
		return "/registry/leases/kube-system/" + name, fmt.Sprintf(
			`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {%s}, "spec": {"renewTime": %q}}`, metadata,
			at.renewed.Format(metav1.RFC3339Micro))
	}
	return "/registry/configmaps/kube-system/" + name, fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {%s}}`, metadata)
}

// history writes into a real etcd, and remembers when.
type history struct {
	t       *testing.T
	server  *etcdtest.Server
	now     time.Time
	created map[string]time.Time
	truth   map[int64]time.Time // by revision
}

func (h *history) write(kind, name string, forge func(*times)) {
	if h.created[name].IsZero() {
		h.created[name] = h.now
	}
	at := times{created: h.created[name], managed: h.now, renewed: h.now}
	if forge != nil {
		forge(&at)
	}
	key, value := stampedObject(kind, name, at)
	response, err := h.server.Client.Put(h.t.Context(), key, value)
	testkit.Check(h.t, err)
	h.truth[response.Header.Revision] = h.now
}

// forgeries each make one write of the same object, with one stamp that is off.
var forgeries = map[string]func(h *history, off time.Duration){
	"creationTimestamp": func(h *history, off time.Duration) {
		key, _ := stampedObject("ConfigMap", "forged", times{})
		_, err := h.server.Client.Delete(h.t.Context(), key)
		testkit.Check(h.t, err)
		h.write("ConfigMap", "forged", func(at *times) { at.created = h.now.Add(off) })
	},
	"deletionTimestamp": func(h *history, off time.Duration) {
		h.write("ConfigMap", "forged", nil)
		h.write("ConfigMap", "forged", func(at *times) { at.deleted = h.now.Add(off) })
	},
	"managedFields": func(h *history, off time.Duration) {
		h.write("ConfigMap", "forged", func(at *times) { at.managed = h.now.Add(off) })
	},
	"renewTime": func(h *history, off time.Duration) {
		h.write("Lease", "forged-lease", func(at *times) { at.renewed = h.now.Add(off) })
	},
	"a Lease's managedFields": func(h *history, off time.Duration) {
		h.write("Lease", "forged-lease", func(at *times) { at.managed = h.now.Add(off) })
	},
}

func TestOneForgedObjectDoesNotMoveTheClock(t *testing.T) {
	const steps, year = 30, 365 * 24 * time.Hour
	places := map[string]func(step int) int{ // how many forged writes follow a step
		"in the middle": func(step int) int { return map[int]int{steps / 2: 1}[step] },
		"newest":        func(step int) int { return map[int]int{steps - 1: 1}[step] },
		"many times":    func(step int) int { return min(step/3, 3) },
	}
	for stamp, forge := range forgeries {
		for place, count := range places {
			t.Run(stamp+"/"+place, func(t *testing.T) {
				t.Parallel()
				server, dice := etcdtest.Start(t), rand.New(rand.NewPCG(uint64(len(stamp)), uint64(len(place))))
				h := &history{t: t, server: server, now: start, created: map[string]time.Time{}, truth: map[int64]time.Time{}}
				target := clustertest.Live(t, server, nil)
				for _, off := range []time.Duration{year, -year, time.Hour, -time.Hour} {
					for step := range steps {
						h.now = h.now.Add(time.Duration(1+dice.IntN(8)) * time.Second)
						if step%3 == 0 {
							h.write("Lease", "apiserver", nil)
						} else {
							h.write("ConfigMap", fmt.Sprint("c", dice.IntN(6)), nil)
						}
						for range count(step) {
							forge(h, off)
						}
					}
					h.check(clustertest.Open(t, target), off)
				}
			})
		}
	}
}

func (h *history) check(c *cluster.Cluster, off time.Duration) {
	clock, err := c.Clock(h.t.Context())
	testkit.Check(h.t, err)
	if now, _ := clock.Now(); !now.Equal(h.now) {
		h.t.Errorf("off by %s: the clock shows %s at %s", off, now, h.now)
	}
	chronicle, err := c.Chronicle(h.t.Context(), func(_ *cluster.Resource, value *decode.Value) decode.Stamps { return value.Stamps() })
	testkit.Check(h.t, err)
	var moment cluster.Moment
	testkit.Check(h.t, moment.Set("0s"))
	if end, err := chronicle.Time(moment); err != nil || end.Sub(h.now) != time.Second {
		h.t.Errorf("off by %s: the history ends at %s, and not %s: %v", off, end, h.now, err)
	}
	for revision, at := range h.truth {
		notBefore, notAfter := chronicle.Bounds(revision)
		if !notBefore.Equal(at) || !notAfter.IsZero() && !notAfter.After(at) {
			h.t.Fatalf("off by %s: revision %d was written at %s, and is placed from %s to %s", off, revision, at, notBefore, notAfter)
		}
		if first, last, _ := chronicle.Current(at.Add(time.Second)); h.truth[first].After(at) || last < revision {
			h.t.Fatalf("off by %s: revision %d was current, and the answer is %d to %d", off, revision, first, last)
		}
	}
}

func TestTheClockFollowsATrueGap(t *testing.T) {
	for name, afterwards := range map[string][][2]string{
		"a Lease alone": {{"Lease", "apiserver"}},
		"two objects":   {{"ConfigMap", "a"}, {"ConfigMap", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := &history{t: t, server: etcdtest.Start(t), now: start, created: map[string]time.Time{}, truth: map[int64]time.Time{}}
			for _, name := range []string{"a", "b", "c"} {
				h.write("ConfigMap", name, nil)
			}
			h.write("Lease", "apiserver", nil)
			h.now = h.now.AddDate(1, 0, 0)
			for _, object := range afterwards {
				h.write(object[0], object[1], nil)
			}
			h.check(clustertest.Open(t, clustertest.Live(t, h.server, nil)), 0)
		})
	}
}
