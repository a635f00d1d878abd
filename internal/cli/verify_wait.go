package cli

import (
	"context"
	"time"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

// awaitMigration polls until the migrations have settled or the time is up. The verification follows either way.
func awaitMigration(ctx context.Context, a *app, o verifyOptions, target cluster.Target) error {
	switch _, isLive := target.Store.(*live.Store); {
	case o.wait < 0:
		return fault.Errorf("for example: --wait 10m", "--wait is negative")
	case !isLive || target.Revision != 0:
		return fault.Errorf("use --endpoints, without --revision", "--wait needs a live etcd: a file or a past revision never changes")
	}
	update, stop := a.progress("objects migrated")
	unsettled, err := poll(ctx, o, target, update)
	stop()
	if len(unsettled) > 0 {
		a.warn("after %s, still waiting for %s", o.wait, report.Some(unsettled, 3))
	}
	return err
}

func poll(ctx context.Context, o verifyOptions, target cluster.Target, update func(done, total int64)) (unsettled []string, err error) {
	for deadline := time.Now().Add(o.wait); ; {
		started := time.Now()
		progress, err := cluster.Read(ctx, target, func(c *cluster.Cluster) (_ migration.Progress, err error) {
			if o.Resources, err = query.Resources(ctx, c, o.names...); err != nil {
				return migration.Progress{}, err
			}
			return migration.Poll(ctx, c, o.Request)
		})
		if err != nil || len(progress.Unsettled) == 0 || time.Now().After(deadline) {
			return progress.Unsettled, err
		}
		if update != nil {
			update(int64(progress.Migrated), int64(progress.Objects))
		}
		// The migration is loading etcd already, so polling takes a fifth of the time at most.
		select {
		case <-time.After(min(max(time.Second, 4*time.Since(started)), time.Until(deadline))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
