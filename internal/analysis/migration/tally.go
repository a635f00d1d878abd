package migration

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// storedObject is a custom object that could be read. Only content may be kept.
type storedObject struct {
	source.Record
	value   *decode.Value
	version string
	content map[string]any
}

// eachObject builds the objects of a resource that are stored at a wanted version, in key order.
func eachObject(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource, wanted func(version string) bool, visit func(storedObject) error) error {
	decoder := c.Decoder()
	return c.View.Scan(ctx, source.Query{Prefix: resource.Folder}, source.Each(func(record source.Record) error {
		value := decoder.Read(record.Key, record.Value)
		_, version := cluster.SplitAPIVersion(value.APIVersion)
		if value.Sealed != "" || resource.Damage(value) != nil || !wanted(version) {
			return nil //nolint:nilerr // the audit counts what cannot be read
		}
		content, _, err := value.Object()
		if err != nil {
			return err
		}
		return visit(storedObject{record, value, version, content})
	}))
}

// tally counts the objects that have one kind of trouble.
type tally struct {
	objects int
	keys    []string // the first report.MaxKeys
	example string   // what is wrong with the first
	paths   map[fieldpath.Path]int
}

func (t *tally) add(key, what string) {
	if t.objects++; t.objects <= report.MaxKeys {
		t.keys = append(t.keys, key)
	}
	t.example = cmp.Or(t.example, what)
}

// addPaths counts an object if it has any.
func (t *tally) addPaths(key string, paths []fieldpath.Path) {
	if len(paths) == 0 {
		return
	}
	if t.add(key, ""); t.paths == nil {
		t.paths = map[fieldpath.Path]int{}
	}
	own := map[fieldpath.Path]bool{}
	for _, path := range paths {
		own[path.AnyItem()] = true
	}
	for path := range own {
		t.paths[path]++
	}
}

// commonest returns the paths by their count.
func (t *tally) commonest() []fieldpath.Path {
	return slices.SortedFunc(maps.Keys(t.paths), func(a, b fieldpath.Path) int { return cmp.Or(cmp.Compare(t.paths[b], t.paths[a]), cmp.Compare(a, b)) })
}

func (t *tally) somePaths() string { return report.Some(fieldpath.Strings(t.commonest()), 5) }

// fill gives a finding these objects.
func (t *tally) fill(finding report.Finding) report.Finding {
	finding.Count, finding.Keys = t.objects, t.keys
	for _, path := range t.commonest()[:min(len(t.paths), report.MaxKeys)] {
		finding.Fields = append(finding.Fields, report.Field{Path: path, Count: t.paths[path]})
	}
	return finding
}
