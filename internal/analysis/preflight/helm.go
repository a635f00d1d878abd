package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/source"
)

const helmManager = "helm"

var (
	helmDeletesCRD = audit.Rule{ID: "helm-deletes-crd", Severity: report.Error,
		Raised: "`preflight` only: the chart no longer has a CRD of its release in `templates/`, " +
			"so `helm upgrade` deletes it, with all its objects.",
		BeforeApply: "Keep the CRD in templates/. To take it out of the release, " +
			"first give the live CRD the annotation helm.sh/resource-policy: keep, and run preflight again."}
	helmCannotAdopt = audit.Rule{ID: "helm-cannot-adopt", Severity: report.Error,
		Raised: "`preflight` only: the chart's `templates/` gain a CRD that exists and is not marked as the release's, " +
			"so `helm upgrade` fails.",
		BeforeApply: "If nothing else manages the CRD, upgrade with helm's --take-ownership. " +
			"From then on, helm uninstall deletes it with its objects."}
)

// readReleases reads the stored releases if Helm has a part in the apply, and pairs them with the input's charts.
func (a *applying) readReleases(ctx context.Context, candidates []*candidate, known []*cluster.Resource) (err error) {
	marked := func(d *candidate) bool { return d.current != nil && d.current.Holders().Release != "" }
	if len(a.Charts) == 0 && !a.Applier.isHelm() && !slices.ContainsFunc(candidates, marked) {
		return nil
	}
	if a.releases.stored, err = storedReleases(ctx, a.cluster); err != nil {
		return err
	}
	if a.Applier.isHelm() && a.Applier.Name != "" {
		return a.upgradeChosen()
	}
	for _, chart := range a.Charts {
		documents := slices.DeleteFunc(slices.Clone(a.Documents), func(d manifest.Document) bool { return d.Source.Chart() != chart.Name })
		upgrades := a.releases.upgradesBy(chart, documents)
		a.releases.upgraded = append(a.releases.upgraded, upgrades...)
		if slices.ContainsFunc(upgrades, func(u upgrade) bool { return len(u.release.crds) > 0 }) {
			continue
		}
		if hidden := a.hiddenHolders(known); len(hidden) > 0 {
			const why = "Helm release %s holds CRDs and cannot be read; if chart %s upgrades it, any that the chart lacks is deleted"
			a.gaps.Add(report.Gap{Cause: a.whyHidden(hidden[0]), Why: fmt.Sprintf(why, some(hidden), chart.Name)})
		}
	}
	return nil
}

// upgradeChosen takes the whole input for the next manifest of the release that the user named.
func (a *applying) upgradeChosen() error {
	release := a.releases.stored[a.Applier.Name]
	switch {
	case release == nil:
		names := slices.Sorted(maps.Keys(a.releases.stored))
		return fault.Errorf("its releases are: "+cmp.Or(report.Some(names, 8), "none"), "the store has no Helm release %s", a.Applier.Name)
	case release.unread != "":
		why := "Helm release " + release.name + " cannot be read, so the CRDs that the upgrade deletes are unknown"
		a.gaps.Add(report.Gap{Cause: release.unread, Why: why})
	}
	chart := manifest.Chart{Partial: len(a.gaps) > 0}
	if len(a.Charts) > 0 {
		chart.File = a.Charts[0].File
	} else {
		chart.File = a.Documents[0].File
	}
	a.releases.upgraded = []upgrade{{Chart: chart, release: release}}
	return nil
}

