// Package wal reads etcd's write-ahead log into runs of committed entries. It takes no lock, so it
// also reads the log of a running etcd.
package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/server/v3/storage/wal/walpb"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// MaxSegments bounds a log. etcd keeps five, or all since its last raft snapshot.
const MaxSegments = 1000

// ErrNoLog means that there is no segment to read.
var ErrNoLog = errors.New("there is no write-ahead log")

// Log is what can be read of a member's log. Its bytes last until it is closed.
type Log struct {
	Runs []Run // oldest first; a sound log has one
	// MemberID is the member that wrote the log, or 0.
	MemberID uint64
	// Restored is set if the log began with `etcdutl snapshot restore`, so not with an empty store.
	Restored bool
	// DoubtfulEnd says why the log may once have gone on, or is empty. etcd can leave it so itself.
	DoubtfulEnd string
	// Members has the ids of the cluster's members at the log's end. It is nil if the log does not tell.
	Members map[uint64]bool
	// Foreign names the segments of another cluster, which were left out.
	Foreign []string

	segments  []segment
	cluster   uint64 // the id of the one whose segments are read
	snapshots []*walpb.Snapshot
}

// Run is a row of entries with none missing.
type Run struct {
	First   uint64  // the index of the first entry; 0 in a run that only has a Break
	Entries []Entry // known to be committed
	Pending []Entry // after those: logged, and perhaps committed
	Break   *Break  // why no more follow; nil where the log simply ends
}

// Entry is one step of raft.
type Entry struct {
	Term       uint64
	Data       []byte
	Membership bool // Data adds or removes a member, and is no request
}

// Break is the reason why a run ends.
type Break struct {
	Cause   string
	Damaged bool // false for a gap that etcd left itself
}

// Last returns the index of the last committed entry, which is First-1 if there is none.
func (r *Run) Last() uint64 { return max(r.First, 1) + uint64(len(r.Entries)) - 1 }

// After returns the run that goes on from a store that has applied the entries up to index, or nil.
func (l *Log) After(index uint64) *Run {
	for i := range slices.Backward(l.Runs) {
		if run := &l.Runs[i]; run.First > 0 && run.First <= index+1 && index <= run.Last() {
			return run
		}
	}
	return nil
}

// File is a segment under the name that etcd gave it.
type File struct {
	Name string
	File *os.File
}

var segmentName = regexp.MustCompile(`^[0-9a-f]{16}-[0-9a-f]{16}\.wal$`)

// IsSegment tells whether a file's name, without its folder, is a segment's.
func IsSegment(name string) bool { return segmentName.MatchString(name) }

// OpenFolder reads the log in a folder such as member/wal.
func OpenFolder(ctx context.Context, folder string) (*Log, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, os.ErrNotExist) {
		return nil, ErrNoLog
	}
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !IsSegment(entry.Name()) })
	if len(entries) > MaxSegments {
		return nil, errTooMany
	}
	var files []File
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		// A running etcd may have purged it since, and opening a pipe would block.
		if stat, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && !stat.Mode().IsRegular() {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		files = append(files, File{entry.Name(), file})
	}
	return Open(ctx, files)
}

var errTooMany = fault.WithHint(fmt.Errorf("its write-ahead log has over %d segments, which is the limit", MaxSegments),
	"in a copy of the data directory, remove the oldest files from member/wal")

// Open reads segments, given in any order. The caller may then close the files.
func Open(ctx context.Context, files []File) (*Log, error) {
	if len(files) > MaxSegments {
		return nil, errTooMany
	}
	l := &Log{}
	for _, file := range files {
		if err := l.add(file); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	if len(l.segments) == 0 {
		return nil, ErrNoLog
	}
	slices.SortFunc(l.segments, func(a, b segment) int { return strings.Compare(a.name, b.name) })
	err := source.Guard(func() error {
		for i := range l.segments {
			l.segments[i].identify()
			l.cluster = cmp.Or(l.segments[i].cluster, l.cluster)
		}
		return l.read(ctx)
	})
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

// Prefer reads the log again if it has segments of several clusters, and the newest is not by one of
// these members while another is. The ids are in hex. Call it under source.Guard.
func (l *Log) Prefer(ctx context.Context, members []string) error {
	for _, s := range slices.Backward(l.segments) {
		if !slices.Contains(members, strconv.FormatUint(s.member, 16)) {
			continue
		}
		if s.cluster == l.cluster {
			return nil
		}
		*l = Log{segments: l.segments, cluster: s.cluster}
		return l.read(ctx)
	}
	return nil
}

// LastSnapshot returns the index of the newest raft snapshot that the member took of its own entries, or 0.
func (l *Log) LastSnapshot() uint64 {
	for _, snapshot := range slices.Backward(l.snapshots) {
		if term := l.Term(snapshot.GetIndex()); term != 0 && term == snapshot.GetTerm() {
			return snapshot.GetIndex()
		}
	}
	return 0
}

func (l *Log) add(file File) error {
	if !IsSegment(file.Name) {
		return nil
	}
	stat, err := file.File.Stat()
	if err != nil {
		return err
	}
	s := segment{name: file.Name}
	s.sequence, _ = strconv.ParseUint(file.Name[:16], 16, 64) // IsSegment has checked the digits.
	if stat.Size() > 0 {
		s.data, err = index.MapLog(file.File, stat.Size())
	}
	l.segments = append(l.segments, s)
	return err
}

// Close ends the use of every entry's bytes.
func (l *Log) Close() (err error) {
	for _, s := range l.segments {
		if s.data != nil {
			err = cmp.Or(err, index.Unmap(s.data))
		}
	}
	l.segments = nil
	return err
}

// Term returns the term of the entry at an index, or 0 if the log does not hold it.
func (l *Log) Term(index uint64) uint64 {
	for _, run := range slices.Backward(l.Runs) {
		if run.First <= index && index <= run.Last() {
			return run.Entries[index-run.First].Term
		}
	}
	return 0
}

// Confirm counts the entries up to one that a database has applied as committed. etcd is in no
// hurry to log its commit index. A term of 0 is unknown.
func (l *Log) Confirm(index, term uint64) {
	for i := range l.Runs {
		run := &l.Runs[i]
		if more := index - run.Last(); index > run.Last() && more <= uint64(len(run.Pending)) && (term == 0 || run.Pending[more-1].Term == term) {
			run.Entries, run.Pending = run.Entries[:len(run.Entries)+int(more)], run.Pending[more:]
		}
	}
}
