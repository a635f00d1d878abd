package audit

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	corev1 "k8s.io/api/core/v1"

	"github.com/etcdscope/etcdscope/internal/report"
)

// NoSpace is the id of a rule that preflight raises for each CRD.
const NoSpace = "no-space"

var sizeRules = []Rule{{
	ID: NoSpace, Severity: report.Error, Section: report.BrokenNow,
	Raised:      "A NOSPACE alarm.",
	BeforeApply: "Make space in etcd, defragment, and disarm the alarm.",
	store:       func(r *Result) bool { return r.info.NoSpace },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return "the NOSPACE alarm is raised, so etcd refuses every write that adds data",
			report.Textf("make space, defragment, and then disarm the alarm; `%s` says what gives space back", s.audit.command("du"))
	},
}, {
	ID: "store-size", Severity: report.Warning, Section: report.WorthALook, NeedsBytes: true,
	Raised: "The database is at 80% of the quota, or has a NOSPACE alarm.",
	store: func(r *Result) bool {
		quota, _ := r.cluster.QuotaOf(r.info)
		return len(r.options.Resources) == 0 && (r.info.NoSpace || quota > 0 && nearLimit(r.info.FileBytes, quota))
	},
	explain: func(s subject, _ Selection) (string, report.Text) {
		info := s.audit.info
		quota, assumed := s.audit.cluster.QuotaOf(info)
		message := fmt.Sprintf("the database is %s, and the quota %s", humanize.IBytes(uint64(info.FileBytes)), humanize.IBytes(uint64(quota)))
		if assumed {
			message += " (etcd's default; --quota gives another)"
		}
		if info.NoSpace {
			message = "an alarm says that the quota was reached; " + message
		}
		return message, report.Textf("`%s` says what compaction, defragmentation or deletion would give back", s.audit.command("du"))
	},
}, {
	ID: "annotation-size", Severity: report.Warning, Section: report.WorthALook,
	Raised: "Annotations at 80% of the limit of 262,144 bytes.",
	object: func(_ subject, p *Profile) bool { return p.LargeAnnotation != "" },
	explain: func(s subject, matched Selection) (string, report.Text) {
		largest := matched.Distinct(func(p *Profile) []string { return []string{p.LargeAnnotation} })
		hint := report.Textf("move the data out of the annotation; a write past the limit is refused")
		if slices.Contains(largest, corev1.LastAppliedConfigAnnotation) {
			hint = report.Textf("apply them with `--server-side`, which keeps no such copy")
		}
		return fmt.Sprintf("%s annotations at over 80%% of the 256 KiB limit; the largest is %s", s.have(matched), s.some(largest)), hint
	},
}, {
	ID: "object-size", Severity: report.Warning, Section: report.WorthALook, JudgesSealed: true,
	Raised: "An object at 80% of etcd's default request limit of 1.5 MiB.",
	object: func(_ subject, p *Profile) bool { return p.Large },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s at over 80%% of etcd's 1.5 MiB limit", s.are(matched)),
			report.Textf("split them before a write is refused; `%s` shows what is large", s.command("du", "--by", "field"))
	},
}}
