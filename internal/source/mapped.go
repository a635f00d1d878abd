package source

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// mappedFiles has each mapped file that another program could write to, by the start of its mapping.
// It belongs to the process, as the mappings do: a record does not say which file it points into.
var mappedFiles = struct {
	sync.RWMutex
	byStart map[*byte]mappedFile
}{byStart: map[*byte]mappedFile{}}

type mappedFile struct {
	file *os.File
	was  os.FileInfo
}

// WatchMapping makes Unchanged look at a file, until ForgetMapping. The caller may close the file.
func WatchMapping(file *os.File, data []byte) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil || stat.Nlink == 0 {
		return err // a file without a name is our own copy
	}
	was, err := file.Stat()
	if err != nil {
		return err
	}
	// A descriptor follows the file through a rename, and does not see a new file under the old name.
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	mappedFiles.Lock()
	defer mappedFiles.Unlock()
	mappedFiles.byStart[&data[0]] = mappedFile{os.NewFile(uintptr(fd), file.Name()), was}
	return nil
}

// ForgetMapping ends what WatchMapping began.
func ForgetMapping(data []byte) {
	mappedFiles.Lock()
	defer mappedFiles.Unlock()
	if mapped, ok := mappedFiles.byStart[&data[0]]; ok {
		_ = mapped.file.Close() // nothing was written
		delete(mappedFiles.byStart, &data[0])
	}
}

// MappingUnchanged returns an error if the file behind one mapping was written to.
func MappingUnchanged(data []byte) error {
	mappedFiles.RLock()
	defer mappedFiles.RUnlock()
	if len(data) == 0 {
		return nil
	}
	if mapped, ok := mappedFiles.byStart[&data[0]]; ok {
		return mapped.unchanged()
	}
	return nil
}

// Unchanged returns an error if any mapped file was written to. Records outlive the read that gave
// them, so call it after the last look at their bytes, and before the result is shown.
func Unchanged() error {
	mappedFiles.RLock()
	defer mappedFiles.RUnlock()
	for _, mapped := range mappedFiles.byStart {
		if err := mapped.unchanged(); err != nil {
			return err
		}
	}
	return nil
}

func (m mappedFile) unchanged() error {
	now, err := m.file.Stat()
	switch {
	case err != nil:
		return fault.WithHint(err, "copy the file to a local disk, and read the copy")
	case now.Size() < m.was.Size():
		return fault.Errorf("read a copy that nothing writes to", "%s was cut short while it was being read", m.file.Name())
	case now.Size() != m.was.Size() || !now.ModTime().Equal(m.was.ModTime()):
		return fault.Errorf("if etcd has started, read it live with --endpoints; otherwise read a copy", "%s was written to while it was being read", m.file.Name())
	}
	return nil
}
