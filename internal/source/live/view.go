package live

import (
	"context"
	"fmt"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdscope/etcdscope/internal/source"
)

type view struct {
	store    *Store
	revision int64
}

func (v *view) Revision() int64 { return v.revision }

func (v *view) Count(ctx context.Context, prefix string) (int64, error) {
	from, end := v.store.bounds(source.Query{Prefix: prefix})
	response, err := v.store.get(ctx, &pb.RangeRequest{
		Key: []byte(from), RangeEnd: []byte(end), Revision: v.revision, CountOnly: true, Serializable: v.store.config.Serializable,
	})
	return response.GetCount(), err
}

func (v *view) Info(ctx context.Context) (source.Info, error) {
	s := v.store
	info := source.Info{Type: source.Etcd, Location: strings.Join(s.config.Endpoints, ","), Revision: v.revision, Integrity: source.Unchecked}
	var err error
	if info.CompactRevision, err = s.compactRevision(ctx, v.revision); err != nil {
		return info, err
	}
	err = s.do(ctx, func(m *member) error {
		status, err := s.status(ctx, m)
		if err == nil {
			describe(&info, m, status, s.config.Serializable)
		}
		return err
	})
	return info, err
}

// status returns nil if the user may not ask, which in etcd 3.6 is everyone but root.
func (s *Store) status(ctx context.Context, m *member) (*pb.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.CommandTimeout)
	defer cancel()
	status, err := m.maintenance().Status(ctx, &pb.StatusRequest{})
	if is(err, rpctypes.ErrPermissionDenied) {
		return nil, nil
	}
	return status, err
}

func describe(info *source.Info, m *member, status *pb.StatusResponse, serializable bool) {
	info.FileBytes, info.QuotaBytes = status.GetDbSize(), max(status.GetDbSizeQuota(), 0)
	if m.kine {
		info.Type = source.Kine
		return
	}
	info.ClusterID, info.MemberID = fmt.Sprintf("%x", m.clusterID), fmt.Sprintf("%x", m.id)
	if serializable {
		info.Caveats = append(info.Caveats, "This is one member's own copy, read without a quorum (--consistency=s): it may be stale.")
	}
	if status == nil {
		info.Caveats = append(info.Caveats, "Alarms and the database's size were not read: etcd refuses its status to this user.")
	}
	if status.GetDbSizeInUse() > 0 {
		info.FreeBytes = max(status.DbSize-status.DbSizeInUse, 0)
	}
	alarms := strings.Join(status.GetErrors(), " ")
	info.NoSpace = strings.Contains(alarms, pb.AlarmType_NOSPACE.String())
	if strings.Contains(alarms, pb.AlarmType_CORRUPT.String()) {
		info.Integrity = source.Damaged
		info.Damage = []string{"etcd has raised the CORRUPT alarm: its members' data differ."}
	}
}
