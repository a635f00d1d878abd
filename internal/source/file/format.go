package file

import (
	"archive/tar"
	"bytes"
	"errors"
	"regexp"
	"unicode/utf8"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
	"github.com/etcdscope/etcdscope/internal/source/kine"
)

// headSize is how much of an input decides its format.
const headSize = bolt.HeadSize

const tarMagicAt = 257

type format int

const (
	otherFormat format = iota
	boltFormat
	sqliteFormat
	gzipFormat
	zstdFormat
	zipFormat
	tarFormat
)

func hasAt(head []byte, at int, magic string) bool {
	return len(head) >= at && bytes.HasPrefix(head[at:], []byte(magic))
}

func recognise(head []byte) format {
	switch {
	case hasAt(head, 0, "\x1f\x8b"):
		return gzipFormat
	case hasAt(head, 0, "\x28\xb5\x2f\xfd"), hasAt(head, 1, "\x2a\x4d\x18"): // pzstd starts with a skippable frame
		return zstdFormat
	case hasAt(head, 0, "PK\x03\x04"), hasAt(head, 0, "PK\x05\x06"):
		return zipFormat
	case hasAt(head, tarMagicAt, "ustar"):
		return tarFormat
	case kine.Recognise(head):
		return sqliteFormat
	case bolt.Recognise(head):
		return boltFormat
	case hasTarHeader(head): // last, because a database's first page can add up to a valid checksum
		return tarFormat
	}
	return otherFormat
}

// hasTarHeader finds the oldest format, v7, which has a checksum and no magic.
func hasTarHeader(head []byte) bool {
	_, err := tar.NewReader(bytes.NewReader(head)).Next()
	return err == nil
}

// formatOf is recognise, except that salvage looks for pages in whatever may have lost its start.
func (in input) formatOf(head []byte) format {
	format := recognise(head)
	if format == otherFormat && in.options.Salvage && mayHaveLostItsHead(head) {
		return boltFormat
	}
	return format
}

func mayHaveLostItsHead(head []byte) bool {
	why := refuse(head)
	return len(head) == headSize && (errors.Is(why, errZeros) || errors.Is(why, errUnknown))
}

var (
	errDqlite = fault.WithHint(errors.New("it is a dqlite store, as MicroK8s keeps, whose files cannot be read directly"),
		"read it live through its kine socket: --endpoints unix:///var/snap/microk8s/current/var/kubernetes/backend/kine.sock:12379")
	errAge = fault.WithHint(errors.New("it is encrypted with age"),
		"name the file itself, and give its key as --age-identity; or: age --decrypt --identity KEY FILE | etcdscope audit --file -")
	errOtherPacking = errors.New("which etcdscope does not unpack")

	errUnknown = fault.WithHint(errors.New("it is not an etcd snapshot, a kine database or an archive of one"),
		whatToGive+". If it is a database whose start was overwritten, --salvage looks for its pages")
	errZeros = fault.WithHint(errors.New("it is not a store: it starts with nothing but zeros"),
		"the copy or the disk failed: use another copy, or add --salvage to look for pages further on")

	agePreamble = regexp.MustCompile(`^(age-encryption\.org/|\s*-----BEGIN AGE ENCRYPTED FILE-----)`)
)

const v2Hint = "Kubernetes has used etcd v3 since 1.6: give a snapshot made by `etcdctl snapshot save`, or convert a copy with etcdctl 3.4's `migrate`"

// refuse names an input that cannot be read, and never quotes it.
func refuse(head []byte) error {
	named := func(what, hint string) error { return fault.Errorf(hint, "it is %s", what) }
	packedWith := func(tool string) error {
		hint := "unpack it on the way in: " + tool + " -dc FILE | etcdscope audit --file -"
		return fault.Errorf(hint, "it is packed with %s, %w", tool, errOtherPacking)
	}
	switch {
	case len(head) == 0:
		return named("empty", "check that the backup or download finished, and that the disk was not full")
	case agePreamble.Match(head):
		return errAge
	case hasAt(head, 0, "\xfd7zXZ\x00"):
		return packedWith("xz")
	case hasAt(head, 0, "BZh"):
		return packedWith("bzip2")
	case hasAt(head, 0, "\x04\x22\x4d\x18"):
		return packedWith("lz4")
	case kine.RecogniseWAL(head):
		return named("SQLite's write-ahead log, not the database", "give the file of the same name without -wal; the log is read with it")
	case hasAt(head, 1, "\x00\x00\x00\x00\x00\x00") && hasAt(head, 8, "\x08\x04\x10"):
		return named("etcd's write-ahead log, not the database", "give the data directory, which holds member/snap/db; if only the log is left, give the folder of its files")
	case hasAt(head, 0, "\x08") && bytes.Contains(head, []byte(`{"Root":{"Path":"/"`)):
		return named("a snapshot of an etcd v2 store; the keys of v3 are in the file named db", v2Hint)
	case hasAt(head, 0, `[{"etcdEvent":`):
		return named("one of Gardener's deltas, which holds only changes", "give its folder, with the file whose name starts with Full- and each delta after that")
	case refuseDump(head) != nil:
		return refuseDump(head)
	case bytes.Count(head, []byte{0}) == len(head):
		return errZeros
	case utf8.Valid(head) && !bytes.Contains(head, []byte{0}):
		return named("text, not an etcd snapshot, a kine database or Kubernetes objects", "a failed download often saves its error page, so look at the file; "+whatToGive)
	}
	return errUnknown
}
