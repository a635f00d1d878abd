package preflight

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/source"
)

// helmRelease is the revision of a release that its next upgrade builds on.
type helmRelease struct {
	name       string // namespace/name
	revision   int
	chart      string
	serverSide bool
	crds       map[string]manifest.Document
	// unread is set if only the name is known.
	unread report.Cause
}

// storedReleases reads each Helm release of a cluster, by namespace/name.
func storedReleases(ctx context.Context, c *cluster.Cluster) (map[string]*helmRelease, error) {
	holders := []*cluster.Resource{c.Named("configmaps"), c.Named("secrets")}
	result, err := audit.Run(ctx, c.Needing(nil), audit.Options{Resources: holders, Objects: true, SkipReferences: true, SkipClock: true})
	if err != nil {
		return nil, err
	}
	releases := map[string]*helmRelease{}
	var reader decode.HelmReader
	for item := range result.Objects.Items() {
		p := item.Profile
		// The audit leaves a manifest with the revision that counts, but that may be empty.
		if !p.Release.Unread && len(p.Release.Objects) == 0 && p.Release.Status != "deployed" {
			continue
		}
		release := releaseAt(p.Resource, item.Key)
		if other := releases[release.name]; other != nil && other.revision > release.revision {
			continue
		}
		releases[release.name] = release
		if p.Sealed != "" {
			release.unread = report.Sealed
		} else if p.Release.Unread {
			release.unread = report.Unreadable
		} else if err := release.read(ctx, c, &reader, item); err != nil {
			return nil, err
		}
	}
	return releases, nil
}

// releaseAt goes by the key, which can be read where the record cannot.
func releaseAt(resource *cluster.Resource, key []byte) *helmRelease {
	namespace, record := resource.Split(key)
	name, revision := strings.TrimPrefix(string(record), "sh.helm.release.v1."), 0
	if at := strings.LastIndex(name, ".v"); at >= 0 {
		revision, _ = strconv.Atoi(name[at+len(".v"):]) // without one, it counts as the oldest
		name = name[:at]
	}
	return &helmRelease{name: string(namespace) + "/" + name, revision: revision}
}

func (r *helmRelease) read(ctx context.Context, c *cluster.Cluster, reader *decode.HelmReader, item audit.Item) error {
	stored, _, err := source.Get(ctx, c.View, string(item.Key))
	if err != nil {
		return err
	}
	record, _ := c.Decoder().Peek(stored.Key, stored.Value).HelmRecord() // the audit has read it as one
	release, problem := reader.Release(record)
	var documents []manifest.Document
	isCRD := func(t decode.Owner) bool { return t.Kind == "CustomResourceDefinition" }
	if problem == nil && slices.ContainsFunc(item.Profile.Release.Objects, isCRD) {
		documents, problem = manifest.Parse(r.name, []byte(release.Manifest))
	}
	if problem != nil {
		r.unread = report.Unreadable
	}
	r.chart, r.serverSide, r.crds = release.Chart, release.ServerSide, map[string]manifest.Document{}
	for _, document := range documents {
		r.crds[document.Name()] = document
	}
	return nil
}

// releases are the stored Helm releases, and what the proposal does to them.
type releases struct {
	stored   map[string]*helmRelease
	upgraded []upgrade
}

// upgrade pairs a chart of the input with a release that it replaces.
type upgrade struct {
	manifest.Chart
	release *helmRelease
	// subchart is set where the chart is only one part of the release's own.
	subchart bool
}

// where returns the releases that match, by name.
func (r releases) where(match func(*helmRelease) bool) []*helmRelease {
	all := slices.SortedFunc(maps.Values(r.stored), func(a, b *helmRelease) int { return cmp.Compare(a.name, b.name) })
	return slices.DeleteFunc(all, func(release *helmRelease) bool { return !match(release) })
}

// upgradesBy finds the releases that a chart would replace. documents are the chart's.
func (r releases) upgradesBy(chart manifest.Chart, documents []manifest.Document) (upgrades []upgrade) {
	sameChart := func(release *helmRelease) bool { return release.chart == chart.Name }
	sharesCRD := func(release *helmRelease) bool {
		return slices.ContainsFunc(documents, func(d manifest.Document) bool { return release.crds[d.Name()].Object != nil })
	}
	// A chart can be installed more than once, and can have been renamed. The best evidence wins.
	for _, match := range []func(*helmRelease) bool{
		func(release *helmRelease) bool { return sameChart(release) && sharesCRD(release) },
		func(release *helmRelease) bool { return sameChart(release) && len(release.crds) > 0 },
		sameChart,
		func(release *helmRelease) bool { return release.includes(chart.Name) },
		sharesCRD,
	} {
		for _, release := range r.where(match) {
			upgrades = append(upgrades, upgrade{chart, release, !sameChart(release) && release.includes(chart.Name)})
		}
		if len(upgrades) > 0 {
			break
		}
	}
	return upgrades
}

// includes reports whether one of the release's CRDs is from a chart or subchart of this name.
func (r *helmRelease) includes(chart string) bool {
	for _, document := range r.crds {
		if slices.Contains(document.Source.Charts(), chart) {
			return true
		}
	}
	return false
}
