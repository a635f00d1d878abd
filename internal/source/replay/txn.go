package replay

import (
	"bytes"
	"cmp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// transact decides every branch first, checks the steps on that path, and then takes all or none.
func (m *machine) transact(txn *pb.TxnRequest) {
	if m.raised(pb.AlarmType_NOSPACE) && anyOp(txn, isPut) || !m.access.allows(txn, m.leases) {
		return
	}
	m.steps = m.path(m.steps[:0], txn)
	if slices.ContainsFunc(m.steps, m.refuses) {
		return
	}
	revision := m.Revision() + 1
	for _, step := range m.steps {
		if put := step.GetRequestPut(); put != nil {
			m.put(put, revision)
		} else if deletion := step.GetRequestDeleteRange(); deletion != nil {
			for _, key := range m.keysOf(deletion.Key, deletion.RangeEnd) {
				m.remove(key, revision)
			}
		}
	}
}

func (m *machine) path(steps []*pb.RequestOp, txn *pb.TxnRequest) []*pb.RequestOp {
	branch := txn.Success
	if slices.ContainsFunc(txn.Compare, m.fails) {
		branch = txn.Failure
	}
	for _, op := range branch {
		if nested := op.GetRequestTxn(); nested != nil {
			steps = m.path(steps, nested)
		} else {
			steps = append(steps, op)
		}
	}
	return steps
}

func (m *machine) refuses(step *pb.RequestOp) bool {
	if read := step.GetRequestRange(); read != nil {
		// Before its first compaction, etcd's compact revision is -1.
		return read.Revision != 0 && (read.Revision > m.Revision() || read.Revision < cmp.Or(m.compacted, -1))
	}
	put := step.GetRequestPut()
	if put == nil {
		return false
	}
	if put.IgnoreValue || put.IgnoreLease {
		if old, _ := m.Get(put.Key); old.Deleted {
			return true
		}
	}
	return len(put.Key) == 0 || put.Lease != 0 && m.leases[put.Lease] == nil
}

// keysOf returns one key, whether it exists or not, or the live keys of a range.
func (m *machine) keysOf(key, end []byte) [][]byte {
	switch string(end) {
	case "":
		return [][]byte{key}
	case "\x00":
		return m.Keys(key, nil)
	}
	return m.Keys(key, end)
}

func (m *machine) fails(c *pb.Compare) bool {
	keys := m.keysOf(c.Key, c.RangeEnd)
	if len(keys) == 0 {
		keys = [][]byte{nil} // An empty range compares as a key that does not exist.
	}
	return slices.ContainsFunc(keys, func(key []byte) bool { return !m.holds(c, key) })
}

func (m *machine) holds(c *pb.Compare, key []byte) bool {
	r, attributes := m.Get(key)
	order := 0
	switch c.Target {
	case pb.Compare_VALUE:
		if r.Deleted {
			return false
		}
		order = bytes.Compare(r.Value, c.GetValue())
	case pb.Compare_CREATE:
		order = cmp.Compare(r.CreateRevision, c.GetCreateRevision())
	case pb.Compare_MOD:
		order = cmp.Compare(r.ModRevision, c.GetModRevision())
		m.noteExpectation(c, r.ModRevision)
	case pb.Compare_VERSION:
		order = cmp.Compare(attributes.Version, c.GetVersion())
	case pb.Compare_LEASE:
		order = cmp.Compare(attributes.Lease, c.GetLease())
	}
	switch c.Result {
	case pb.Compare_EQUAL:
		return order == 0
	case pb.Compare_NOT_EQUAL:
		return order != 0
	case pb.Compare_GREATER:
		return order > 0
	case pb.Compare_LESS:
		return order < 0
	}
	return true
}
