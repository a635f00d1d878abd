package source

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// RefuseRevision returns nil if a store that holds the revisions from oldest to newest can be read
// at asked, and otherwise an error that names that range. oldest is the compact revision, or 0.
func RefuseRevision(asked, oldest, newest int64) error {
	oldest = max(oldest, 1)
	choose := fmt.Sprintf("choose a revision from %d to %d", oldest, newest)
	switch {
	case asked > newest:
		return fault.Errorf(choose+", or read a newer copy of the store",
			"revision %d is in the future: this store holds revisions %d to %d", asked, oldest, newest)
	case asked < oldest:
		return fault.Errorf(choose+", or read an older snapshot with --file",
			"revision %d has been compacted: this store holds revisions %d to %d", asked, oldest, newest)
	}
	return nil
}
