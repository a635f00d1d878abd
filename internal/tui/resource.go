package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// newResource lists the objects of a resource, by any name that kubectl takes.
func newResource(name string) screen {
	all := func(*audit.Profile) bool { return true }
	again := func(ctx context.Context, r *reading) (*objectRows, line, error) { //nolint:unparam // other selections have a line to show
		resource, err := query.Resource(ctx, r.cluster, name)
		if err != nil {
			return nil, nil, refusal{err}
		}
		return selectObjects(r, resource, all), nil, nil
	}
	return newList(name, func(ctx context.Context, r *reading) (*table, error) {
		resource, err := query.Resource(ctx, r.cluster, name)
		if err != nil {
			return nil, refusal{err}
		}
		o := selectObjects(r, resource, all)
		t := o.table()
		t.title, t.empty = resource.Name, "no object is stored"
		if census := r.audit.Census(resource.Name); census != nil {
			t.above = versions(summary{Census: census, states: byResource(r.audit.States)[census.Name]})
		}
		if r.cluster.NoBytes {
			t.empty = "the source shows no object"
			t.above = append(t.above, unlistedNotes(r.audit.Source.Unlisted.About(resource.Name))...)
		}
		if resource.Type == report.Custom {
			t.actions = append(t.actions, action{hint: hint{"v", "migration"}, whole: true, open: func(int) screen { return migrationOf(resource) }})
		}
		o.addKubectl(ctx, t, resource, again)
		o.addDescent(t)
		return t, nil
	})
}

func newAllKeys() screen {
	return newList("all keys", func(_ context.Context, r *reading) (*table, error) {
		return objects(r, nil, func(*audit.Profile) bool { return true }), nil
	})
}

// definitionOf opens a custom resource's CRD.
func definitionOf(r *reading, resource *cluster.Resource) screen {
	if resource.Type != report.Custom {
		return nil
	}
	return newObject(objectRef{key: r.cluster.Named(cluster.CRDResource).Key("", resource.Name)}, storedTab)
}

// versions describes a resource, and each version of its CRD.
func versions(s summary) []line {
	facts := []render.Span{render.Strong.Of(s.Kind), render.Plain.Of(string(s.Type)), render.Plain.Of(report.Count(s.Objects, "object")), render.Plain.Of(render.Bytes(s.Bytes))}
	if s.Migration != "" {
		state := render.State(s.Resource)
		facts = append(facts, state.Tone.Of("migration: "+state.Text))
	}
	for _, state := range s.states {
		facts = append(facts, render.Plain.Of(state.Message))
	}
	if s.CRD == nil {
		return []line{dotted(append(facts, render.Plain.Of(render.StoredAs(s.Resource)))...)}
	}
	yes := func(title string, holds func(report.Version) bool) column {
		return column{title: title, cell: func(i int) line {
			if holds(s.Versions[i]) {
				return plain("yes")
			}
			return toned(render.Faint, "no")
		}}
	}
	return append([]line{dotted(facts...)}, small([]column{
		{title: "version", cell: func(i int) line {
			glyph := versionGlyph(s.Versions[i])
			return toned(glyph.Tone, glyph.Text+" "+s.Versions[i].Name)
		}},
		yes("in CRD", func(v report.Version) bool { return v.Defined }),
		yes("served", func(v report.Version) bool { return v.Served }),
		yes("storage", func(v report.Version) bool { return v.Name == s.StorageVersion }),
		yes("in storedVersions", func(v report.Version) bool { return slices.Contains(s.StoredVersions, v.Name) }),
		countColumn("objects", func(i int) int64 { return int64(s.Versions[i].Objects) }),
	}, len(s.Versions))...)
}

// nameIn is an object's "namespace/name", or its key if no resource is given.
func nameIn(resource *cluster.Resource, key string) string {
	if resource == nil {
		return key
	}
	return strings.TrimPrefix(key, resource.Folder)
}
