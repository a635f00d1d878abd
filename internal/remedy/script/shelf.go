package script

import (
	"os"

	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// shelfMemory is how much text a shelf keeps in memory.
var shelfMemory = 32 << 20

// shelf keeps texts until they are written. What does not fit in memory goes to a temporary file, which ends with the process.
type shelf struct {
	held int
	file *os.File
	end  int64
}

// keep returns a file's content, which may be an error.
func (s *shelf) keep(text []byte) (content any) {
	if s.held += len(text); s.held <= shelfMemory {
		return Written(text)
	}
	var err error
	if s.file == nil {
		if s.file, err = scratch.File(); err != nil {
			return err
		}
	}
	start, size := s.end, len(text)
	if _, err := s.file.WriteAt(text, start); err != nil {
		return scratch.Explain(err)
	}
	s.end += int64(size)
	return Later(func() any {
		kept := make([]byte, size)
		if _, err := s.file.ReadAt(kept, start); err != nil {
			return err
		}
		return Written(kept)
	})
}
