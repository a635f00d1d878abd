package preflight

import (
	"cmp"
	"context"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/spool"
)

// way is one way in which etcd may hold the objects that a source shows.
type way struct {
	version *schema.Version
	props   *props
	// bare leaves out each value that equals its default and has no owner.
	bare bool
}

// judgeWays judges the candidates in each way. All of them are in their first way at once, then in their second, and so on.
func judgeWays(ctx context.Context, c *cluster.Cluster, candidates []*candidate, webhook string) error {
	var rounds []*round
	defer func() {
		for _, r := range rounds {
			r.view.Close()
		}
	}()
	take := func(number int) *round {
		if number == len(rounds) {
			rounds = append(rounds, &round{view: spool.Over(c.View)})
		}
		return rounds[number]
	}
	outcomes := map[*candidate][]outcomeOfWay{}
	for _, d := range candidates {
		add := func(assumes string, objects *spool.Spool) error {
			r, fresh := take(len(outcomes[d])), d.fresh()
			r.candidates, outcomes[d] = append(r.candidates, fresh), append(outcomes[d], outcomeOfWay{fresh, assumes})
			if objects == nil {
				return nil
			}
			return r.view.Replace(ctx, c.Named(d.Name).Folder, objects)
		}
		if err := d.eachWay(ctx, c, add); err != nil {
			return err
		}
	}
	for _, r := range rounds {
		assumed := c.Assuming(r.view)
		if _, err := assumed.Known(ctx); err != nil {
			return err
		}
		if err := judgeObjects(ctx, assumed, r.candidates, webhook); err != nil {
			return err
		}
	}
	for _, d := range candidates {
		d.join(outcomes[d])
	}
	return nil
}

type round struct {
	view       *spool.Overlay
	candidates []*candidate
}

type outcomeOfWay struct {
	*candidate
	assumes string
}

// fresh returns the candidate with nothing found yet.
func (d *candidate) fresh() *candidate {
	return &candidate{Candidate: report.Candidate{Name: d.Name}, current: d.current, next: d.next}
}

// eachWay gives the objects of each way that differs from those before it.
func (d *candidate) eachWay(ctx context.Context, c *cluster.Cluster, add func(assumes string, objects *spool.Spool) error) error {
	ways, err := waysOf(d.current)
	if err != nil || len(ways) == 0 {
		return cmp.Or(err, add("", nil))
	}
	tried, err := d.worthTrying(c, ways)
	if err != nil {
		return err
	}
	met := map[uint64]bool{}
	for _, w := range tried {
		var objects spool.Spool
		digest, err := w.store(ctx, c, d, ways, &objects)
		if err == nil && !met[digest] {
			met[digest] = true
			err = add(w.words(d.current), &objects)
		}
		if objects.Close(); err != nil {
			return err
		}
	}
	return nil
}

// worthTrying leaves out the ways that the change cannot tell from the first.
func (d *candidate) worthTrying(c *cluster.Cluster, ways []way) ([]way, error) {
	if untouched(d.current, d.next) {
		return ways[:1], nil
	}
	change, err := newChange(c, c.Named(d.Name), d.current, d.next)
	switch {
	case err != nil:
		return nil, err
	case change.onlyAdds() && len(d.changes()) == 0:
		return ways[:1], nil
	case change.root.anywhere(func(p *place) bool { return len(p.defaults) > 0 }):
		return ways, nil
	}
	return slices.DeleteFunc(slices.Clone(ways), func(w way) bool { return w.bare }), nil
}

func waysOf(crd *schema.CRD) (ways []way, err error) {
	sides, err := sidesOf(crd)
	if err != nil || crd == nil {
		return nil, err
	}
	for _, name := range slices.Backward(crd.StoredVersions) { // the newest is last
		if v := crd.Version(name); v != nil {
			props := sides[slices.Index(crd.Versions, v)].schema
			ways = append(ways, way{v, props, false}, way{v, props, true})
		}
	}
	return ways, nil
}

func (w way) words(crd *schema.CRD) string {
	var parts []string
	if len(crd.StoredVersions) > 1 {
		parts = append(parts, "they are stored as "+w.version.Name)
	}
	if w.bare {
		parts = append(parts, "etcd lacks the defaults that nobody owns")
	}
	return cmp.Or(strings.Join(parts, ", and "), "etcd holds their defaults")
}

// store writes each object as it is stored in this way. One that cannot be gets another of the ways, or stays as it is shown.
func (w way) store(ctx context.Context, c *cluster.Cluster, d *candidate, all []way, into *spool.Spool) (digest uint64, err error) {
	choices := slices.Concat([]way{w, {w.version, w.props, false}}, all)
	decoder := c.Decoder()
	err = c.View.Scan(ctx, source.Query{Prefix: c.Named(d.Name).Folder}, source.Each(func(record source.Record) error {
		value := decoder.Read(record.Key, record.Value)
		item := spool.Item{Key: record.Key, Value: record.Value, Revision: record.ModRevision}
		_, version := cluster.SplitAPIVersion(value.APIVersion)
		if at := d.current.Version(version); at != nil && (w.bare || at != w.version) {
			shown, _, _ := value.Object() // the audit tells of one that cannot be decoded
			for i := 0; shown != nil && i < len(choices); i++ {
				if stored, possible := choices[i].hold(d.current, shown, at); possible {
					item.Value, shown = storedJSON(stored, item.Value), nil
				}
			}
		}
		digest = mix(digest, maphash.Bytes(seed, item.Value))
		return into.Add(ctx, item)
	}))
	return digest, err
}

