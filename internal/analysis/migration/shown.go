package migration

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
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
		p.rewriteAndTrim()
		p.repair(ctx)
	default:
		p.rewriteAndTrim()
	}
}

func (p *plan) rewriteAndTrim() {
	if risk := p.unseenLoss(); risk != "" && !p.request.AcceptLoss {
		p.Say("A migration is the way to be sure, but %s. Verify a snapshot of etcd; if there is none, --accept-loss prints the migration.", risk)
		return
	}
	writer := p.Check(p.Write(anyObject))
	if writer == nil {
		return
	}
	if p.CRD != nil && p.CRD.Webhook {
		p.Say("The conversion webhook may drop fields. First save the objects through each served version, to compare them afterwards.")
	}
	noObjects := p.cluster.ThroughAPI && p.total() == 0
	if writer.RewriteAndTrim(p.target, noObjects); !noObjects {
		p.Say("If that ends with no error, every object is stored as %s. "+
			"This source cannot show it, so verify will not pass on it.", p.target)
	}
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
