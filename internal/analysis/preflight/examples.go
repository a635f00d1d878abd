package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/dump"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/spool"
)

// judgeExamples tries objects that today's CRDs would take, so that no change passes for want of one.
func judgeExamples(ctx context.Context, c *cluster.Cluster, candidates []*candidate, webhook string) error {
	view := spool.Over(c.View)
	defer view.Close()
	var tried []*candidate
	for _, d := range candidates {
		var objects spool.Spool
		err := d.makeExamples(ctx, c, webhook, &objects)
		if err == nil {
			err = view.Replace(ctx, c.Named(d.Name).Folder, &objects)
		}
		if objects.Close(); err != nil {
			return err
		}
		tried = append(tried, d.fresh())
	}
	assumed := c.Assuming(view)
	if _, err := assumed.Known(ctx); err != nil {
		return err
	}
	if err := judgeWays(ctx, assumed, tried, webhook); err != nil {
		return err
	}
	for i, d := range candidates {
		d.addExamples(tried[i])
		d.doubtNewChecks()
	}
	return nil
}

// addExamples adds what the samples have not shown.
func (d *candidate) addExamples(tried *candidate) {
	d.Generated, d.unrehearsed = tried.Objects, cmp.Or(d.unrehearsed, tried.unrehearsed)
	d.gaps.Add(tried.gaps...)
	bySamples := slices.Clone(d.Findings)
	for _, finding := range tried.Findings {
		covers := func(f report.Finding) bool {
			isNew := func(field report.Field) bool {
				return !slices.ContainsFunc(f.Fields, func(old report.Field) bool { return old.Path == field.Path })
			}
			asSure := f.Assumes == "" || finding.Assumes != ""
			return f.Rule == finding.Rule && f.Resource == finding.Resource && asSure && !slices.ContainsFunc(finding.Fields, isNew)
		}
		if (finding.FailsPreflight || finding.Severity != report.Info) && !slices.ContainsFunc(bySamples, covers) {
			finding.Message, finding.Generated = "(generated objects) "+finding.Message, true
			d.Findings = append(d.Findings, finding)
		}
	}
}

// makeExamples creates one object of each style through each version that is served today.
func (d *candidate) makeExamples(ctx context.Context, c *cluster.Cluster, webhook string, into *spool.Spool) error {
	change, err := newChange(c, c.Named(d.Name), d.current, d.next)
	if err != nil {
		return err
	}
	server, err := sandbox.Start(d.current, sandbox.Options{Release: c.Release().From, Webhook: webhook})
	if err != nil {
		d.cannotTell(report.Untried, "no object can be made from today's schema: "+err.Error())
		return nil //nolint:nilerr // it is a gap in the answer
	}
	resource := c.Named(d.Name)
	samples, err := firstObjects(ctx, c, resource)
	if err != nil {
		return err
	}
	today, _ := sidesOf(d.current) // newChange has read both
	next, _ := sidesOf(d.next)
	for i, v := range d.current.Versions {
		if !v.Served {
			continue
		}
		later := cmp.Or(d.next.Version(v.Name), d.next.Version(d.next.StorageVersion))
		m := maker{crd: d.current, version: v, server: server, samples: samples}
		m.root = spot{today: today[i].schema, next: next[slices.Index(d.next.Versions, later)].schema, place: change.root}
		sent, err := m.createAll(ctx, resource, into)
		if err != nil {
			return err
		}
		if unfilled := change.unfilled(m.root, sent); len(unfilled) > 0 && later.Name == v.Name {
			d.cannotTell(report.NotInSource, fmt.Sprintf("the schema of %s changes at %s, and no valid object with that could be made; add a sample",
				v.Name, some(unfilled)))
		} else if len(sent) == 0 && !d.current.Webhook {
			d.cannotTell(report.NotInSource, "no valid object of "+v.Name+" could be made; add a sample")
		}
	}
	return nil
}

func firstObjects(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource) (objects []map[string]any, err error) {
	const enough = 50
	err = c.View.Scan(ctx, source.Query{Prefix: resource.Folder, Limit: enough}, source.Each(func(record source.Record) error {
		if object, _, err := c.Decoder().Read(record.Key, record.Value).Object(); err == nil {
			objects = append(objects, object)
		}
		return nil
	}))
	return objects, err
}

