package preflight

import (
	"context"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/source"
)

// tryFor returns the verdict on the class of a stored object. Only a pass is taken from its short copy.
func (t *trial) tryFor(ctx context.Context, record source.Record, how sorting) verdict {
	decoder, signer := t.cluster.Decoder(), t.newSigner()
	namespace, _ := t.resource.Split(record.Key)
	classOf := func(record source.Record) uint64 {
		return signer.sign(ctx, decoder.Read(record.Key, record.Value), namespace, false)
	}
	short := record
	if !how.singly && how.refine == nil {
		short.Value = t.shortCopy(decoder.Read(record.Key, record.Value))
		if short.Value != nil && classOf(short) == classOf(record) {
			if v := t.try(ctx, short); len(v.harms) == 0 && v.untried == "" && !v.masked {
				return v
			}
		}
	}
	return t.try(ctx, record)
}

// shortCopy returns a large object as JSON, cut where the change does not touch it, and otherwise nil.
func (c *change) shortCopy(value *decode.Value) []byte {
	const large = 16 << 10
	if len(value.Body()) < large {
		return nil
	}
	object, _, err := value.Object()
	if err != nil {
		return nil
	}
	short, _ := utiljson.Marshal(sandbox.Shorten(object, c.root.mayCut)) // it was JSON a moment ago
	return short
}

// mayCut reports whether a list has one owner, no rule can read it, and all schemas agree on it.
func (p *place) mayCut(list fieldpath.Path) bool {
	for step := range list.Steps() {
		if p == nil || p.constrained {
			return false
		}
		p = p.below(step)
	}
	return p != nil && !p.constrained && p.alike && isAtomic(p.schema)
}
