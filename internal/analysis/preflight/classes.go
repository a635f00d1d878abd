package preflight

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// class is objects that a change cannot tell apart. What it does to the first, it does to all.
type class struct {
	// coarse is the signature of what the change touches in them.
	coarse  uint64
	objects int
	keys    []string // the first report.MaxKeys
}

// sorting says how finely to sort objects into classes.
type sorting struct {
	// singly gives each object a class of its own, since a webhook can tell any two apart.
	singly bool
	// refine, if set, takes only the objects of these coarse classes, and sorts them by their whole shape.
	refine map[uint64]bool
}

// classify returns the classes of the objects that can be read, in the order of their first keys.
func (c *change) classify(ctx context.Context, how sorting) (classes []*class, err error) {
	type signed struct {
		key               []byte
		coarse, signature uint64
	}
	newWorker := func() func([]cluster.Entry) ([]signed, error) {
		decoder, signer := c.cluster.Decoder(), c.newSigner()
		return func(entries []cluster.Entry) ([]signed, error) {
			batch := make([]signed, 0, len(entries))
			for _, entry := range entries {
				value := decoder.Read(entry.Key, entry.Value)
				if value.Sealed != "" || c.resource.Damage(value) != nil {
					continue // the audit has counted it
				}
				namespace, _ := c.resource.Split(entry.Key)
				o := signed{key: entry.Key, coarse: signer.sign(ctx, value, namespace, false)}
				switch {
				case how.singly:
					o.signature = maphash.Bytes(seed, entry.Key)
				case how.refine == nil:
					o.signature = o.coarse
				case how.refine[o.coarse]:
					o.signature = mix(o.coarse, signer.sign(ctx, value, namespace, true))
				default:
					continue
				}
				batch = append(batch, o)
			}
			return batch, ctx.Err()
		}
	}
	bySignature := map[uint64]*class{}
	err = cluster.Map(ctx, c.cluster, c.resource.Folder, newWorker, func(batch []signed) error {
		for _, o := range batch {
			group := bySignature[o.signature]
			if group == nil {
				group = &class{coarse: o.coarse}
				bySignature[o.signature], classes = group, append(classes, group)
			}
			if group.objects++; group.objects <= report.MaxKeys {
				group.keys = append(group.keys, string(o.key))
			}
		}
		return nil
	})
	return classes, err
}

// tried is a class and the verdict on it.
type tried struct {
	*class
	verdict
}

// tryAll tries one object of each class. Where that one fails a request even today, the class is split, and tried again.
func (c *change) tryAll(ctx context.Context, webhook string, singly bool) ([]tried, error) {
	round := func(how sorting) (results []tried, err error) {
		classes, err := c.classify(ctx, how)
		if err != nil {
			return nil, err
		}
		newWorker := func() func([]*class) ([]tried, error) {
			t := c.newTrial(webhook)
			return func(batch []*class) (results []tried, _ error) {
				for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
					first, _, err := source.Get(ctx, c.cluster.View, batch[i].keys[0])
					if err != nil {
						return nil, err
					}
					results = append(results, tried{batch[i], t.tryFor(ctx, first, how)})
				}
				return results, ctx.Err()
			}
		}
		// Each worker compiles both CRDs, which a few classes do not repay.
		const classesAtOnce = 16
		err = parallel.Ordered(ctx, parallel.Batches(slices.Values(classes), classesAtOnce), newWorker, func(batch []tried) error {
			results = append(results, batch...)
			return nil
		})
		return results, err
	}
	results, err := round(sorting{singly: singly})
	masked := map[uint64]bool{}
	results = slices.DeleteFunc(results, func(r tried) bool {
		if r.masked && r.objects > 1 {
			masked[r.coarse] = true
		}
		return masked[r.coarse]
	})
	if err != nil || len(masked) == 0 {
		return results, err
	}
	refined, err := round(sorting{refine: masked})
	return append(results, refined...), err
}
