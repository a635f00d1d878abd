package audit

import (
	"fmt"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

// The ids of rules that printed commands name.
const (
	wrongScope = "wrong-scope"
	WrongKind  = "wrong-kind"
)

var leftoverRules = []Rule{{
	ID: "no-crd", Severity: report.Warning, Section: report.WorthALook, JudgesSealed: true,
	Raised: "An object whose CRD is gone.",
	Gates:  Gates{Check: report.CheckObjects},
	object: func(s subject, _ *Profile) bool { return s.Type == report.Orphaned },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s no CRD; they come back if the CRD does", s.have(matched)),
			report.Textf("to remove them, create the CRD again, delete them, and then delete the CRD")
	},
}, {
	ID: "terminating-crd", Severity: report.Warning, Section: report.BeingDeleted,
	Raised:   "A CRD that is being deleted, and takes all its objects with it.",
	resource: func(s subject) bool { return s.CRD != nil && s.CRD.Deleting },
	explain: func(s subject, _ Selection) (string, report.Text) {
		left := s.Select(func(*Profile) bool { return true })
		stored := report.Count(left.Count, "object") + " still stored"
		if left.Count > 0 {
			stored += " (" + s.names(left) + ")"
		}
		return "its CRD is being deleted, with " + stored + "; no new one can be created",
			report.Textf("a deletion cannot be taken back, and only finalizers hold it up; if it is a mistake, keep the objects' controller stopped, " +
				"or it will delete what they stand for, such as a database; and save a snapshot before the next compaction")
	},
}, {
	ID: "name-conflict", Severity: report.Error, Section: report.BrokenNow,
	Raised:      "A CRD that is not served, because another CRD of its group has one of its names.",
	BeforeApply: "Give the CRD names that no other CRD of its group has: kind, listKind, plural, singular and shortNames.",
	resource:    func(s subject) bool { return s.CRD != nil && s.CRD.NameConflict != "" && !s.CRD.Established },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return "the API server does not serve this CRD, because its names are not accepted: " + s.CRD.NameConflict,
			report.Textf("change the name in one of the two CRDs; deleting the other CRD would delete its objects too")
	},
}, {
	ID: "no-namespace", Severity: report.Warning, Section: report.WorthALook, JudgesSealed: true,
	Raised: "An object whose namespace is gone.",
	// In a damaged store the namespace may be on a page that cannot be read.
	object: func(s subject, p *Profile) bool {
		return p.GoneNamespace != "" && !s.audit.Coverage.Has(report.Damaged)
	},
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s in a namespace that is gone (%s), where updates and migrations fail",
				s.are(matched), s.distinct(matched, func(p *Profile) string { return p.GoneNamespace })),
			report.Textf("create the namespace again; then keep the objects, or delete the namespace with them")
	},
}, {
	ID: "stuck-deletion", Severity: report.Warning, Section: report.WorthALook,
	Raised: "An object held by finalizers for over an hour, by the store's clock.",
	object: func(s subject, p *Profile) bool { return s.audit.stuck(p) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		hint := report.Textf("the finalizer's controller will delete what they stand for, such as a disk or a database, so " +
			"start it only if that is meant. Removing the finalizer by hand skips that clean-up")
		if s.CRD != nil && s.CRD.Deleting {
			hint = report.Textf("they go because their CRD does. If that is a mistake, do not start their controller: it would delete " +
				"what they stand for, such as a database. Save a snapshot first; removing the finalizer by hand skips that clean-up")
		}
		return fmt.Sprintf("%s been deleting for over an hour, held by %s",
			s.have(matched), s.some(matched.Distinct(func(p *Profile) []string { return p.Finalizers }))), hint
	},
}, {
	ID: wrongScope, Severity: report.Error, Section: report.BrokenNow, JudgesSealed: true,
	Raised:      "A custom object whose key does not fit its CRD's scope: it has a namespace and should not, or the reverse.",
	BeforeApply: "Keep the scope that the stored objects have. Delete them, and only then create the CRD with the other scope.",
	Gates:       Gates{Check: report.CheckObjects},
	object:      func(_ subject, p *Profile) bool { return p.WrongScope },
	explain: func(s subject, matched Selection) (string, report.Text) {
		where, scope := "in a namespace", "cluster-scoped"
		if s.CRD.Namespaced {
			where, scope = "outside any namespace", "namespaced"
		}
		return fmt.Sprintf("%s stored %s, but the CRD is %s; kubectl lists them, and cannot get, change or delete them", s.are(matched), where, scope),
			report.Textf("no request can reach them, so their keys have to leave etcd, after a backup; `%s` names them, and `%s` gives the steps",
				s.command("ls", "--finding", wrongScope), s.command("verify"))
	},
}, {
	ID: WrongKind, Severity: report.Error, Section: report.BrokenNow,
	Raised:      "A custom object of another kind than its CRD's, as an earlier CRD of that name leaves behind.",
	BeforeApply: "Keep the kind that the stored objects have.",
	Gates:       Gates{Check: report.CheckObjects},
	object:      func(s subject, p *Profile) bool { return s.OfAnotherKind(p) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s stored as kind %s, but the CRD's kind is %s; updates and migrations are refused",
				s.are(matched), s.distinct(matched, func(p *Profile) string { return p.Kind }), s.CRD.Kind),
			report.Textf("save them, then delete them or patch their kind, which prunes them by the CRD's schema; `%s` names them", s.command("ls", "--finding", WrongKind))
	},
}, {
	ID: "key-mismatch", Severity: report.Warning, Section: report.WorthALook,
	Raised: "An object whose name or namespace differs from its key's.",
	object: func(_ subject, p *Profile) bool { return p.KeyMismatch },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s a name or namespace that differs from the key's", s.have(matched)),
			report.Textf("something wrote to etcd without the API server; lists show the stored name, while kubectl reaches them by the key's")
	},
}}

func (r *Result) stuck(p *Profile) bool {
	return p.Deleted > 0 && r.clock.Since(p.Deleted) > time.Hour
}
