package replay

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// outcome is what came of a logged request.
type outcome uint8

const (
	unproven outcome = iota
	stored           // it took a revision
	refused
)

// attempt is a logged request that may have taken a revision, in a part of the log that no state
// is known for.
type attempt struct {
	outcome   outcome
	doubted   bool  // etcd may have refused it, whatever its key held
	low, high int64 // bounds on the store's revision before it
}

// condition is what a write asks of its own key.
type condition uint8

const (
	always    condition = iota
	onMod               // as Kubernetes writes objects
	onVersion           // as it writes compact_rev_key
	onLease             // the deletion of a key whose lease is revoked
	opaque              // anything else
)

// change is what an attempt would do to one key.
type change struct {
	attempt   int32
	outcome   outcome // for this key
	deletes   bool
	condition condition
	expected  int64 // the revision, version or lease
	lease     int64
	value     []byte
}

// trail is a key's changes in the order of the log.
type trail struct {
	key     []byte
	changes []change
	created int64 // the oldest create revision that a record of the key has, or 0
}

// attempts are those of a row of entries.
type attempts struct {
	list   []attempt
	trails map[string]*trail
	blind  []int32 // attempts that may have changed keys that they do not name

	leases map[int64]*loggedLease
	alarms map[alarm]bool
	// alarmed is how many attempts came before the end of an alarm whose start the log does not hold.
	alarmed int
}

type loggedLease struct {
	granted, revoked bool // within the log
	trails           []*trail
}

func newAttempts() *attempts {
	return &attempts{trails: map[string]*trail{}, leases: map[int64]*loggedLease{}, alarms: map[alarm]bool{}}
}

func (a *attempts) gather(ctx context.Context, entries []wal.Entry, uncommitted bool) error {
	var r pb.InternalRaftRequest
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if parseRequest(entry, &r) != nil {
			a.blind = append(a.blind, a.begin(true))
			continue
		}
		// A request names its user only while RBAC is on.
		switch write, doubted := writeOf(&r), uncommitted || r.Header.GetUsername() != ""; {
		case r.Alarm != nil:
			a.noteAlarm(r.Alarm)
		case anyAlarm(a.alarms, pb.AlarmType_CORRUPT):
		case anyAlarm(a.alarms, pb.AlarmType_NOSPACE) && (r.LeaseGrant != nil || anyOp(write, isPut)):
		case r.LeaseGrant != nil:
			lease := a.lease(r.LeaseGrant.ID)
			lease.granted, lease.revoked = true, false
		case r.LeaseRevoke != nil:
			a.noteRevoke(r.LeaseRevoke.ID, doubted)
		case anyOp(write, isWrite):
			a.noteWrite(write, entry.Data, doubted)
		}
	}
	return nil
}

func (a *attempts) begin(doubted bool) int32 {
	a.list = append(a.list, attempt{doubted: doubted})
	return int32(len(a.list) - 1)
}

func (a *attempts) lease(id int64) *loggedLease {
	if a.leases[id] == nil {
		a.leases[id] = &loggedLease{}
	}
	return a.leases[id]
}

func (a *attempts) noteAlarm(r *pb.AlarmRequest) {
	if r.Action == pb.AlarmRequest_DEACTIVATE && len(a.alarms) == 0 {
		a.alarmed = len(a.list)
	}
	setAlarm(a.alarms, r)
}

func (a *attempts) noteRevoke(id int64, doubted bool) {
	lease := a.lease(id)
	if lease.revoked || lease.granted && len(lease.trails) == 0 {
		lease.revoked = true
		return
	}
	at := a.begin(doubted)
	for _, t := range lease.trails {
		if t.changes[len(t.changes)-1].attempt != at {
			t.changes = append(t.changes, change{attempt: at, deletes: true, condition: onLease, expected: id})
		}
	}
	lease.revoked, lease.trails = true, nil
}

func (a *attempts) noteWrite(txn *pb.TxnRequest, entry []byte, doubted bool) {
	kind, expected := conditionOf(txn)
	if kind != opaque {
		if put := txn.Success[0].GetRequestPut(); put.GetLease() != 0 {
			if a.lease(put.Lease).revoked {
				return
			}
			doubted = doubted || !a.lease(put.Lease).granted
		}
	}
	at := a.begin(doubted)
	anyOp(txn, func(op *pb.RequestOp) bool {
		c := change{attempt: at, condition: kind, expected: expected}
		if put := op.GetRequestPut(); len(put.GetKey()) > 0 && !put.IgnoreValue {
			c.value, c.lease = inPlace(entry, put.Value), put.Lease
			if t := a.add(put.Key, c); put.Lease != 0 {
				a.lease(put.Lease).trails = append(a.lease(put.Lease).trails, t)
			}
		} else if deletion := op.GetRequestDeleteRange(); len(deletion.GetKey()) > 0 && len(deletion.RangeEnd) == 0 {
			c.deletes = true
			a.add(deletion.Key, c)
		} else if isWrite(op) {
			a.blind = append(a.blind, at)
		}
		return false
	})
}

func (a *attempts) add(key []byte, c change) *trail {
	t := a.trails[string(key)]
	if t == nil {
		t = &trail{key: key}
		a.trails[string(key)] = t
	}
	t.changes = append(t.changes, c)
	return t
}

// conditionOf recognises a transaction that writes one key, and looks at no other.
func conditionOf(txn *pb.TxnRequest) (_ condition, expected int64) {
	otherwise := &pb.TxnRequest{Success: txn.Failure}
	if len(txn.Success) != 1 || !isWrite(txn.Success[0]) || len(txn.Compare) > 1 || anyOp(otherwise, isWrite) {
		return opaque, 0
	}
	put, deletion := txn.Success[0].GetRequestPut(), txn.Success[0].GetRequestDeleteRange()
	if put.GetIgnoreValue() || put.GetIgnoreLease() || len(deletion.GetRangeEnd()) > 0 {
		return opaque, 0
	}
	if len(txn.Compare) == 0 {
		return always, 0
	}
	switch c := txn.Compare[0]; {
	case c.Result != pb.Compare_EQUAL || len(c.RangeEnd) > 0 || !slices.Equal(c.Key, append(put.GetKey(), deletion.GetKey()...)):
	case c.Target == pb.Compare_MOD:
		return onMod, c.GetModRevision()
	case c.Target == pb.Compare_VERSION:
		return onVersion, c.GetVersion()
	}
	return opaque, 0
}
