package audit

import (
	"fmt"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

const wrongScope = "wrong-scope"

var leftoverRules = []Rule{{
	ID: "no-crd", Severity: report.Warning, Section: report.WorthALook,
	Raised: "An object whose CRD is gone.",
	Gates:  Gates{Verify: report.Fail, Check: report.CheckObjects},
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
		left := s.Select(func(*Profile) bool { return true }).Count
		return fmt.Sprintf("its CRD is being deleted, with %s still stored; no new one can be created", report.Count(left, "object")),
			report.Textf("a deletion cannot be taken back, and only finalizers hold it up; if it is a mistake, save a snapshot before the next compaction")
	},
}, {
	ID: "no-namespace", Severity: report.Warning, Section: report.WorthALook,
	Raised: "An object whose namespace is gone.",
	// In a damaged store the namespace may be on a page that cannot be read.
	object: func(s subject, p *Profile) bool { return p.GoneNamespace != "" && !s.audit.Source.Damaged() },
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
		return fmt.Sprintf("%s been deleting for over an hour, held by %s",
				s.have(matched), s.some(matched.Distinct(func(p *Profile) []string { return p.Finalizers }))),
			report.Textf("bring back the controller that owns the finalizer; removing it by hand skips its clean-up")
	},
}, {
	ID: wrongScope, Severity: report.Error, Section: report.BrokenNow,
	Raised:      "A custom object whose key does not fit its CRD's scope: it has a namespace and should not, or the reverse.",
	BeforeApply: "Keep the scope that the stored objects have. Delete them, and only then create the CRD with the other scope.",
	object:      func(_ subject, p *Profile) bool { return p.WrongScope },
	explain: func(s subject, matched Selection) (string, report.Text) {
		where, scope := "in a namespace", "cluster-scoped"
		if s.CRD.Namespaced {
			where, scope = "outside any namespace", "namespaced"
		}
		return fmt.Sprintf("%s stored %s, but the CRD is %s; kubectl lists them, and cannot get, change or delete them", s.are(matched), where, scope),
			report.Textf("no request can reach them, so save a snapshot and remove their keys from etcd; `%s` names them", s.command("ls", "--finding", wrongScope))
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
