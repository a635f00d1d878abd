package audit

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/version"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The ids of the rules that the upgrade gate picks out.
const (
	MissingType = "missing-type"
	RemovedAPI  = "removed-api"
)

var builtinRules = []Rule{{
	ID: MissingType, Severity: report.Error, Section: report.BrokenNow, NeedsBytes: true,
	Raised: "A built-in stored at a version that the cluster's release has no type for.",
	Gates:  Gates{Check: report.CheckObjects},
	object: func(s subject, p *Profile) bool { return p.LacksType(s.audit.judged) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		stored := fmt.Sprintf("%s stored as %s", s.are(matched), s.distinct(matched, func(p *Profile) string { return p.APIVersion }))
		judged := s.audit.judged
		if slices.ContainsFunc(matched.Profiles, func(p *Profile) bool { return !p.SurelyLacksType(judged) }) {
			return fmt.Sprintf("%s, which some of the releases %s cannot decode: %s", stored, judged, s.some(matched.Keys)),
				report.Textf("say with `--kubernetes` which release runs")
		}
		return fmt.Sprintf("%s, which Kubernetes %s cannot decode; LIST fails, and the API server may not start: %s", stored, judged, s.some(matched.Keys)),
			report.Textf("kubectl cannot reach them, so their keys have to leave etcd, after a backup: `%s` gives the steps", s.verifyBuiltin())
	},
}, {
	ID: RemovedAPI, Severity: report.Warning, Section: report.WorthALook, NeedsBytes: true,
	Raised: "A built-in stored at a version that Kubernetes has stopped serving, and that the cluster's release does not write itself.",
	object: func(s subject, p *Profile) bool {
		v, listed := p.builtinVersion()
		return listed && v.Unserved != 0 && !s.audit.described().Any(v.StoredBy) && !p.LacksType(s.audit.judged)
	},
	explain: func(s subject, matched Selection) (string, report.Text) {
		message := fmt.Sprintf("%s stored as %s", s.are(matched), s.distinct(matched, func(p *Profile) string {
			v, _ := p.builtinVersion()
			return fmt.Sprintf("%s (removed in %s)", p.APIVersion, v.Unserved)
		}))
		if catalog.ServedAs(s.Kind, s.audit.described().To) == nil {
			return message + "; the whole resource is gone, so this is only a leftover",
				report.Textf("the API server no longer reads them, and they do no harm")
		}
		return message, report.Textf("rewrite them while the API server still decodes that version: `%s` gives the steps", s.verifyBuiltin())
	},
}, {
	ID: "mixed-versions", Severity: report.Info, Section: report.WorthALook, NeedsBytes: true,
	Raised: "A built-in stored at more than one version. It names the objects at the older ones.",
	object: func(s subject, p *Profile) bool { return s.behindSiblings(p) && !p.LacksType(s.audit.judged) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s stored as %s, the others as %s", s.are(matched), s.some(matched.Versions()), s.newestVersion()),
			report.Textf("`%s` gives the steps to bring them to one", s.verifyBuiltin())
	},
}}

// verifyBuiltin names a version only where the cluster's release does not tell one.
func (s subject) verifyBuiltin() report.Command {
	if len(catalog.StoredAs(s.Kind, s.Of.Release.Releases)) == 1 {
		return s.command("verify")
	}
	_, guess := cluster.SplitAPIVersion(cmp.Or(s.Of.ServedAs...))
	return s.command("verify", "--to", cmp.Or(guess, s.newestVersion()))
}

// described returns the judged releases as far as the catalog describes them. An unknown one counts as the newest.
func (r *Result) described() catalog.Releases {
	if r.judged.From == 0 {
		return catalog.Only(catalog.Newest)
	}
	return r.judged.Described()
}

func (p *Profile) isBuiltin() bool {
	return p.Resource != nil && p.Resource.Type == report.Builtin && !p.Resource.Internal && !p.Unread()
}

func (p *Profile) builtinVersion() (catalog.Version, bool) {
	if !p.isBuiltin() {
		return catalog.Version{}, false
	}
	return catalog.Lookup(p.APIVersion, p.Kind)
}

// LacksType reports whether one of these releases has the objects' resource, but cannot decode them.
func (p *Profile) LacksType(releases catalog.Releases) bool {
	// That a version is too new for a part of the range only shows that the range is too wide.
	v, listed := p.builtinVersion()
	return p.SurelyLacksType(releases) || listed && releases.Described().Any(func(r catalog.Release) bool { return r >= v.Added && p.undecodableBy(r) })
}

// SurelyLacksType is LacksType for every one of the releases.
func (p *Profile) SurelyLacksType(releases catalog.Releases) bool {
	// A cluster that looks like the newest release may run a later one, with versions that the catalog lacks.
	if _, listed := p.builtinVersion(); !p.isBuiltin() || !listed && releases.To >= catalog.Newest {
		return false
	}
	return releases.Described().All(p.undecodableBy)
}

func (p *Profile) undecodableBy(r catalog.Release) bool {
	return !p.Resource.NoBytes && catalog.FateOf(p.APIVersion, p.Kind, r) == catalog.Undecodable
}

// unservedBuiltins returns the references to built-in kinds that cannot be resolved, as "apiVersion kind".
func (r *Result) unservedBuiltins(references []decode.Owner) (names []string) {
	for _, reference := range references {
		if !r.servesBuiltin(reference) {
			names = append(names, reference.APIVersion+" "+reference.Kind)
		}
	}
	return names
}

// servesBuiltin reports whether a reference can be resolved, as far as it names a built-in kind.
func (r *Result) servesBuiltin(reference decode.Owner) bool {
	v, listed := catalog.Lookup(reference.APIVersion, reference.Kind)
	if !listed || r.options.UpgradeTo != 0 {
		return !listed || v.ServedBy(r.options.UpgradeTo)
	}
	return slices.ContainsFunc(r.known, func(resource *cluster.Resource) bool {
		return resource.Kind == v.Kind && slices.Contains(resource.ServedAs, v.APIVersion)
	})
}

// builtinRole judges a version of a built-in by the release.
func (r *Result) builtinRole(p *Profile) (defined, served bool, role report.VersionRole) {
	v, listed := p.builtinVersion()
	served = !listed || r.described().Any(v.ServedBy)
	switch {
	case p.LacksType(r.judged):
		return false, false, report.VersionGone
	case served || r.described().Any(v.StoredBy):
		return true, served, report.VersionCurrent
	}
	return true, false, report.VersionOld
}

func (c *Census) behindSiblings(p *Profile) bool {
	return c.Type == report.Builtin && !c.AsShown && len(c.Versions) > 1 && !p.Unread() && p.Version() != c.newestVersion()
}

func (c *Census) newestVersion() string {
	return slices.MaxFunc(c.Versions, func(a, b report.Version) int { return version.CompareKubeAwareVersionStrings(a.Name, b.Name) }).Name
}
