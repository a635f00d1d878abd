package space

import (
	"hash/maphash"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
)

// oldValueRow stands among the fields for the copies that kine keeps.
const oldValueRow = "(kine's old_value)"

// kineCopies has each key's newest row, by the key's hash. Every row of kine repeats the value
// before it in old_value.
type kineCopies map[uint64]struct{ value, oldValue int64 }

// freedBy returns the bytes of old_value that a record leaves to compaction: those of the row that
// it replaces and, if it is a deletion, its own. Each key's records must come oldest first.
func (k kineCopies) freedBy(entry *cluster.Entry) int64 {
	key := maphash.Bytes(seed, entry.Key)
	before, known := k[key]
	if entry.Deleted {
		delete(k, key)
		return before.oldValue + before.value
	}
	row := before
	row.value, row.oldValue = int64(len(entry.Value)), before.value
	// Compaction has taken the value before, which was likely of the same size.
	if !known && entry.CreateRevision != entry.ModRevision {
		row.oldValue = row.value
	}
	k[key] = row
	return before.oldValue
}

// addCopies counts the copies that a record leaves to compaction. Among fields, they have a row of their own.
func (t *table) addCopies(entry *cluster.Entry) int64 {
	freed := t.copies.freedBy(entry)
	if t.By == ByField && freed > 0 {
		t.row([]byte(oldValueRow)).HistoryBytes += freed
	}
	return freed
}

// freedInKine estimates what a compaction frees in kine's file. A row also takes room in the indexes
// and in pages that it does not fill, so history's share of the values is taken as its share of the pages.
func (t *table) freedInKine(info source.Info) int64 {
	history, all := t.total.HistoryBytes, t.total.HistoryBytes+t.total.LiveBytes
	for _, live := range t.copies {
		all += live.oldValue
	}
	share := float64(history) / float64(max(1, all))
	return max(history, int64(share*float64(info.FileBytes-info.FreeBytes)))
}
