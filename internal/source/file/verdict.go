package file

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// MayBeSound reports whether an error from opening a store tells nothing against it: the cause is this machine, or a limit of ours.
func MayBeSound(err error) bool {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno != syscall.ENOENT || fault.Hint(err) == fault.Hint(scratch.Explain(err))
	}
	ours := []error{
		errAge, errDqlite, errOtherPacking, errSQLiteDump, errServerDump,
		errTooManyFiles, bolt.ErrLocked, scratch.ErrTooLarge,
	}
	return slices.ContainsFunc(ours, func(limit error) bool { return errors.Is(err, limit) }) ||
		fault.Hint(err) == unpackYourself || fault.Hint(err) == unpackOne
}

// IsPacked reports whether a path is anything but a database as it is, which is all that etcdutl and kine take.
func IsPacked(path string) bool {
	if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head, _ := headOf(file) // no head is no database
	return recognise(head) != boltFormat && recognise(head) != sqliteFormat
}
