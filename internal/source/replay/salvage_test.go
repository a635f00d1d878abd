package replay_test

import (
	"bytes"
	"fmt"
	"maps"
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

// liveValues returns the values in a store's newest state, and those of them that are in doubt.
func liveValues(t *testing.T, store source.Store) (values map[string]string, doubted map[string]bool) {
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	values, doubted = map[string]string{}, map[string]bool{}
	testkit.Check(t, view.Scan(t.Context(), source.Query{}, source.Each(func(r source.Record) error {
		values[string(r.Key)], doubted[string(r.Key)] = string(r.Value), r.Origin.Doubts != 0
		return nil
	})))
	return values, doubted
}

// update writes as an API server does. An empty value deletes the key.
func update(t *testing.T, client *clientv3.Client, key, value string) {
	got, err := client.Get(t.Context(), key)
	testkit.Check(t, err)
	op, expected := clientv3.OpPut(key, value), int64(0)
	if value == "" {
		op = clientv3.OpDelete(key)
	}
	if len(got.Kvs) > 0 {
		expected = got.Kvs[0].ModRevision
	}
	_, err = client.Txn(t.Context()).If(clientv3.Compare(clientv3.ModRevision(key), "=", expected)).Then(op).Commit()
	testkit.Check(t, err)
}

func TestTheLogFillsTheHolesOfADatabase(t *testing.T) {
	server := etcdtest.Start(t, keepSegments)
	for i := range 60 {
		update(t, server.Client, fmt.Sprint("/old/", i%3), fmt.Sprintf("%0400d", i))
	}
	update(t, server.Client, "/old/0", fmt.Sprintf("%9000s", "IN A LOST PAGE"))
	for i := range 60 {
		update(t, server.Client, "/busy", fmt.Sprintf("%0400d", i))
	}
	testkit.Check(t, server.Etcd.Server.Backend().Defrag())
	server.Stop()

	d := copyOf(t, server.Dir).purged()
	sound, _ := copyOf(t, d.path).open("")
	want, _ := liveValues(t, sound)
	store, err := d.edit(d.database(), func(data []byte) []byte {
		end := bytes.Index(data, []byte("IN A LOST PAGE"))
		clear(data[end-16<<10 : end])
		return data
	}).try(source.Options{Salvage: true})
	testkit.Check(t, err)
	if got, _ := liveValues(t, store); !maps.Equal(got, want) {
		t.Errorf("the keys are not as etcd had them: /old/0 has %d bytes", len(got["/old/0"]))
	}
}

func TestSalvageDoubtsWhatARangeMayHaveDeleted(t *testing.T) {
	server := etcdtest.Start(t, keepSegments)
	for i := range 100 {
		update(t, server.Client, "/shop/cart", fmt.Sprintf("%0400d", i))
	}
	_, err := server.Client.Delete(t.Context(), "/shop/", clientv3.WithPrefix())
	testkit.Check(t, err)
	server.Stop()
	store, err := copyOf(t, server.Dir).purged().zeroed().try(source.Options{Salvage: true})
	testkit.Check(t, err)
	if values, doubted := liveValues(t, store); values["/shop/cart"] != "" && !doubted["/shop/cart"] {
		t.Error("a deleted key is shown as surely live")
	}
}

func TestABaseThatIsTooOldIsToldWhichWouldDo(t *testing.T) {
	server := etcdtest.Start(t, keepSegments)
	base := server.Snapshot(t)
	for i := range 100 {
		update(t, server.Client, "/shop/cart", fmt.Sprintf("%0400d", i))
	}
	server.Stop()
	_, err := copyOf(t, server.Dir).purged().try(source.Options{Base: base})
	refused(t, err, "does not reach the base", ", which is revision ")
}

func TestSalvageGoesOnFromABaseThatIsTooOld(t *testing.T) {
	server, other := etcdtest.Start(t, keepSegments), etcdtest.Start(t)
	for _, key := range []string{"/kept", "/gone", "/a", "/b", "/c"} {
		update(t, server.Client, key, fmt.Sprintf("%9000s", "IN THE BASE "+key))
		update(t, other.Client, "/other"+key, "1")
	}
	base := server.Snapshot(t)
	for i := range 150 {
		update(t, server.Client, "/busy", fmt.Sprintf("%0400d", i))
	}
	for _, key := range []string{"/a", "/b", "/c"} {
		update(t, server.Client, key, "new")
	}
	update(t, server.Client, "/gone", "")
	update(t, server.Client, "/busy", "last")
	_, err := server.Client.Compact(t.Context(), server.Revision(), clientv3.WithCompactPhysical())
	testkit.Check(t, err)
	testkit.Check(t, server.Etcd.Server.Backend().Defrag())
	server.Stop()
	late := func() directory { return copyOf(t, server.Dir).purged().purged().purged() }
	open := func(d directory) source.Store {
		store, err := d.try(source.Options{Base: base, Salvage: true})
		testkit.Check(t, err)
		return store
	}

	sound := open(late())
	want, _ := liveValues(t, sound)
	if got := historyOf(t, sound, source.Query{Key: "/gone"}); len(got) != 2 || got[0] != "/gone 3" {
		t.Errorf("the history lacks the base's value: %q", got)
	}
	if got, doubted := liveValues(t, open(late().zeroed())); !maps.Equal(got, want) || !doubted["/kept"] {
		t.Errorf("without a database, got %d keys of %d, and the doubts %v", len(got), len(want), doubted)
	}
	holed := late()
	holed.edit(holed.database(), func(data []byte) []byte {
		clear(data[bytes.Index(data, []byte("/kept"))&^4095:][:12<<10])
		return data
	})
	if got, doubted := liveValues(t, open(holed)); got["/kept"] != want["/kept"] || !doubted["/kept"] || got["/gone"] != "" {
		t.Errorf("with a lost page, got the doubts %v", doubted)
	}
	placeless := late()
	placeless.edit(placeless.database(), func(data []byte) []byte {
		return bytes.ReplaceAll(data, []byte("consistent_index"), []byte("consistent_indeX"))
	})
	if got, doubted := liveValues(t, open(placeless)); !maps.Equal(got, want) || doubted["/kept"] {
		t.Errorf("the base took the place of a newer database: %v", doubted)
	}
	_, err = late().zeroed().try(source.Options{Base: other.Snapshot(t), Salvage: true})
	refused(t, err, "another cluster")
}
