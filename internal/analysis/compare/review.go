package compare

import (
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/privilege"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Review is Stores for a part that the user names. Either store may be the one that knows a resource.
func Review(ctx context.Context, before, after *cluster.Cluster, names []string, options Options) (*Result, error) {
	for _, list := range names {
		for name := range strings.SplitSeq(list, ",") {
			now, err := query.Resources(ctx, after, name)
			earlier, _ := query.Resources(ctx, before, name)
			if err != nil && earlier == nil {
				return nil, err
			}
			for _, resource := range slices.Concat(now, earlier) {
				if !slices.Contains(options.narrowed, resource.Name) {
					options.Resources, options.narrowed = append(options.Resources, resource), append(options.narrowed, resource.Name)
				}
			}
		}
	}
	if options.Namespace != "" {
		options.narrowed = append(options.narrowed, "namespace "+options.Namespace)
	}
	if options.Selector != nil {
		options.narrowed = append(options.narrowed, "labels "+options.Selector.String())
	}
	if options.NoStatus {
		options.narrowed = append(options.narrowed, "without status")
	}
	result, err := Stores(ctx, before, after, options)
	if err != nil {
		return nil, err
	}
	var rbacKeys []string
	for change := range result.Changes() {
		if privilege.IsRBAC(change.Resource) {
			rbacKeys = append(rbacKeys, change.Key)
		}
	}
	result.doc.NewPower, err = privilege.Between(ctx, before, after, rbacKeys)
	return result, err
}

// covers takes a pair if either side is selected, or may be. The Namespace itself counts as inside it.
func (d *differingPairs) covers(p pair) bool {
	if latest := p.latest(); latest.Resource != nil && latest.Resource.Name == "namespaces" && d.Namespace != "" {
		if _, name := latest.Resource.Split(latest.Key); string(name) != d.Namespace {
			return false
		}
	} else if !query.Of(d.Namespace, d.Resources...).Covers(latest) {
		return false
	}
	for i, entry := range []cluster.Entry{p.before, p.after} {
		if entry.Key != nil && d.byLabels.Judge(d.readers[i], entry).Verdict != query.NoMatch {
			return true
		}
	}
	return false
}

// dropStatus reports whether the status was all that changed. A write of it also moves a time in managedFields.
func (d *draft) dropStatus() (nothingLeft bool) {
	all := len(d.deltas)
	inStatus := func(d delta) bool { return fieldpath.Path(d.path).Within(fieldpath.Status) }
	d.ledger.drop(d.deltas, inStatus)
	d.deltas = slices.DeleteFunc(d.deltas, inStatus)
	return d.Change.Change == report.Edited && len(d.deltas) < all && d.Unread == "" && d.Partial == "" && d.To == "" &&
		!slices.ContainsFunc(d.deltas, func(d delta) bool { return fieldpath.Path(d.path) != fieldpath.ManagedFields })
}
