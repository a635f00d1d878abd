package replay_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// fromLog returns the records that salvage takes from the log.
func (d directory) fromLog() (records []source.Record) {
	store, err := d.try(source.Options{Salvage: true})
	testkit.Check(d.t, err)
	if salvager, ok := store.(source.Salvager); ok {
		records, err = salvager.Remnants(d.t.Context())
		testkit.Check(d.t, err)
	}
	view, err := store.At(d.t.Context(), 0)
	testkit.Check(d.t, err)
	testkit.Check(d.t, view.History(d.t.Context(), source.Query{}, source.Each(func(r source.Record) error {
		records = append(records, r)
		return nil
	})))
	return slices.DeleteFunc(records, func(r source.Record) bool { return r.Origin.Place != source.Log })
}

// checkSalvaged fails for a record that claims more than is true, and returns how many are free of doubt.
func checkSalvaged(t *testing.T, got, truth []source.Record) (sure int) {
	t.Helper()
	for _, r := range got {
		if r.Origin.Doubts&source.MaybeNeverStored != 0 {
			continue
		}
		exact := r.Origin.Doubts&source.RevisionGuessed == 0
		if !slices.ContainsFunc(truth, func(written source.Record) bool {
			return bytes.Equal(written.Key, r.Key) && bytes.Equal(written.Value, r.Value) && written.Deleted == r.Deleted && (!exact || written.ModRevision == r.ModRevision)
		}) {
			t.Errorf("etcd has no such record: %s at %d, deleted %v, %+v", r.Key, r.ModRevision, r.Deleted, r.Origin)
		}
		if exact {
			sure++
		}
	}
	return sure
}

func compactedAway(t *testing.T, server *etcdtest.Server, churn *sourcetest.Churn) {
	_, err := server.Client.Compact(t.Context(), churn.Revision, clientv3.WithCompactPhysical())
	testkit.Check(t, err)
	testkit.Check(t, server.Etcd.Server.Backend().Defrag()) // so that no free page helps
	server.Stop()
}

func TestSalvageWorksOutWhatKubernetesStored(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			server := etcdtest.Start(t, keepSegments)
			churn := sourcetest.NewChurn(t, server.Client, seed)
			churn.RunLikeKubernetes(150)
			churn.NoSpace(true)
			churn.RunLikeKubernetes(100)
			churn.NoSpace(false)
			churn.RunLikeKubernetes(100)
			late := churn.Revision
			churn.RunLikeKubernetes(400)
			compactedAway(t, server, churn)

			truth, d := churn.Records(), copyOf(t, server.Dir)
			wanted := slices.DeleteFunc(slices.Clone(truth), func(r source.Record) bool { return r.ModRevision <= late })
			for range 5 {
				d.purged()
				for name, got := range map[string][]source.Record{"with": d.fromLog(), "without": copyOf(t, d.path).zeroed().fromLog()} {
					if sure := checkSalvaged(t, got, truth); sure < len(wanted)*3/4 {
						t.Errorf("%s the database, only %d records are sure, and etcd wrote %d", name, sure, len(wanted))
					}
					for _, r := range wanted {
						if !r.Deleted && name == "without" && !slices.ContainsFunc(got, func(ours source.Record) bool { return bytes.Equal(ours.Value, r.Value) }) {
							t.Errorf("the value of %s at %d is missing", r.Key, r.ModRevision)
						}
					}
				}
			}
		})
	}
}

func TestSalvageClaimsNothingFalseOfOtherClients(t *testing.T) {
	server := etcdtest.Start(t, keepSegments)
	churn := sourcetest.NewChurn(t, server.Client, 5)
	churn.Run(600)
	compactedAway(t, server, churn)
	got := copyOf(t, server.Dir).purged().fromLog()
	checkSalvaged(t, got, churn.Records())
	if len(got) < 100 {
		t.Errorf("only %d records", len(got))
	}
}
