package audit

import (
	"cmp"
	"errors"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// examineDefaults finds what a read adds to a built-in.
func (w *worker) examineDefaults(entry *cluster.Entry, value *decode.Value) {
	defaults, err := w.defaultsOf(entry, value)
	// Other rules tell of a missing type.
	if w.draft.Effect.Defaulted = defaults; err != nil && !errors.Is(err, builtin.ErrNoType) {
		w.draft.Error = "a read of it fails: " + err.Error()
	}
}

func (w *worker) defaultsOf(entry *cluster.Entry, value *decode.Value) (defaults []schema.Default, err error) {
	resource := *w.resource
	resource.Server.Defaults = cmp.Or(w.upgradedDefaults, resource.Server.Defaults)
	plain := value.Plain
	if resource.Name == cluster.CRDResource && value.Encoding == decode.JSON {
		plain = schema.WithoutSchemas(plain) // they are nearly all of it, and a read adds nothing to them
	}
	read, err := resource.Server.Read(plain)
	if err != nil {
		return nil, err
	}
	effect, err := read.Effect()
	if err != nil || len(effect.Defaulted) == 0 || object.SecrecyOf(w.resource, value) == object.Public {
		return effect.Defaulted, err
	}
	// A default can be a copy of another field, so that of a secret object must be masked.
	masked, err := object.Open(w.cluster.Decoder(), cluster.Entry{Record: entry.Record, Resource: &resource}, false).ReadUnconverted()
	for _, d := range masked.Defaulted {
		defaults = append(defaults, schema.Default(d))
	}
	return defaults, err
}
