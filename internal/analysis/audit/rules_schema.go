package audit

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// ReadTimeDefault is the id of a rule that the upgrade gate picks out.
const ReadTimeDefault = "read-time-default"

// The ids of the rules that find the fields which a write destroys.
const (
	LostOnRewrite = "lost-on-rewrite"
	PrunedOnRead  = "pruned-on-read"
)

var schemaRules = []Rule{{
	ID: LostOnRewrite, Severity: report.Error, Section: report.RewriteLosesData,
	Raised:      "A stale object, under conversion None, with a field that the storage version's schema would prune.",
	BeforeApply: "Add those fields to the schema of every version, or convert them with a webhook. After the apply any write destroys them.",
	fields:      lostFields,
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s lose %s when rewritten as %s", s.share(matched, "would", "would"), s.someFields(matched, lostFields), s.StorageVersion),
			report.Textf("before any migration, add the fields to the schema of every version, or convert them with a webhook")
	},
}, {
	ID: "lost-on-write", Severity: report.Warning, Section: report.WriteLosesData,
	Raised:      "A stored field that another served version lacks, under conversion None. Any write through that version erases it.",
	Gates:       Gates{Preflight: true},
	BeforeApply: "Add those fields to every version, or convert them with a webhook.",
	fields:      lostOnWriteFields,
	explain: func(s subject, matched Selection) (string, report.Text) {
		versions := matched.Distinct(func(p *Profile) (versions []string) {
			for _, loss := range p.lossesOnWrite() {
				versions = append(versions, loss.Version)
			}
			return versions
		})
		return fmt.Sprintf("%s lose %s in any write through %s, even of a label", s.share(matched, "would", "would"), s.someFields(matched, lostOnWriteFields), s.some(versions)),
			report.Textf("add the fields to that version's schema, convert them with a webhook, or retire the version by the steps of `%s`",
				s.command("verify", "--retire", versions[0]))
	},
}, {
	ID: PrunedOnRead, Severity: report.Warning, Section: report.StoredNotSeen, Brief: report.BriefFields,
	Raised:      "A stored field that no reader sees and the next write destroys.",
	Gates:       Gates{Preflight: true},
	BeforeApply: "Keep those fields in the schema, or move their data first. After the apply no reader sees them, and the next write destroys them.",
	fields:      prunedFields,
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s %s stored, which no reader sees and the next write destroys", s.have(matched), s.someFields(matched, prunedFields)),
			report.Textf("if the data matters, put the fields back in the schema of every version; `%s` shows it", s.command("get", "--view", "diff"))
	},
}, {
	ID: "invalid-object", Severity: report.Warning, Section: report.WorthALook, NeedsValidate: true,
	Raised:      "With `--validate`: an object that fails its stored version's schema or CEL rules.",
	BeforeApply: "Repair the objects that would be invalid, or loosen the schema.",
	fields:      invalidFields,
	explain: func(s subject, matched Selection) (string, report.Text) {
		first := matched.Profiles[0].Violations[0]
		return fmt.Sprintf("%s invalid, such as %s: %s", s.are(matched), first.Path, first.Message),
			report.Textf("an update may be refused until they are repaired; `violations` in the JSON output has each fault")
	},
}, {
	ID: ReadTimeDefault, Severity: report.Info, Section: report.SeenNotStored, Brief: report.BriefFields, NeedsBytes: true,
	Raised:      "A field that readers see and etcd does not hold. For a built-in, only with `--builtin-defaults`.",
	BeforeApply: "Check that the new defaults suit the existing objects. They take effect with the apply.",
	fields:      defaultedFields,
	explain: func(s subject, matched Selection) (string, report.Text) {
		message := fmt.Sprintf("%s served with %s, which etcd does not hold", s.are(matched), s.someFields(matched, defaultedFields))
		if s.Type == report.Builtin {
			if uncertain := matched.Distinct(uncertainDefaults); len(uncertain) > 0 {
				return message, report.Textf("it is uncertain whether the release adds %s; a rewrite stores what it adds", report.Some(uncertain, 3))
			}
			return message, report.Textf("these are Kubernetes' own defaults; a rewrite stores them")
		}
		return message, report.Textf("a change of the default in the CRD changes these objects too; a rewrite stores today's value")
	},
}}

func lostFields(p *Profile) []report.Default   { return valueless(p.Lost) }
func prunedFields(p *Profile) []report.Default { return valueless(p.Effect.Pruned) }

func lostOnWriteFields(p *Profile) (fields []report.Default) {
	for _, loss := range p.lossesOnWrite() {
		fields = append(fields, report.Default{Path: loss.Path})
	}
	return fields
}

func valueless(paths []fieldpath.Path) (fields []report.Default) {
	for _, path := range paths {
		fields = append(fields, report.Default{Path: path})
	}
	return fields
}

func invalidFields(p *Profile) (fields []report.Default) {
	for _, violation := range p.Violations {
		fields = append(fields, report.Default{Path: violation.Path})
	}
	return fields
}

func defaultedFields(p *Profile) []report.Default { return p.defaults() }

func uncertainDefaults(p *Profile) (paths []string) {
	for _, defaulted := range p.Effect.Defaulted {
		if defaulted.Uncertain {
			paths = append(paths, defaulted.Path.String())
		}
	}
	return paths
}

func (p *Paths) defaults() (fields []report.Default) {
	for _, defaulted := range p.Effect.Defaulted {
		fields = append(fields, report.Default{Path: defaulted.Path, Value: object.MaskDefault(defaulted.Value)})
	}
	return fields
}
