// Package privilege says which changes grant or use power. It is a short list for a review, and no scanner.
//
// It looks into hidden objects too. Of those it repeats no name and no value, but says only what they do.
package privilege

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

const (
	clusterRoles = "clusterroles." + rbacv1.GroupName
	roles        = "roles." + rbacv1.GroupName
)

// rbac has the roles before the bindings that need them.
var rbac = []string{clusterRoles, roles, "clusterrolebindings." + rbacv1.GroupName, "rolebindings." + rbacv1.GroupName}

var watched = append(slices.Clone(rbac),
	"pods", "replicationcontrollers", "deployments.apps", "replicasets.apps", "daemonsets.apps", "statefulsets.apps",
	"jobs.batch", "cronjobs.batch", "secrets", "certificatesigningrequests.certificates.k8s.io",
	"mutatingwebhookconfigurations.admissionregistration.k8s.io", "validatingwebhookconfigurations.admissionregistration.k8s.io",
)

// IsRBAC reports whether a resource is a role or a binding.
func IsRBAC(resource string) bool { return slices.Contains(rbac, resource) }

// Write names a write.
type Write struct {
	Key      string
	Revision int64
}

// Found is the power in a history.
type Found struct {
	Power    map[Write][]string
	Coverage report.Coverage
}

// In judges some of a cluster's writes. It holds no value longer than it takes to read it.
func In(ctx context.Context, c *cluster.Cluster, writes report.Moments) (Found, error) {
	asked, last := map[Write]bool{}, map[string]*holding{}
	for w := range writes.All {
		if slices.Contains(watched, w.Resource) {
			asked[Write{w.Key, w.Revision}], last[w.Key] = true, &holding{}
		}
	}
	found, reader, known := Found{Power: map[Write][]string{}}, query.NewReader(c, true), roleHistory{}
	visit := func(entry cluster.Entry) error {
		write := Write{string(entry.Key), entry.ModRevision}
		before, isRole := last[write.Key], entry.Resource == c.Named(roles) || entry.Resource == c.Named(clusterRoles)
		if before == nil && !isRole {
			return nil
		}
		now := read(c, reader, entry)
		if isRole {
			known.add(entry, now)
		}
		if before == nil {
			return nil
		}
		if asked[write] {
			found.add(write, now, now.gainOver(*before, known.at(write.Revision)))
		}
		*before = now
		return nil
	}
	for _, name := range watched {
		found.Coverage.Add(query.Coverage(report.Source{}, c.Named(name))...)
		if err := c.History(ctx, source.Query{Prefix: c.Named(name).Folder}, visit); err != nil {
			return found, err
		}
	}
	return found, nil
}

func (f *Found) add(write Write, now holding, gain []string) {
	if now.gap != nil {
		f.Coverage.AddObjects(*now.gap, 1, write.Key)
	}
	if gain != nil {
		f.Power[write] = gain
	}
}

// Between says what the roles and bindings under some keys allow in after that they did not in before.
func Between(ctx context.Context, before, after *cluster.Cluster, keys []string) (grants []report.NewPower, err error) {
	live := func(c *cluster.Cluster) func(key string) holding {
		reader, seen := query.NewReader(c, true), map[string]holding{}
		return func(key string) holding {
			if _, ok := seen[key]; !ok && err == nil {
				seen[key] = holding{}
				err = c.Scan(ctx, source.Query{Key: key}, func(entry cluster.Entry) error {
					seen[key] = read(c, reader, entry)
					return nil
				})
			}
			return seen[key]
		}
	}
	was, is := live(before), live(after)
	for _, key := range keys {
		if gain := is(key).gainOver(was(key), is); gain != nil {
			grants = append(grants, report.NewPower{Key: key, Power: gain})
		}
	}
	return grants, err
}

// power is one thing that an object allows or does. detail is stored text, and tells two of a sort apart.
type power struct{ what, detail string }

// holding is the power in one value. The zero value is that of an object that does not exist.
type holding struct {
	exists, hidden bool
	gap            *report.Gap // set if the value cannot be read
	powers         []power
	// use changes when the same power is put to another use, as by another image.
	use    string
	isRole bool
	// gathers is a role's aggregationRule. A controller copies the rules later, so that write does not name who asked.
	gathers string
	binding *binding
}

func read(c *cluster.Cluster, reader *query.Reader, entry cluster.Entry) holding {
	if entry.Deleted || entry.Resource == nil {
		return holding{}
	}
	served, err := reader.Serve(entry, registry.ServedVersion(entry.Resource))
	if err != nil {
		return holding{exists: true, gap: new(query.GapOf(reader.Open(entry)))}
	}
	h := holdingOf(c, served.Item)
	h.exists = true
	h.hidden = (h.powers != nil || h.binding != nil) && reader.Open(entry).Secrecy() != object.Public
	return h
}

// gainOver words what is new. role finds a role by its key.
func (h holding) gainOver(before holding, role func(key string) holding) []string {
	if h.binding != nil {
		return h.bindingGain(before, role)
	}
	gained := newPowers(h.powers, before.powers)
	if h.use != before.use {
		gained = h.powers
	}
	if h.gathers != "" && h.gathers != before.gathers {
		gained = append(gained, power{what: "whatever the roles that it aggregates allow"})
	}
	if h.isRole && gained != nil {
		return []string{"allows: " + allowance(gained, h.hidden)}
	}
	return words(gained, h.hidden)
}

// newPowers leaves out those that were there before, also without the limit that a detail sets.
func newPowers(now, before []power) (gained []power) {
	had := map[power]bool{}
	for _, p := range before {
		had[p] = true
	}
	for _, p := range now {
		if !had[p] && !had[power{what: p.what}] && !had[everything] {
			gained, had[p] = append(gained, p), true
		}
	}
	return gained
}

// mostNames is how many names a sentence lists.
const mostNames = 5

// words has a phrase for each sort of power.
func words(powers []power, hidden bool) (phrases []string) {
	var sorts []string
	details := map[string][]string{}
	for _, p := range powers {
		if details[p.what] == nil {
			sorts = append(sorts, p.what)
		}
		details[p.what] = append(details[p.what], p.detail)
	}
	for _, what := range sorts {
		if !hidden && !slices.Contains(details[what], "") {
			what += " (" + report.Some(slices.Compact(slices.Sorted(slices.Values(details[what]))), mostNames) + ")"
		}
		phrases = append(phrases, what)
	}
	return phrases
}
