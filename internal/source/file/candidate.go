package file

import (
	"errors"
	"fmt"
	"io"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// maxEntries bounds the files that are looked at in an archive or a folder.
const maxEntries = 10_000

var errTooManyFiles = fault.WithHint(fmt.Errorf("it holds over %d files, which is the limit", maxEntries), "give the store itself")

// checkIsStore returns why an input is no store and no archive, or nil.
func checkIsStore(r io.Reader, layers int) error {
	s := &stream{Reader: r, layers: layers}
	defer s.close()
	if err := s.decompress(); err != nil {
		return err
	}
	if s.format == otherFormat {
		return noStore{refuse(s.head)}
	}
	return nil
}

// noStore marks an input that could be read, and was something else.
type noStore struct{ error }

func (n noStore) Unwrap() error { return n.error }

func isKnownToBeNoStore(err error) bool {
	_, ok := errors.AsType[noStore](err)
	return ok && !errors.Is(err, errAge)
}

func refuseSeveral(names []string, hint string) error {
	const most = 10
	list := fmt.Sprintf("%q", names[:min(len(names), most)])
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return fault.Errorf(hint, "it holds %d stores: %s", len(names), list)
}