func storedJSON(stored map[string]any, shown []byte) []byte {
	if stored == nil {
		return shown
	}
	text, _ := utiljson.Marshal(stored) // it was JSON a moment ago
	return text
}

// hold returns what etcd would hold of an object, or nil if that is the object itself.
// That is possible if a read of it gives what the source shows.
func (w way) hold(crd *schema.CRD, shown map[string]any, at *schema.Version) (stored map[string]any, possible bool) {
	stored = runtime.DeepCopyJSON(shown)
	stored["apiVersion"] = crd.Group + "/" + w.version.Name
	if w.bare {
		var sets []map[string]any
		for _, m := range managersOf(shown) {
			sets = append(sets, m.fields)
		}
		dropDefaults(stored, w.props, sets)
	}
	if reflect.DeepEqual(stored, shown) {
		return nil, true
	}
	read, _, err := w.version.Read(stored)
	if err == nil {
		read, _, err = w.version.Convert(read, at)
	}
	if err != nil {
		return nil, false
	}
	// A read tidies the metadata, which is the same in every way.
	read["metadata"] = shown["metadata"]
	return stored, reflect.DeepEqual(read, shown)
}

// dropDefaults removes from a value what a read would put back. sets has each manager's fields within it.
func dropDefaults(value any, s *props, sets []map[string]any) {
	if s == nil {
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropDefaults(item, itemsOf(s), ownersOfItem(sets, item))
		}
	case map[string]any:
		for name := range value {
			field, owners := fieldOf(s, name), ownersOf(sets, name)
			dropDefaults(value[name], cmp.Or(field, othersOf(s)), owners)
			if field != nil && owners == nil && isDefault(value[name], field) {
				delete(value, name)
			}
		}
	}
}

func ownersOf(sets []map[string]any, field string) (inner []map[string]any) {
	for _, set := range sets {
		if fields, owned := set["f:"+field].(map[string]any); owned {
			inner = append(inner, fields)
		}
	}
	return inner
}

func ownersOfItem(sets []map[string]any, item any) (inner []map[string]any) {
	for _, set := range sets {
		for member, fields := range set {
			var key any
			fields, isSet := fields.(map[string]any)
			if isSet && strings.HasPrefix(member, "k:") && utiljson.Unmarshal([]byte(member[2:]), &key) == nil && hasKey(item, key) {
				inner = append(inner, fields)
			}
		}
	}
	return inner
}

// isDefault takes a value whose own defaults are dropped.
func isDefault(value any, s *props) bool {
	var fallback any
	if s.Default == nil || utiljson.Unmarshal(s.Default.Raw, &fallback) != nil {
		return false
	}
	dropDefaults(fallback, s, nil)
	return reflect.DeepEqual(value, fallback)
}

// join takes what each way has found. A finding of only some ways says what it assumes, and then leaves
// the result unknown. That is unless every way fails, by whatever finding.
func (d *candidate) join(outcomes []outcomeOfWay) {
	d.Objects, d.Untouched = outcomes[0].Objects, outcomes[0].Untouched
	inAll := func(has func(outcomeOfWay) bool) bool {
		return !slices.ContainsFunc(outcomes, func(o outcomeOfWay) bool { return !has(o) })
	}
	allFail := inAll(func(o outcomeOfWay) bool { return slices.ContainsFunc(o.Findings, report.Finding.StopsPreflight) })
	for _, o := range outcomes {
		d.gaps.Add(o.gaps...)
		d.unrehearsed = cmp.Or(d.unrehearsed, o.unrehearsed)
		for _, finding := range o.Findings {
			same := func(f report.Finding) bool { return f.Rule == finding.Rule && f.Resource == finding.Resource }
			if slices.ContainsFunc(d.Findings, same) {
				continue
			}
			if !inAll(func(o outcomeOfWay) bool { return slices.ContainsFunc(o.Findings, same) }) {
				if finding = assuming(finding, o.assumes); allFail {
					finding.Assumes = ""
				}
			}
			d.Findings = append(d.Findings, finding)
		}
	}
	for _, warning := range outcomes[0].Warnings {
		// An object that a webhook has converted stays as it is shown, at a version that may never have been stored.
		if !strings.HasPrefix(warning, "unlisted-version") && inAll(func(o outcomeOfWay) bool { return slices.Contains(o.Warnings, warning) }) {
			d.Warnings = append(d.Warnings, warning)
		}
	}
}
