package migration

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// This file has what verify can say of a source of objects. No such source passes.

// objectsAsShown is the check of the objects. Only a LIST that fails tells how one is stored.
func (s *subject) objectsAsShown(version string) report.Check {
	if s.FailsAt != "" && (version == "" || version == s.FailsAt) {
		return verdict(report.Fail, "LIST fails on an object that is stored as %s", s.FailsAt)
	}
	gaps := append(report.Coverage{report.NoBytes()}, s.unseen...)
	return unknown(gaps, "%s read; %s", report.Count(s.total(), "object"), gaps)
}

// hiddenManagers is the gap of files whose objects have no managedFields, as kubectl prints them by default.
func (s *subject) hiddenManagers() report.Coverage {
	if !s.cluster.Partial || s.Select(hasAny((*audit.Profile).ManagerVersions)).Count > 0 {
		return nil
	}
	why := "no object was saved with its managedFields; kubectl prints them with --show-managed-fields"
	return report.Coverage{{Cause: report.NotInSource, Resource: s.Name, Why: why}}
}

// mayBeStoredAt returns the old versions that a rewrite is for. Where storedVersions has none, it is for the case that this claim is wrong.
func (s *subject) mayBeStoredAt() (versions []string) {
	trimmed := slices.Equal(s.StoredVersions, []string{s.target})
	for _, v := range s.CRD.Versions {
		if v.Name != s.target && (trimmed || slices.Contains(s.StoredVersions, v.Name)) {
			versions = append(versions, v.Name)
		}
	}
	return versions
}

func (s *subject) hasNoObjects() bool { return s.cluster.ThroughAPI && s.total() == 0 }

// notShownAt returns the old versions from which no conversion can be tried. What one drops, an object at another version lacks already.
func (s *subject) notShownAt() []string {
	return slices.DeleteFunc(s.mayBeStoredAt(), func(version string) bool {
		return s.hasNoObjects() || slices.Equal(s.Select(anyObject).Versions(), []string{version})
	})
}

func (s *subject) rehearseShown(ctx context.Context) (*rehearsal, error) {
	r, err := s.rehearse(ctx, s.target)
	if versions := s.notShownAt(); len(versions) > 0 {
		why := "objects may be stored as " + some(versions) + ", and this source does not show them so"
		r.Untried.Add(report.Gap{Cause: report.Untried, Resource: s.Name, Why: why})
	}
	return r, err
}

// makeSure plans a rewrite of every object. That does no harm to one that needs none, and afterwards all are at the storage version.
func (p *plan) makeSure(ctx context.Context) {
	m, exists := p.audit.Migrations.Current(p.Name)
	switch {
	case p.FailsAt != "" && !p.Defines(p.FailsAt):
		p.putBack([]string{p.FailsAt})
	case p.FailsAt != "" || len(p.unseen) > 0:
		p.Say("Change nothing until its objects can be listed: repair what fails, or read as a user who may list them.")
	case exists && m.Underway() && !p.request.skips(report.CheckMigrator):
		p.follow(m, p.Write(anyObject))
	case p.CRD != nil && len(p.CRD.Versions) == 1 && !p.fails(report.CheckFieldManagers, report.CheckOwnerReferences):
		p.Say("The CRD defines only %s. While LIST works, no object is stored at another version.", p.target)
	case len(p.webhook) > 0:
		p.repairWebhook()
	case p.fails(report.CheckFieldManagers, report.CheckOwnerReferences):
		p.rewriteAndTrim(ctx)
		p.repair(ctx)
	default:
		p.rewriteAndTrim(ctx)
	}
}

func (p *plan) rewriteAndTrim(ctx context.Context) {
	if risk := p.unseenLoss(); risk != "" && !p.request.AcceptLoss {
		p.Say("A migration is the way to be sure, but %s. Verify a snapshot of etcd; if there is none, --accept-loss prints the migration.", risk)
		return
	}
	noObjects := p.hasNoObjects()
	if p.CRD != nil && p.CRD.Webhook && !noObjects && p.heldByWebhook() {
		return
	}
	write := p.Write(anyObject)
	write.Converted = 0 // converting them is the purpose
	writer := p.Check(write)
	if writer == nil {
		return
	}
	if p.CRD != nil && !p.CRD.Webhook && p.Serves(p.target) && !p.request.AcceptLoss {
		if trial, _ := p.tryRewrite(ctx, write); trial.Harm != "" {
			p.Say("A migration is the way to be sure, but it does harm. %s. Repair that object or the CRD's schema first, or give --accept-loss.", trial.Harm)
			return
		}
	}
	if writer.RewriteAndTrim(p.target, noObjects); !noObjects {
		p.Say("If that ends with no error, every object is stored as %s. "+
			"This source cannot show it, so verify will not pass on it.", p.target)
	}
}

// heldByWebhook reports whether a rewrite is not shown to be harmless, and says what comes first.
func (p *plan) heldByWebhook() bool {
	old := p.mayBeStoredAt()
	switch tried := p.rehearsal != nil && (p.rehearsal.Harmed.Count > 0 || len(p.notShownAt()) == 0); {
	case len(old) == 0:
		return false
	case tried && p.heldByRehearsal():
	case p.request.AcceptLoss:
		p.Say("The conversion webhook may drop fields. First save the objects through each served version, to compare them afterwards.")
		return false
	case !tried:
		p.Say("A migration is the way to be sure, but the conversion webhook may drop fields. Verify a snapshot of etcd, or rehearse with the objects as %s.", some(old))
		for _, version := range old {
			if p.Serves(version) {
				p.HowToRehearse(p.CRD, remedy.VerifyObjectsAt(p.CRD, version))
			}
		}
		p.Say("If neither a rehearsal nor its next steps show any harm, --accept-loss prints the migration for this source.")
	case p.mayEraseManagers(old):
		p.Say("Up to Kubernetes 1.36 a rewrite may erase managedFields, since %s has defaults. "+
			"Have each manager at %s apply at %[1]s first, or give --accept-loss.", p.target, some(old))
	default:
		return false
	}
	return true
}

// unseenLoss says what a rewrite may destroy that the objects do not show.
func (p *plan) unseenLoss() string {
	if p.CRD == nil || p.CRD.Webhook {
		return ""
	}
	storage := p.CRD.Version(p.target)
	at := slices.IndexFunc(p.StoredVersions, func(name string) bool { return p.Defines(name) && !storage.Keeps(p.CRD.Version(name)) })
	if at < 0 {
		return ""
	}
	return p.StoredVersions[at] + " has fields that " + p.target + " lacks, and a rewrite destroys them in each object that is stored so"
}
