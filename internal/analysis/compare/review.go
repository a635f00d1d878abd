package compare

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Review is Stores for a part that the user names. Either store may be the one that knows a resource.
func Review(ctx context.Context, before, after *cluster.Cluster, names []string, options Options) (*Result, error) {
	for _, list := range names {
		for name := range strings.SplitSeq(list, ",") {
			resource, err := after.Resolve(ctx, name)
			if err != nil {
				if resource, _ = before.Resolve(ctx, name); resource == nil {
					return nil, err
				}
			}
			options.Resources, options.narrowed = append(options.Resources, resource), append(options.narrowed, resource.Name)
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
	return Stores(ctx, before, after, options)
}

// covers takes a pair if either side is selected, or may be.
func (o *Options) covers(decoders [2]*decode.Decoder, p pair) bool {
	if o.Namespace != "" && !o.inNamespace(p.latest()) {
		return false
	}
	if o.Selector == nil {
		return true
	}
	for i, entry := range []cluster.Entry{p.before, p.after} {
		if matches, known := listing.Selects(o.Selector, decoders[i], entry); matches || !known {
			return true
		}
	}
	return false
}

// inNamespace counts the Namespace itself too. As in kubectl, it does not narrow a cluster-wide resource that was named.
func (o *Options) inNamespace(entry cluster.Entry) bool {
	if entry.Resource == nil {
		return false
	}
	namespace, name := entry.Resource.Split(entry.Key)
	if entry.Resource.Name == "namespaces" {
		return string(name) == o.Namespace
	}
	return string(namespace) == o.Namespace || len(namespace) == 0 && len(o.Resources) > 0
}

// dropStatus reports whether the status was all that changed. A write of it also moves a time in managedFields.
func (d *draft) dropStatus() (nothingLeft bool) {
	all := len(d.deltas)
	d.deltas = slices.DeleteFunc(d.deltas, func(d delta) bool { return fieldpath.Path(d.path).Within(fieldpath.Status) })
	return d.Change.Change == report.Edited && len(d.deltas) < all && d.Unread == "" && d.Partial == "" && d.To == "" &&
		!slices.ContainsFunc(d.deltas, func(d delta) bool { return fieldpath.Path(d.path) != fieldpath.ManagedFields })
}

// objects returns both states, masked, and without managedFields.
func (w *worker) objects(p pair) *report.Objects {
	shown := &report.Objects{}
	states := [2]*map[string]any{&shown.Old, &shown.New}
	for i, entry := range []cluster.Entry{p.before, p.after} {
		if entry.Key != nil {
			o := object.Open([]*decode.Decoder{w.before, w.after}[i], entry, false)
			if *states[i] = o.Stored(); o.Err != nil {
				return &report.Objects{NotShown: o.Err.Error()}
			}
		}
	}
	if p.before.Key != nil && p.after.Key != nil {
		// Masked together, so that what is secret in one is hidden in both, and a changed value shows as changed.
		before, after := readSide(w.before, p.before), readSide(w.after, p.after)
		both, _, err := object.Pair(after.key, before.Value, after.Value, w.masking.of(before, after))
		if err != nil {
			return &report.Objects{NotShown: "it cannot be decoded"}
		}
		shown.Old, shown.New = both[0], both[1]
	}
	for _, state := range states {
		*state = maps.Clone(*state)
		if metadata, ok := (*state)["metadata"].(map[string]any); ok {
			metadata = maps.Clone(metadata)
			delete(metadata, "managedFields")
			(*state)["metadata"] = metadata
		}
		if w.noStatus {
			delete(*state, "status")
		}
	}
	return shown
}