// hiddenHolders returns the releases that live CRDs name, and whose records cannot be read.
func (a *applying) hiddenHolders(known []*cluster.Resource) (names []string) {
	for _, resource := range known {
		if crd, err := resource.CRD(); err == nil {
			if name := crd.Holders().Release; name != "" && a.isHidden(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a *applying) isHidden(release string) bool {
	if stored := a.releases.stored[release]; stored != nil {
		return stored.unread != ""
	}
	return a.cluster.MayLack(a.cluster.Named("secrets")) || len(a.cluster.Refused(a.cluster.Named("configmaps"))) > 0
}

// whyHidden is for a release that isHidden.
func (a *applying) whyHidden(release string) report.Cause {
	if stored := a.releases.stored[release]; stored != nil {
		return stored.unread
	}
	return report.Elsewhere
}

// covers reports whether a document is a part of the upgrade. A chart with no name stands for the whole input.
func (u upgrade) covers(document manifest.Document) bool {
	return u.Name == "" || u.Name == document.Source.Chart()
}

// releaseOf returns the release whose upgrade would apply a document, or nil.
func (a *applying) releaseOf(document manifest.Document, holders schema.Holders) *helmRelease {
	var byChart []*helmRelease
	for _, u := range a.releases.upgraded {
		if u.covers(document) {
			byChart = append(byChart, u.release)
		}
	}
	marked := a.releases.stored[holders.Release]
	switch {
	case len(byChart) > 0 && !slices.Contains(byChart, marked):
		return byChart[0]
	case holders.Release != "" && a.isHidden(holders.Release):
		return &helmRelease{name: holders.Release, serverSide: holders.HelmServerSide, unread: a.whyHidden(holders.Release)}
	case len(byChart) > 0 || marked != nil && marked.crds[document.Name()].Object != nil:
		return marked
	}
	return nil
}

// asHelm returns the applier of an upgrade of a release, and reports a CRD that Helm would not take into it.
func (a *applying) asHelm(d *candidate, release *helmRelease, holders schema.Holders) schema.Applier {
	by := schema.Applier{Manager: cmp.Or(holders.Helm, helmManager), Helm: &schema.HelmUpgrade{WasClientSide: !release.serverSide}}
	by.ServerSide = a.Applier.Tool == HelmServerSide || a.Applier.Tool != HelmClientSide && release.serverSide
	by.Helm.Namespace, by.Helm.Name, _ = strings.Cut(release.name, "/")
	if previous, had := release.crds[d.Name]; had {
		by.Helm.Previous, _ = json.Marshal(previous.Object) // it was read from JSON
		return by
	}
	// Whoever marked a CRD for adoption is not the manager that will apply it.
	if release.unread == "" {
		by.Manager = helmManager
	}
	if d.current != nil && release.name != "" && release.unread == "" && (holders.Release != release.name || !holders.Adoptable) {
		d.raise(helmCannotAdopt, "helm upgrade would fail: the CRD exists, and cannot be imported into release "+release.name,
			"Helm takes only a CRD that has the release's label and annotations")
	}
	return by
}

// checkUnreadRelease covers a client-side upgrade, which removes what its last manifest had. Where that manifest
// cannot be read, the result is known only if it is the same had the manifest held all of today's CRD.
func (a *applying) checkUnreadRelease(ctx context.Context, d *candidate, document manifest.Document, by schema.Applier) {
	if by.Helm == nil || by.ServerSide || d.current == nil || by.Helm.Name == "" || !a.isHidden(d.Applier.Release) {
		return
	}
	today, err := d.current.V1()
	if err == nil {
		by.Helm.Previous, _ = json.Marshal(map[string]any{"spec": today.Spec}) // it was read from JSON
		outcome, err := schema.Apply(ctx, d.current, document.Object, by)
		if err == nil && outcome.Next != nil && sameBrief(outcome.Next, d.next) {
			return
		}
	}
	d.cannotTell(a.whyHidden(d.Applier.Release),
		"Helm release "+d.Applier.Release+" cannot be read, so it is unknown whether the fields that the manifest omits are removed")
}

func sameBrief(a, b *schema.CRD) bool {
	first, errFirst := a.Brief()
	second, errSecond := b.Brief()
	return errFirst == nil && errSecond == nil && equality.Semantic.DeepEqual(first.Spec, second.Spec)
}

// addDeletions reports each CRD that is in a release's manifest today, and would not be.
func (a *applying) addDeletions(ctx context.Context, candidates []*candidate) ([]*candidate, error) {
	for _, u := range a.releases.upgraded {
		for _, name := range slices.Sorted(maps.Keys(u.release.crds)) {
			at := slices.IndexFunc(a.Documents, func(d manifest.Document) bool { return d.Name() == name && u.covers(d) })
			stays := at >= 0 && a.Documents[at].OutsideRelease() == ""
			if stays || u.Partial || u.subchart && !slices.Contains(u.release.crds[name].Source.Charts(), u.Name) {
				continue
			}
			d := a.candidateFor(candidates, name, u)
			if d.New {
				continue
			}
			if !slices.Contains(candidates, d) {
				candidates = append(candidates, d)
			}
			if err := a.delete(ctx, d, u); err != nil {
				return nil, err
			}
		}
	}
	return candidates, nil
}

func (a *applying) candidateFor(candidates []*candidate, name string, u upgrade) *candidate {
	if at := slices.IndexFunc(candidates, func(d *candidate) bool { return d.Name == name }); at >= 0 {
		return candidates[at]
	}
	d := newCandidate(a.cluster, manifest.Document{File: u.File, Line: 1, Object: u.release.crds[name].Object})
	d.Applier = &report.Applier{Manager: helmManager, ServerSide: u.release.serverSide, Helm: true, Release: u.release.name}
	return d
}

// delete judges a CRD that leaves its release. Helm looks for the resource policy on the live CRD alone.
func (a *applying) delete(ctx context.Context, d *candidate, u upgrade) error {
	if d.current == nil {
		return nil
	}
	resource := a.cluster.Named(d.Name)
	var keys []string
	d.Objects = 0
	err := a.cluster.View.Scan(ctx, source.Query{Prefix: resource.Folder, KeysOnly: true}, source.Each(func(record source.Record) error {
		d.Objects++
		if len(keys) < report.MaxKeys {
			keys = append(keys, string(record.Key))
		}
		return nil
	}))
	how, wanted := "is not in the chart", false
	if at := slices.IndexFunc(a.Documents, func(document manifest.Document) bool { return document.Name() == d.Name }); at >= 0 {
		how, wanted = cmp.Or(a.Documents[at].OutsideRelease(), "is in another chart"), true
	}
	how = fmt.Sprintf("it is in Helm release %s today, and %s now", u.release.name, how)
	switch {
	case d.current.Holders().Kept:
		d.Warnings = append(d.Warnings, how+"; helm.sh/resource-policy keeps it, and the release lets it go")
	case d.Objects == 0 && !wanted && !a.cluster.MayLack(resource):
		d.Warnings = append(d.Warnings, how+", so helm upgrade would delete it; it has no object")
	default:
		d.raise(helmDeletesCRD, how+", so helm upgrade would delete it and "+report.Count(d.Objects, "stored object"),
			"Helm deletes what its last manifest had and the next one lacks")
		finding := &d.Findings[len(d.Findings)-1]
		finding.Count, finding.Keys = max(d.Objects, 1), keys
	}
	return err
}
