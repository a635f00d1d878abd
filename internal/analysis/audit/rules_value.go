package audit

import (
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// The ids of rules that other code names.
const (
	SourceDamaged = "source-damaged"
	Undecodable   = "undecodable"
)

var valueRules = []Rule{{
	ID: SourceDamaged, Severity: report.Error, Section: report.BrokenNow,
	Raised: "A checksum mismatch, unreadable pages, a broken list of free pages, or a CORRUPT alarm.",
	Gates:  Gates{Unread: true},
	store:  func(r *Result) bool { return r.Coverage.Has(report.Damaged) },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return s.some(s.audit.Source.Damage),
			report.Textf("what survived was read, but no migration can pass; use another snapshot or another member")
	},
}, {
	ID: Undecodable, Severity: report.Error, Section: report.BrokenNow,
	Raised: "A value that the API server could not decode, wherever in it the damage is.",
	Gates:  Gates{Unread: true},
	cause:  func(p *Profile) string { return p.Error },
	object: func(_ subject, p *Profile) bool { return p.Error != "" },
	explain: func(s subject, matched Selection) (string, report.Text) {
		cause, _, _ := strings.Cut(matched.Profiles[0].Error, "\n")
		return fmt.Sprintf("%s be decoded, so LIST fails: %s", s.share(matched, "cannot", "cannot"), cause),
			report.Textf("`%s` names them; `%s` prints the repair if a sound revision is left, or else a backup may hold one",
				s.command("ls", "--finding", Undecodable), s.audit.command("history", matched.Keys[0]))
	},
}}
