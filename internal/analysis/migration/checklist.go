package migration

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// outcome is the verdict of the gate on one resource.
type outcome struct {
	// checks holds every verdict, of skipped checks too: skipping one makes no step safe.
	checks   map[report.CheckID]report.Check
	result   report.Result
	coverage report.Coverage
}

// judge is the gate of verify. Whatever else tells whether a migration is complete or a version may go takes it from here.
// changes and rehearsal may be nil.
func (s *subject) judge(changes *compare.Result, rehearsal *rehearsal) outcome {
	objects := s.objects(s.retire)
	o := outcome{checks: map[report.CheckID]report.Check{
		report.CheckMigrator:        s.migration(objects.Result, s.WebhookFaults),
		report.CheckStoredVersions:  s.storedVersions(s.retire),
		report.CheckObjects:         objects,
		report.CheckFieldManagers:   s.fieldManagers(s.retire),
		report.CheckOwnerReferences: s.ownerReferences(s.retire),
		report.CheckFields:          s.fields(changes),
		report.CheckAdmission:       s.admission(s.retire),
		report.CheckConversion:      s.conversion(rehearsal),
		report.CheckDeletedObjects:  s.deletedObjects(changes),
		report.CheckLostOwners:      s.lostOwners(changes),
		report.CheckHelmRelease:     s.helmRelease(s.retire),
	}}
	// A rule can fail a check for a reason that the check itself does not look for.
	if s.retire == "" && s.Type == report.Custom {
		for _, rule := range s.audit.Broken(s.Census) {
			if o.checks[rule.Gates.Check].Result != report.Fail {
				o.checks[rule.Gates.Check] = verdict(report.Fail, "audit raises the rule %s", rule.ID)
			}
		}
	}
	// No skipped check gets around these.
	failed, gaps := s.retiresTarget(), slices.Clone(s.unseen)
	if s.cluster.NoBytes {
		gaps = append(gaps, report.NoBytes())
	}
	if s.CRD == nil {
		gaps = append(gaps, s.withoutCRD().Coverage...)
	}
	for _, id := range s.request.checks() {
		switch check := o.checks[id]; {
		case s.request.skips(id):
		case check.Allowed || s.accepts(id, check):
			unread := check.Coverage.Where(isUnread)
			check.Allowed = check.Result == report.Fail || len(unread) < len(check.Coverage)
			o.checks[id], gaps = check, append(gaps, unread...)
			if check.Allowed {
				gaps = append(gaps, s.unread...)
			}
		default:
			failed, gaps = failed || check.Result == report.Fail, append(gaps, check.Coverage...)
		}
	}
	o.coverage.Add(gaps...)
	o.result = o.coverage.Verdict(failed)
	return o
}

// isUnread tells the gaps that are no finding, and so cannot be accepted.
func isUnread(gap report.Gap) bool { return gap.Cause != report.Ambiguous && gap.Cause != report.Gone }

func (s *subject) accepts(id report.CheckID, check report.Check) bool {
	return s.request.allows(id, s.Name) || id == report.CheckFields && check.Result != report.Fail && s.request.allows(unaccounted, s.Name)
}

// shown returns the checks that were asked for. It is an error if --skip leaves none.
func (s *subject) shown(checks map[report.CheckID]report.Check) (shown []report.Check, err error) {
	applies := false
	for _, id := range s.request.checks() {
		check := checks[id]
		if s.request.skips(id) {
			check = verdict(report.Skipped, "skipped with --skip")
		}
		applies = applies || check.Result != report.Skipped
		if check.ID = id; check.Empty {
			check.Result = report.Skipped
		}
		shown = append(shown, check)
	}
	if !applies {
		return nil, fault.Errorf("leave out a --skip", "no check is left that applies to %s", s.Name)
	}
	return shown, nil
}

func (s *subject) checklist(ctx context.Context, changes *compare.Result) (list report.Checklist, gaps report.Coverage, err error) {
	if s.migrator, err = remedy.FindMigrator(ctx, s.cluster, s.audit.Migrations); err != nil {
		return list, nil, err
	}
	rehearsal, err := s.rehearseIfAsked(ctx)
	if err != nil {
		return list, nil, err
	}
	o := s.judge(changes, rehearsal)
	list = report.Checklist{
		Name: s.Name, Result: o.result, Target: s.target, Objects: s.total(), Migrated: s.Select(s.migrated).Count,
		Warnings: s.warnings(), Versions: s.outlooks(), GoLive: s.record, AsShown: s.AsShown,
	}
	list.Unknown, _ = s.unread.Objects()
	if changes != nil {
		list.Uncompared = s.uncompared(changes.Of(s.Name))
	}
	for _, rule := range []string{audit.OldKey, audit.Plaintext} {
		if finding, found := s.audit.Finding(rule, s.Name); found {
			list.OldKey += finding.Count
			list.Warnings = append(list.Warnings, fmt.Sprintf("%s; %s", finding.Message, finding.Hint))
		}
	}
	if list.Checks, err = s.shown(o.checks); err != nil {
		return list, nil, err
	}
	next := &plan{subject: s, checks: o.checks, webhook: s.WebhookFaults, rehearsal: rehearsal}
	next.Plan = remedy.Plan{Cluster: s.cluster, Loss: remedy.LossNotAsked, Migrator: s.migrator}
	if s.request.AcceptLoss {
		next.Loss = remedy.LossAccepted
	}
	if changes != nil && !s.request.skips(report.CheckFields) {
		next.dropped = changes.Of(s.Name).Lost.Count+changes.Of(s.Name).Suspect.Count > 0
	}
	list.Next, err = next.make(ctx, list.Result)
	return list, o.coverage, err
}

// Record writes the gate's results into an audit that did not skip references: for each custom resource
// that of verify, and with retire that of verify --retire for each version.
func Record(ctx context.Context, c *cluster.Cluster, result *audit.Result, retire bool) error {
	migrator, err := remedy.FindMigrator(ctx, c, result.Migrations)
	if err != nil {
		return err
	}
	for _, census := range result.Resources {
		if census.Type != report.Custom && census.Type != report.Orphaned {
			continue
		}
		s, err := Request{}.subject(ctx, c, result, census.Of)
		if err != nil {
			return err
		}
		s.migrator = migrator
		if census.Type == report.Custom {
			census.Verify = s.judge(nil, nil).result
		}
		if retire {
			census.Retire = s.retirements()
		}
	}
	return nil
}
