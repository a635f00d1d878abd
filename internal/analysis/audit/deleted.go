package audit

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/query"
)

// Deleted describes the last values of the deleted objects that the options cover. No rule judges them.
func Deleted(ctx context.Context, c *cluster.Cluster, options Options) (*Result, error) {
	r, decoder := &Result{cluster: c, options: options, Objects: &Index{}}, c.Decoder()
	selection := query.Of(options.Namespace, options.Resources...)
	selection.Deleted = true
	_, err := query.Visit(ctx, c, selection, nil, func(item query.Item, _ struct{}) {
		p := &Profile{Resource: item.Resource, Listed: true, Encoding: decode.Unknown}
		if !item.Gone.Recoverable() {
			p.Error = "compaction has taken its last value"
		} else if item.Resource != nil {
			p.Describe(decoder.Read(item.Key, item.Value))
		}
		p.add(item.Key, len(item.Value))
		r.Objects.add(item.Record, p, nil)
		r.Profiles, r.gone = append(r.Profiles, p), append(r.gone, *item.Gone)
	})
	return r, err
}
