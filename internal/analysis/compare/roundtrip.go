package compare

import (
	"encoding/json"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/webhook"
)

// RoundTrip returns the paths that a rehearsed migration would take from an object, or give another value.
// What it adds is no harm, and neither is a list in another order.
func RoundTrip(trip webhook.Trip) (lost, changed []fieldpath.Path, err error) {
	var documents [2][]byte
	for i, object := range []map[string]any{trip.Before, trip.After} {
		if documents[i], err = json.Marshal(object); err != nil {
			return nil, nil, err
		}
	}
	d := differ{listKeys: trip.Version.ListKeys}
	for _, delta := range d.diff(documents[0], documents[1]) {
		switch path := fieldpath.Path(delta.path); {
		case isNull(delta.old):
		case delta.effect == report.FieldRemoved && !trip.Effect.IsDefaulted(path):
			lost = append(lost, path)
		// Webhooks keep what one version lacks in an annotation, and write it anew on each way.
		case delta.effect == report.FieldChanged && !path.Within(fieldpath.Annotations):
			changed = append(changed, path)
		}
	}
	return lost, changed, nil
}
