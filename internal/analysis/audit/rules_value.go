package audit

import (
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

var valueRules = []Rule{{
	ID: "source-damaged", Severity: report.Error,
	Raised: "A checksum mismatch, unreadable pages, or a CORRUPT alarm.",
	store:  func(r *Result) bool { return r.Source.Damaged() },
	explain: func(s subject, _ Selection) (string, string) {
		return report.Some(s.audit.Source.Damage, 5),
			"what survived was read, but no migration can pass; use another snapshot or another member"
	},
}, {
	ID: "undecodable", Severity: report.Error,
	Raised: "A value that the API server could not decode, however deep the damage.",
	object: func(_ subject, p *Profile) bool { return p.Error != "" },
	explain: func(s subject, matched Selection) (string, string) {
		cause, _, _ := strings.Cut(matched.Profiles[0].Error, "\n")
		return fmt.Sprintf("%s be decoded, so LIST fails: %s", s.share(matched, "cannot", "cannot"), cause),
			fmt.Sprintf("`etcdscope ls %s --finding undecodable` names them; `etcdscope history` or a backup may hold a sound copy", s.quoted())
	},
}}
