package replay

import (
	"context"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/layer"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// maxLeaseSeconds is the longest time to live that etcd grants.
const maxLeaseSeconds = 9_000_000_000

// machine applies requests as etcd does. The log holds a request and not its result, so each reason
// for which etcd refuses one is here. etcd's own applier needs a database that it can write to.
type machine struct {
	*layer.Layer
	compacted int64
	leases    map[int64]map[string]bool // each lease's keys
	alarms    map[alarm]bool
	access    *access
	fit       fit
	origin    source.Origin // of the records that it adds

	request pb.InternalRaftRequest
	entry   []byte
	steps   []*pb.RequestOp
}

type alarm struct {
	member uint64
	kind   pb.AlarmType
}

func newMachine(ctx context.Context, base source.Store) (*machine, error) {
	l, err := layer.New(ctx, base)
	if err != nil {
		return nil, err
	}
	top := l.Base()
	m := &machine{Layer: l, compacted: top.Compacted(), leases: map[int64]map[string]bool{}, alarms: map[alarm]bool{}, fit: newFit(top.Revision())}
	for key := range top.Bucket("alarm") {
		// The file's reader reports one that cannot be read.
		if raised := new(pb.AlarmMember); proto.Unmarshal([]byte(key), raised) == nil {
			m.alarms[alarm{raised.MemberID, raised.Alarm}] = true
		}
	}
	if m.access, err = newAccess(top); err != nil {
		return nil, err
	}
	leases, err := top.Leases(ctx)
	if err != nil {
		return nil, err
	}
	for _, lease := range leases {
		m.leases[lease.ID] = map[string]bool{}
	}
	return m, top.Export(ctx, func(r source.Record, attributes source.Attributes) error {
		if keys := m.leases[attributes.Lease]; keys != nil {
			keys[string(r.Key)] = true
		}
		return nil
	})
}

func (m *machine) raised(kind pb.AlarmType) bool { return anyAlarm(m.alarms, kind) }

func anyAlarm(alarms map[alarm]bool, kind pb.AlarmType) bool {
	for a := range alarms {
		if a.kind == kind {
			return true
		}
	}
	return false
}

func (m *machine) apply(entry wal.Entry) error {
	r := &m.request
	if err := parseRequest(entry, r); err != nil {
		return err
	}
	m.entry = entry.Data
	m.access.identify(r.Header)
	switch write := writeOf(r); {
	case r.Alarm != nil:
		setAlarm(m.alarms, r.Alarm)
	case write == nil && m.access.administer(r):
	case m.raised(pb.AlarmType_CORRUPT):
	case write != nil:
		m.transact(write)
	case r.Compaction != nil:
		if r.Compaction.Revision <= m.Revision() {
			m.compacted = max(m.compacted, r.Compaction.Revision)
		}
	case r.LeaseGrant != nil:
		m.grant(r.LeaseGrant)
	case r.LeaseRevoke != nil:
		m.revoke(r.LeaseRevoke.ID)
	}
	return nil
}

func setAlarm(alarms map[alarm]bool, r *pb.AlarmRequest) {
	switch r.Action {
	case pb.AlarmRequest_ACTIVATE:
		alarms[alarm{r.MemberID, r.Alarm}] = true
	case pb.AlarmRequest_DEACTIVATE:
		delete(alarms, alarm{r.MemberID, r.Alarm})
	}
}

func (m *machine) grant(r *pb.LeaseGrantRequest) {
	if r.ID != 0 && r.TTL <= maxLeaseSeconds && m.leases[r.ID] == nil && !m.raised(pb.AlarmType_NOSPACE) {
		m.leases[r.ID] = map[string]bool{}
		m.Grant(source.Lease{ID: r.ID, TTL: max(r.TTL, 1)})
	}
}

func (m *machine) revoke(id int64) {
	if m.leases[id] == nil || !m.access.mayWriteAll(m.leases[id]) {
		return
	}
	revision := m.Revision() + 1
	for _, key := range slices.Sorted(maps.Keys(m.leases[id])) {
		m.remove([]byte(key), revision)
	}
	delete(m.leases, id)
	m.Revoke(id)
}

func (m *machine) put(r *pb.PutRequest, revision int64) {
	old, was := m.Get(r.Key)
	record := source.Record{Key: old.Key, Value: old.Value, CreateRevision: old.CreateRevision, ModRevision: revision, Origin: m.origin}
	attributes := source.Attributes{Version: was.Version + 1, Lease: was.Lease}
	if old.Deleted {
		record.CreateRevision = revision
	}
	if !r.IgnoreValue {
		record.Value = inPlace(m.entry, r.Value)
	}
	if !r.IgnoreLease {
		delete(m.leases[was.Lease], string(r.Key))
		if attributes.Lease = r.Lease; r.Lease != 0 {
			m.leases[r.Lease][string(r.Key)] = true
		}
	}
	m.Add(record, attributes)
}

func (m *machine) remove(key []byte, revision int64) {
	if old, was := m.Get(key); !old.Deleted {
		delete(m.leases[was.Lease], string(key))
		m.Add(source.Record{Key: key, ModRevision: revision, Deleted: true, Origin: m.origin}, source.Attributes{})
	}
}
