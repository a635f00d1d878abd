package replay_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestSuite(t *testing.T) {
	for name, spoil := range map[string]func(d directory, early string) (base string){
		"a database that lags": func(d directory, early string) string { d.lagging(early); return "" },
		"a base":               func(_ directory, early string) string { return early },
	} {
		t.Run(name, func(t *testing.T) {
			sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
				server := etcdtest.Start(t, keepSegments)
				// The first segment is to be purged, so it is filled with what the suite does not look at.
				_, err := server.Client.Put(t.Context(), "filler", string(make([]byte, 20<<10)))
				testkit.Check(t, err)
				var early string
				kv := beforeEachWrite{server.Client, func() {
					if server.Revision() == 30 {
						early = server.Snapshot(t)
					}
				}}
				revisions := sourcetest.Play(t, kv, writes)
				server.Stop()
				d := copyOf(t, server.Dir).purged()
				base := spoil(d, early)
				sourcetest.Untouched(t, d.path)
				store, _ := d.open(base)
				return store, revisions
			})
		})
	}
}

type beforeEachWrite struct {
	clientv3.KV
	call func()
}

func (b beforeEachWrite) Txn(ctx context.Context) clientv3.Txn {
	b.call()
	return b.KV.Txn(ctx)
}

func TestThreeMembersAgreeWithTheirWatch(t *testing.T) {
	servers := etcdtest.Cluster(t, 3, keepSegments)
	churn := sourcetest.NewChurn(t, servers[0].Client, 14)
	leader := func() int {
		churn.Record() // A linearizable read waits for an election.
		id := servers[0].Etcd.Server.Leader()
		return max(0, slices.IndexFunc(servers, func(s *etcdtest.Server) bool { return s.Etcd.Server.MemberID() == id }))
	}
	churn.Run(200)
	base, baseRevision := servers[1].Snapshot(t), churn.Revision
	var underAlarm string
	for round := range 3 {
		victim := leader()
		churn.Client = servers[(victim+1)%3].Client
		servers[victim].Stop()
		churn.Record()
		churn.Run(80)
		servers[victim] = servers[victim].Restart(t)

		from := leader()
		// A member that is still catching up may not take over in time, which changes nothing here.
		_, _ = servers[from].Client.MoveLeader(t.Context(), uint64(servers[(from+1+round%2)%3].Etcd.Server.MemberID()))
		churn.Run(60)
		churn.NoSpace(true)
		churn.Run(15)
		if round == 1 {
			underAlarm = servers[leader()].Snapshot(t)
		}
		churn.Run(15)
		churn.NoSpace(false)
		churn.Run(40)
	}
	leases, err := churn.Client.Leases(t.Context())
	testkit.Check(t, err)
	for _, server := range servers {
		_, err := server.Client.Get(t.Context(), "any") // waits until the member has applied all
		testkit.Check(t, err)
	}
	for _, server := range servers {
		server.Stop()
	}

	for i, server := range servers {
		t.Run(fmt.Sprint("member ", i), func(t *testing.T) {
			store, info := copyOf(t, server.Dir).open("")
			sound(t, info, churn.Revision)
			churn.Check(t, store, 1, churn.Revision)

			store, info = copyOf(t, server.Dir).purged().open(base)
			sound(t, info, churn.Revision)
			churn.Check(t, store, baseRevision, churn.Revision)

			store, info = copyOf(t, server.Dir).purged().lagging(underAlarm).open("")
			sound(t, info, churn.Revision)
			churn.Check(t, store, info.HistoryFrom(), churn.Revision)

			store, info = copyOf(t, server.Dir).purged().zeroed().open(base)
			says(t, info.Damage, "rebuilt from the write-ahead log", "zeros")
			churn.Check(t, store, baseRevision, churn.Revision)
			checkLeases(t, store, leases.Leases)
		})
	}
}

