package preflight

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

// judgeShown is judgeObjects for a source of objects, which does not show how they are stored. It judges each way
// in which they may be (ways.go), and then objects that it makes from today's schema, if none came from a cluster (examples.go).
func judgeShown(ctx context.Context, c *cluster.Cluster, candidates []*candidate, webhook string) error {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(d *candidate) bool { return d.next == nil })
	if err := judgeWays(ctx, c, candidates, webhook); err != nil {
		return err
	}
	var withoutObjects []*candidate
	var crds seen
	if c.Partial && slices.ContainsFunc(candidates, func(d *candidate) bool { return d.New }) {
		var err error
		if crds, err = survey(ctx, c, c.Named(cluster.CRDResource)); err != nil {
			return err
		}
	}
	for _, d := range candidates {
		if d.New && c.Partial {
			if err := d.doubtThatItIsNew(ctx, c, crds); err != nil {
				return err
			}
		}
		if d.current == nil || d.Untouched {
			continue
		}
		seen, err := survey(ctx, c, c.Named(d.Name))
		if err != nil {
			return err
		}
		change, err := newChange(c, c.Named(d.Name), d.current, d.next)
		if err != nil {
			return err
		}
		if !change.onlyAdds() || len(d.changes()) > 0 {
			d.addWhatIsHidden(c, seen)
		}
		if c.Partial && !seen.fromCluster {
			withoutObjects = append(withoutObjects, d)
		}
	}
	return judgeExamples(ctx, c, withoutObjects, webhook)
}

// doubtThatItIsNew looks for signs that a CRD exists, and only was not saved. A release's manifests are whole, but a dump may be any part.
func (d *candidate) doubtThatItIsNew(ctx context.Context, c *cluster.Cluster, crds seen) error {
	resources, err := c.All(ctx)
	switch {
	case slices.ContainsFunc(resources, func(r *cluster.Resource) bool { return r.Group == d.next.Group && r.Kind == d.next.Kind }):
		d.cannotTell(report.NotInSource, "the source has its objects, but not today's CRD")
	case !slices.ContainsFunc(resources, func(r *cluster.Resource) bool { return r.Type == report.Custom }):
		d.cannotTell(report.NotInSource, "the source has no CRD at all, so it does not show that this one is new")
	case crds.fromCluster:
		finding := unsavedCRD.Finding(d.Name, "the change to it has not been judged",
			report.Textf("a dump shows only what was saved, so a CRD that it lacks may exist"))
		d.Findings = append(d.Findings, assuming(finding, "the cluster has this CRD"))
	default:
		d.Warnings = append(d.Warnings, "it counts as new, because the source has no CRD of this name")
	}
	return err
}

// seen is what the objects of one resource tell of their source.
type seen struct {
	fromCluster, managers bool
	versions              []string
}

func survey(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource) (s seen, err error) {
	decoder := c.Decoder()
	err = c.View.Scan(ctx, source.Query{Prefix: resource.Folder}, source.Each(func(record source.Record) error {
		value := decoder.Read(record.Key, record.Value)
		if _, version := cluster.SplitAPIVersion(value.APIVersion); !slices.Contains(s.versions, version) {
			s.versions = append(s.versions, version)
		}
		s.managers = s.managers || len(value.Meta.ManagerVersions) > 0
		jsonscan.Members(value.Metadata(), func(name, _ []byte) { s.fromCluster = s.fromCluster || string(name) == "uid" })
		return nil
	}))
	return s, err
}

// addWhatIsHidden adds the gaps that no way of storing the objects can fill.
func (d *candidate) addWhatIsHidden(c *cluster.Cluster, s seen) {
	if unserved := some(d.unserved()); unserved != "" {
		d.suspectOwners(c, unserved)
	}
	if c.Partial && s.fromCluster && !s.managers {
		d.cannotTell(report.NotInSource,
			"its objects have no managedFields, so nothing shows whose apply would fail; save them with kubectl's --show-managed-fields")
	}
	for _, name := range d.current.StoredVersions {
		stored := d.current.Version(name)
		hides := func(shownAt string) bool {
			shown := d.current.Version(shownAt)
			return stored != nil && shown != nil && shown != stored && (d.current.Webhook || !shown.Keeps(stored))
		}
		if at := slices.IndexFunc(s.versions, hides); at >= 0 {
			d.cannotTell(report.NotInSource,
				fmt.Sprintf("objects may be stored as %s, with values that their %s does not show", name, s.versions[at]))
		}
	}
}

// onlyAdds reports whether the change can harm no object, whatever that holds and whoever manages it.
func (c *change) onlyAdds() bool {
	changes := func(v *schema.Version) bool {
		next := c.next.Version(v.Name)
		return next == nil || c.narrowed[v.Name] || !reflect.DeepEqual(subresourcesOf(v), subresourcesOf(next))
	}
	sameConversion := c.sameWebhook || !c.today.Webhook && !c.next.Webhook
	// A default that one version has and another lacks fails the applies of that one's managers.
	return (!c.newDefaults || len(c.next.Versions) == 1) && sameConversion && !slices.ContainsFunc(c.today.Versions, changes)
}

const unservedOwner = "unserved-owner"

// suspectOwners is a finding and no gap, so that a user who has looked can allow it.
func (d *candidate) suspectOwners(c *cluster.Cluster, unserved string) {
	if slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.Rule == unservedOwner }) {
		return
	}
	unseen := "an object that was not saved"
	if c.ThroughAPI {
		unseen = "a Secret, which --context does not read,"
	}
	finding := audit.RuleNamed(unservedOwner).Finding(d.Name, "garbage collection would skip it, or take it for an orphan",
		report.Textf("look for such ownerReferences with kubectl; if there is none, give --allow unserved-owner"))
	d.Findings = append(d.Findings, assuming(finding, unseen+" names an owner at "+unserved))
}

func assuming(finding report.Finding, what string) report.Finding {
	finding.Message, finding.Assumes = "if "+what+": "+finding.Message, what
	return finding
}

// addDoubts makes a gap of each finding that the source can neither show nor rule out.
func (d *candidate) addDoubts() {
	var rules []string
	for _, finding := range d.Findings {
		if finding.Assumes != "" && finding.FailsPreflight && !finding.Allowed && !slices.Contains(rules, finding.Rule) {
			rules = append(rules, finding.Rule)
		}
	}
	if rules != nil {
		d.cannotTell(report.NotInSource, "this source does not show whether "+strings.Join(rules, " or ")+" would hold")
	}
}

// gapsIn returns those of the source that matter here.
func (d *candidate) gapsIn(store report.Source) report.Coverage {
	gaps := store.Coverage()
	if len(d.unserved()) == 0 {
		return gaps.About(d.Name, cluster.CRDResource)
	}
	// Any object may name an owner. suspectOwners speaks for the Secrets.
	return gaps.Where(func(gap report.Gap) bool { return gap.Why != source.OnlyReleases })
}
