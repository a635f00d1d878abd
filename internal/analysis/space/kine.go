package space

import (
	"hash/maphash"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
)

// oldValueRow stands among the fields for the copies that kine keeps.
const oldValueRow = "(kine's old_value)"

// kineCopies has the size of each key's latest value, by the key's hash. Every row of kine repeats
// the value before it in old_value, and the row of a deletion holds that value twice.
type kineCopies map[uint64]int64

// bytesIn returns how much a record's row holds besides the record's own value. Each key's records
// must come oldest first.
func (k kineCopies) bytesIn(entry *cluster.Entry) int64 {
	key := maphash.Bytes(seed, entry.Key)
	before, known := k[key]
	if entry.Deleted {
		return 2 * before
	}
	k[key] = int64(len(entry.Value))
	// Compaction has taken the value before, which was likely of the same size.
	if !known && entry.CreateRevision != entry.ModRevision {
		return k[key]
	}
	return before
}

// addCopies returns how many of a row's copied bytes a compaction would free, and gives them a row among fields.
func (t *table) addCopies(bytes int64, isLive bool) int64 {
	if isLive {
		t.liveCopies += bytes
		return 0
	}
	if t.By == ByField && bytes > 0 {
		t.row([]byte(oldValueRow)).HistoryBytes += bytes
	}
	return bytes
}

// freedInKine estimates what a compaction frees in kine's file. A row also takes room in the indexes
// and in pages that it does not fill, so history's share of the values is taken as its share of the pages.
func (t *table) freedInKine(info source.Info) int64 {
	history := t.total.HistoryBytes
	share := float64(history) / float64(max(1, history+t.total.LiveBytes+t.liveCopies))
	return max(history, int64(share*float64(info.FileBytes-info.FreeBytes)))
}
