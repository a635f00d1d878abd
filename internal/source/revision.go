package source

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// LogUnread is the caveat of a member's database that is read without its log.
const LogUnread = "the database may lag its write-ahead log (WAL), which was not read, so the last writes may be missing: give the whole data directory, with member/wal"

// DatabaseUnread is the caveat of a member's log that is read without its database, which may be sound.
const DatabaseUnread = "a running etcd holds the database, so the state was rebuilt from the write-ahead log, which may lag by the last writes"

// RefuseRevision returns nil if a store that holds the revisions from oldest to newest can be read
// at asked, and otherwise an error that names that range. oldest is the compact revision, or 0.
func RefuseRevision(asked, oldest, newest int64, kind Type) error {
	oldest = max(oldest, 1)
	choose := fmt.Sprintf("choose a revision from %d to %d", oldest, newest)
	switch {
	case asked > newest:
		return fault.Errorf(choose+", or read a newer copy of the store",
			"revision %d is in the future: this store holds revisions %d to %d", asked, oldest, newest)
	case asked < oldest:
		return fault.Errorf(choose+"; "+kind.FurtherBack(),
			"revision %d has been compacted: this store holds revisions %d to %d", asked, oldest, newest)
	}
	return nil
}

// FurtherBack says how to get at what a store of this kind has compacted.
func (t Type) FurtherBack() string {
	switch t {
	case DataDirectory:
		return "to go further back, give an older snapshot as --base, or take what survives with --salvage"
	case Etcd:
		return "to go further back, copy a member's data directory now, and read the copy with --file and either --base OLDER-SNAPSHOT or --salvage"
	case Kine:
		return "to go further back, read an older copy of the database with --file"
	}
	return "to go further back, read an older snapshot, alone or as the --base of a member's data directory, or take what survives with --salvage"
}