// unfilled returns the places that the change narrows, and at which none of the values has anything.
func (c *change) unfilled(at spot, values []any) (paths []string) {
	switch {
	case at.today == nil || c.widens(at.today, at.next):
		return nil
	case len(values) == 0:
		return []string{placeName(at.path)}
	case at.next == nil:
		return nil
	}
	fields, inner := map[string][]any{}, []any(nil)
	for _, value := range values {
		items, _ := value.([]any)
		object, _ := value.(map[string]any)
		inner = append(inner, items...)
		for name, field := range object {
			if fields[name] = append(fields[name], field); fieldOf(at.today, name) == nil {
				inner = append(inner, field)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(at.today.Properties)) {
		paths = append(paths, c.unfilled(at.field(name), fields[name])...)
	}
	return slices.Concat(paths, c.unfilled(at.item(0), inner), c.unfilled(at.entry("*"), inner))
}

func placeName(path fieldpath.Path) string { return cmp.Or(path.AnyItem().String(), ".") }

// maker makes the objects of one version.
type maker struct {
	crd     *schema.CRD
	version *schema.Version
	server  *sandbox.Server
	root    spot
	samples []map[string]any
}

// createAll returns the objects that the API server took, as they were sent.
func (m maker) createAll(ctx context.Context, resource *cluster.Resource, into *spool.Spool) (sent []any, err error) {
	for number, style := range styles {
		f := filler{style: style, random: rand.New(rand.NewPCG(uint64(number), 0)), number: number}
		if scale := subresourcesOf(m.version).Scale; scale != nil {
			f.counts = []string{scale.SpecReplicasPath, scale.StatusReplicasPath}
		}
		object, _ := f.value(m.root).(map[string]any)
		namespace, name := "", "generated-"+m.version.Name+"-"+string(style)
		if m.crd.Namespaced {
			namespace = "default"
		}
		object = m.named(object, namespace, name)
		m.repair(ctx, object, f.random)
		var shares []map[string]any
		if share, _ := lastParts(object["spec"], fieldOf(m.root.today, "spec")).(map[string]any); style == odd && share != nil {
			shares = append(shares, m.named(map[string]any{"spec": share}, namespace, name))
		}
		stored, _, err := dump.Create(ctx, m.server, object, shares...)
		if err == nil && stored != nil {
			text, _ := utiljson.Marshal(stored) // it was JSON a moment ago
			sent, err = append(sent, object), into.Add(ctx, spool.Item{Key: []byte(resource.Key(namespace, name)), Value: text})
		}
		if err != nil {
			return nil, err
		}
	}
	return sent, nil
}

// named gives the object a label too, so that its manager owns something.
func (m maker) named(object map[string]any, namespace, name string) map[string]any {
	metadata := map[string]any{"name": name, "labels": map[string]any{"etcdscope.example/generated": "true"}}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	whole := map[string]any{}
	maps.Copy(whole, object)
	whole["apiVersion"], whole["kind"], whole["metadata"] = m.crd.Group+"/"+m.version.Name, m.crd.Kind, metadata
	return whole
}

// repair makes an object valid where it can: with a sample's value, or else by leaving something out.
func (m maker) repair(ctx context.Context, object map[string]any, random *rand.Rand) {
	const rounds = 60
	borrowed := map[fieldpath.Path]bool{}
	for range rounds {
		violations, err := validate(ctx, m.version, object)
		if err != nil || len(violations) == 0 {
			return
		}
		// The later items of a list go first, so the paths of the others stay right.
		slices.SortFunc(violations, func(a, b schema.Violation) int { return strings.Compare(string(b.Path), string(a.Path)) })
		for _, v := range slices.CompactFunc(violations, func(a, b schema.Violation) bool { return a.Path == b.Path }) {
			if !m.dropOptional(object, v.Path, random) && !m.borrow(object, v.Path, borrowed) {
				m.drop(object, v.Path, borrowed)
			}
		}
	}
}

// dropOptional is for a rule on a whole object, which often wants only one of several fields.
func (m maker) dropOptional(object map[string]any, path fieldpath.Path, random *rand.Rand) bool {
	value, _ := path.In(object)
	fields, _ := value.(map[string]any)
	kept := []string{"apiVersion", "kind", "metadata"}
	if s := m.root.follow(path).today; s != nil {
		kept = append(kept, s.Required...)
	}
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return slices.Contains(kept, name) })
	if len(optional) > 0 {
		delete(fields, optional[random.IntN(len(optional))])
	}
	return len(optional) > 0
}

func (m maker) borrow(object map[string]any, path fieldpath.Path, borrowed map[fieldpath.Path]bool) bool {
	_, hasPlace := path.Parent().In(object)
	if _, found := path.In(object); borrowed[path] || path == "" || !hasPlace || !found && path.Last().IsItem {
		return false
	}
	borrowed[path] = true
	for _, sample := range m.samples {
		if value, found := path.In(sample); found {
			path.Set(object, runtime.DeepCopyJSONValue(value))
			return true
		}
	}
	return false
}

// drop removes a value. For a required one that is missing, it removes or borrows what is around it.
func (m maker) drop(object map[string]any, path fieldpath.Path, borrowed map[fieldpath.Path]bool) {
	if _, found := path.In(object); !found {
		if path = path.Parent(); m.borrow(object, path, borrowed) {
			return
		}
	}
	if _, found := path.In(object); !found || path == "" {
		return
	}
	switch around, _ := path.Parent().In(object); around := around.(type) {
	case map[string]any:
		delete(around, path.Last().Key)
	case []any:
		path.Parent().Set(object, slices.Delete(around, path.Last().Index, path.Last().Index+1))
	}
}

// lastParts returns the last entry of each map and list whose entries have owners of their own, for a second manager to apply.
func lastParts(value any, s *props) any {
	if list, _ := value.([]any); s != nil && len(list) > 1 && s.XListType != nil && *s.XListType != "atomic" {
		return list[len(list)-1:]
	}
	object, _ := value.(map[string]any)
	if s == nil || len(object) == 0 || s.XMapType != nil && *s.XMapType == "atomic" {
		return nil
	}
	parts, names := map[string]any{}, slices.Sorted(maps.Keys(object))
	for _, name := range names {
		if part := lastParts(object[name], fieldOf(s, name)); part != nil {
			parts[name] = part
		}
	}
	if last := names[len(names)-1]; len(parts) == 0 && len(names) > 1 {
		parts[last] = object[last]
	}
	if len(parts) == 0 {
		return nil
	}
	return parts
}
