package migration

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// record gives each CRD its go-live record, if the request asks for that.
func (r Request) record(ctx context.Context, c *cluster.Cluster, subjects []*subject) error {
	if !r.GoLive || len(subjects) == 0 {
		return nil
	}
	// A plan deletes its migration once that is over. A source without history just has none to show.
	deleted, _ := c.DeletedMigrations(ctx)
	for _, s := range subjects {
		if s.CRD == nil {
			continue
		}
		if err := s.goLive(ctx, slices.Concat(deleted, s.audit.Migrations.All)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// goLive gathers what evidence records beside the checks.
func (s *subject) goLive(ctx context.Context, migrations []cluster.Migration) (err error) {
	record := &report.GoLive{Storage: s.target, StoredVersions: s.StoredVersions, Webhook: s.CRD.Webhook}
	for _, v := range s.CRD.Versions {
		if v.Served {
			record.Served = append(record.Served, v.Name)
		}
	}
	for _, m := range migrations {
		if m.Target() == s.Name {
			run := report.MigrationRun{Name: m.Name, State: string(m.State), Created: timeAt(m.Created), Ended: timeAt(m.Ended), Deleted: m.Deleted}
			record.Migrations = append(record.Migrations, run)
		}
	}
	for _, version := range s.oldVersions() {
		var trial *rehearsal
		elsewhere := func(o *audit.Profile) bool { return o.Version() != version }
		switch {
		case !s.Defines(version):
		case s.Select(elsewhere).Count == 0 && s.CRD.Check() == nil:
			trial = &rehearsal{version: version}
		default:
			if trial, err = s.rehearse(ctx, version); err != nil {
				return err
			}
		}
		s.back = cmp.Or(s.back, trial)
		record.Rollback = append(record.Rollback, s.rollback(version, trial))
	}
	s.record = record
	return nil
}

func timeAt(seconds int64) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// oldVersions returns the version that storage came from, or every other one where nothing tells which.
func (s *subject) oldVersions() (versions []string) {
	if s.retire != "" && !s.retiresTarget() {
		return []string{s.retire}
	}
	if was := s.request.crdBefore(s.Name); was != nil && was.StorageVersion != s.target {
		return []string{was.StorageVersion}
	}
	for _, v := range s.CRD.Versions {
		if !v.Storage {
			versions = append(versions, v.Name)
		}
	}
	return versions
}

// rollback says whether storage could go back to a version. trial is nil if the CRD lacks it.
func (s *subject) rollback(version string, trial *rehearsal) report.Rollback {
	if trial == nil {
		return report.Rollback{Version: version, Result: report.Fail, Message: fmt.Sprintf("the CRD no longer defines %s", version)}
	}
	var check report.Check
	switch removed := s.Select(s.atRemovedVersion); {
	case trial.Harmed.Count > 0:
		check = trial.failure()
	case len(trial.Untried) > 0:
		check = unknown(trial.Untried, "%s", trial.Untried)
	case removed.Count > 0:
		check = s.unknownFor(report.Untried, removed, "cannot be rehearsed: the CRD no longer defines "+some(removed.Versions()))
	case trial.Objects == 0:
		check = s.pass(s.unread, "no object would have to go back")
	default:
		check = s.pass(s.unread, "%s would go back with no loss", report.Count(trial.Objects, "object"))
	}
	return report.Rollback{Version: version, Result: check.Result, Message: check.Message, Fields: trial.Lost.Fields}
}

// conversionBack judges the webhook where no stale object could. What the old version cannot hold is no fault of the webhook's.
func (s *subject) conversionBack(back *rehearsal) report.Check {
	switch {
	case back.Refused.Count > 0:
		check := verdict(report.Fail, "%d of %d are refused on the way to %s and back: %s", back.Refused.Count, back.Objects, back.version, back.Refused.Example)
		check.Count, check.Keys = back.Refused.Count, back.Refused.Keys
		return check
	case len(back.Untried) > 0:
		return unknown(back.Untried, "%s", back.Untried)
	case back.Harmed.Count > 0:
		return s.pass(s.unread, "the webhook converted %s to %s and back; %d would not survive a rollback",
			report.Count(back.Objects, "object"), back.version, back.Harmed.Count)
	}
	return s.pass(s.unread, "%s", back)
}