func checkLeases(t *testing.T, store source.Store, live []clientv3.LeaseStatus) {
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	got, err := view.(source.Exporter).Leases(t.Context())
	testkit.Check(t, err)
	if len(got) != len(live) || len(got) == 0 {
		t.Errorf("%d leases, and etcd has %d", len(got), len(live))
	}
	for _, lease := range live {
		if !slices.Contains(got, source.Lease{ID: int64(lease.ID), TTL: 3600}) {
			t.Errorf("lease %x is missing", lease.ID)
		}
	}
}

func TestAMemberThatWasSentASnapshotHasAGap(t *testing.T) {
	servers := etcdtest.Cluster(t, 3, keepSegments, func(c *embed.Config) { c.SnapshotCount, c.SnapshotCatchUpEntries = 20, 20 })
	churn := sourcetest.NewChurn(t, servers[0].Client, 2)
	churn.Run(60)
	before := churn.Revision
	_, err := servers[2].Client.Get(t.Context(), "any")
	testkit.Check(t, err)
	servers[2].Stop()
	churn.Record()
	churn.Run(200)
	missed := churn.Revision
	_, err = churn.Client.Compact(t.Context(), missed)
	testkit.Check(t, err)
	servers[2] = servers[2].Restart(t)
	churn.Client = servers[2].Client
	churn.Run(20)
	servers[2].Stop()

	store, info := copyOf(t, servers[2].Dir).open("")
	sound(t, info, churn.Revision)
	says(t, info.Caveats, "was sent a raft snapshot", fmt.Sprintf("revisions 1 to %d, ", before))
	churn.Check(t, store, 1, before)
	churn.Check(t, store, info.HistoryFrom(), churn.Revision)
	_, err = store.At(t.Context(), before+1)
	refused(t, err, "was sent a raft snapshot", "another member")
}

func TestWritesThatRBACRefusedAreNotReplayed(t *testing.T) {
	server := etcdtest.Start(t, keepSegments)
	root, ctx := server.Client, t.Context()
	must := func(_ any, err error) { t.Helper(); testkit.Check(t, err) }
	churn := sourcetest.NewChurn(t, root, 3)
	churn.Run(150)
	for _, name := range []string{"root", "writer"} {
		must(root.UserAdd(ctx, name, "password"))
		must(root.RoleAdd(ctx, name))
		must(root.UserGrantRole(ctx, name, name))
	}
	must(root.RoleGrantPermission(ctx, "writer", "\x00", "\x00", clientv3.PermissionType(clientv3.PermRead)))
	must(root.RoleGrantPermission(ctx, "writer", "/churn/a/", "/churn/c/", clientv3.PermissionType(clientv3.PermWrite)))
	must(root.AuthEnable(ctx))
	server.Client, churn.Client = server.Login(t, "root", "password"), server.Login(t, "writer", "password")
	t.Cleanup(func() { _ = root.Close() })
	churn.Run(100)
	base, baseRevision := server.Snapshot(t), churn.Revision
	churn.Run(100)
	must(server.Client.RoleRevokePermission(ctx, "writer", "/churn/a/", "/churn/c/"))
	must(server.Client.RoleGrantPermission(ctx, "writer", "/churn/c/", "/churn/d/", clientv3.PermissionType(clientv3.PermWrite)))
	churn.Run(100)
	server.Stop()

	store, info := copyOf(t, server.Dir).open("")
	sound(t, info, churn.Revision)
	churn.Check(t, store, 1, churn.Revision)
	store, _ = copyOf(t, server.Dir).purged().zeroed().open(base)
	churn.Check(t, store, baseRevision, churn.Revision)
}

func TestARunningMemberIsReadThroughItsLog(t *testing.T) {
	server := etcdtest.Start(t, keepSegments)
	churn := sourcetest.NewChurn(t, server.Client, 4)
	churn.Run(100)
	// The commit index of a write reaches the disk with the next one.
	_, err := server.Client.Grant(t.Context(), 60)
	testkit.Check(t, err)
	store, info := directory{t, server.Dir}.open("")
	sound(t, info, churn.Revision)
	says(t, info.Caveats, "a running etcd")
	churn.Run(100)
	churn.Check(t, store, 1, info.Revision)
	testkit.Check(t, source.Unchanged())
}
