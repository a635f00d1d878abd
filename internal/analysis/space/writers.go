package space

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
)

// writers names the writer of each record of a history. Each key's records must come oldest first.
type writers struct {
	decoder   *decode.Decoder
	compacted int64
	// scaled has the last record of each key that a write to /scale has left an entry in, by the key's hash.
	scaled map[uint64]scaledRecord
}

type scaledRecord struct {
	scaler             string
	generation, newest int64
}

// of returns the manager whose entry in managedFields is the newest. Times are whole seconds, so it names all that
// share the newest. An entry from /scale has no time: it wrote the record in which it is new, or which has a new spec and no new time.
func (w *writers) of(entry *cluster.Entry) string {
	key := maphash.Bytes(seed, entry.Key)
	before := w.scaled[key]
	delete(w.scaled, key)
	switch {
	case entry.Resource == nil:
		return otherKeys
	case entry.Deleted:
		return deletions
	}
	value := w.decoder.Read(entry.Key, entry.Value)
	if value.Sealed != "" || value.Err != nil {
		return unread
	}
	var names []string
	now := scaledRecord{generation: value.Meta.Generation}
	for _, manager := range object.Stamps(entry.Resource, value).Managers {
		if manager.Subresource == "scale" && manager.Time == 0 {
			now.scaler = manager.Name
		}
		if manager.Time > now.newest {
			names, now.newest = names[:0], manager.Time
		}
		if manager.Time == now.newest {
			names = append(names, manager.Name)
		}
	}
	if now.scaler != "" {
		w.scaled[key] = now
		hasBefore := entry.ModRevision > max(w.compacted, entry.CreateRevision)
		if hasBefore && (now.scaler != before.scaler || now.generation > before.generation && now.newest == before.newest) {
			return now.scaler
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(slices.Compact(names), " or "), noManager)
}
