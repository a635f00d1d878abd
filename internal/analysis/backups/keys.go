package backups

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// oldValues finds what lies under a key that no live value needs. It goes by headers, and decrypts nothing.
type oldValues struct {
	live sets.Set[crypt.Label]
	// headers start the values under the live keys, whose names may hold colons.
	headers [][]byte
	// guarded has the folders of the resources that should hold no plaintext, and hold none live.
	guarded [][]byte
	retired map[string]*report.RetiredKey
}

func (r *reading) surveyKeys(ctx context.Context, c *cluster.Cluster, audited *audit.Result) error {
	old := &oldValues{live: sets.New[crypt.Label](), retired: map[string]*report.RetiredKey{}}
	for _, census := range audited.Resources {
		encrypted := census.Select(func(p *audit.Profile) bool { return p.Encryption.Provider != "" })
		for _, p := range encrypted.Profiles {
			old.live.Insert(p.Encryption)
		}
		if object.ShouldBeEncrypted(census.Name, c.Keys, encrypted.Count > 0) {
			r.Plaintext += census.Objects - encrypted.Count
			if encrypted.Count == census.Objects {
				old.guarded = append(old.guarded, []byte(census.Of.Folder))
			}
		}
	}
	if audited.Census("secrets") == nil {
		old.guarded = append(old.guarded, []byte(c.Named("secrets").Folder))
	}
	names, ids := sets.New[string](), sets.New[string]()
	for label := range old.live {
		names.Insert(label.Key)
		if ids.Insert(label.KeyID); label.KeyID == "" {
			old.headers = append(old.headers, label.Header())
		}
	}
	r.Keys, r.KeyIDs = sets.List(names.Delete("")), sets.List(ids.Delete(""))

	err := c.View.History(ctx, source.Query{}, source.Each(func(record source.Record) error {
		if retired := old.keyOf(record); retired != nil {
			retired.InHistory++
		}
		return nil
	}))
	err = cmp.Or(err, old.countFreePages(ctx, c.Store))
	for _, name := range slices.Sorted(maps.Keys(old.retired)) {
		r.Retired = append(r.Retired, *old.retired[name])
	}
	return err
}

func (o *oldValues) countFreePages(ctx context.Context, store source.Store) error {
	salvager, ok := store.(source.Salvager)
	if !ok {
		return nil
	}
	remnants, err := salvager.Remnants(ctx)
	for _, record := range remnants {
		if retired := o.keyOf(record); retired != nil {
			retired.InFreePages++
		}
	}
	return err
}

// keyOf returns nil for a record that is under no retired key.
func (o *oldValues) keyOf(record source.Record) *report.RetiredKey {
	name := crypt.Identity
	switch {
	case len(record.Value) == 0:
		return nil
	case crypt.Encrypted(record.Value):
		if startsWithAny(record.Value, o.headers) {
			return nil
		}
		label := crypt.LabelOf(record.Value)
		if name = cmp.Or(label.KeyID, label.Key); name == "" || o.live.Has(label) {
			return nil
		}
	case !startsWithAny(record.Key, o.guarded) || record.Origin.Doubts&source.Torn != 0 && len(record.Value) < len("k8s:enc:"):
		return nil
	}
	if o.retired[name] == nil {
		o.retired[name] = &report.RetiredKey{Key: name}
	}
	return o.retired[name]
}

func startsWithAny(text []byte, starts [][]byte) bool {
	for _, start := range starts {
		if bytes.HasPrefix(text, start) {
			return true
		}
	}
	return false
}
