// Package bolt reads etcd's bbolt database, from a snapshot or a data directory, as far as it survives.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// database is a mapped file, and what reading it has shown.
type database struct {
	data     []byte
	options  source.Options
	pageSize int
	metas    [2]meta
	hashing  *hashing
	pages    *pages

	rootGuessed bool // the list of buckets was found by a search, so it may be an old one
	rootIsOld   bool // it surely is
	remnants    []source.Record

	compacted, newest int64
	holes             []index.Span
	leases            []source.Lease
	buckets           map[string]index.Bucket
	info              source.Info
}

// Open indexes a database, of the type Snapshot or DataDirectory. The caller may then close the
// file. Errors speak of it as "it", for the caller to put a name in front.
func Open(ctx context.Context, file *os.File, kind source.Type, location string, options source.Options) (source.Store, error) {
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := index.Map(file, stat.Size())
	if err != nil {
		return nil, err
	}
	d := &database{data: data, options: options, hashing: startHashing(data), info: source.Info{Type: kind, Location: location}}
	var log *index.Log
	err = source.Guard(func() error {
		h, err := d.readHeader(ctx, file)
		if err != nil {
			return err
		}
		log, err = d.readBuckets(ctx, h)
		return err
	})
	if err != nil {
		_ = d.Close()
		return nil, err
	}
	return index.NewStore(ctx, d, log)
}

// readHeader returns the header to read by, and notes what is wrong with the file as a whole.
func (d *database) readHeader(ctx context.Context, file *os.File) (header, error) {
	h, err := readHeader(file, d.data)
	switch _, canSalvage := errors.AsType[salvageable](err); {
	case canSalvage && d.options.Salvage:
		d.damage("%s", describeHeaderFault(h, len(d.data)))
	case canSalvage:
		return h, fmt.Errorf("%w; %s", err, d.whatIsLeft(ctx, h))
	case err != nil:
		return h, err
	default:
		d.checkEnds(h)
	}
	if d.options.Salvage {
		if h, err = d.mendHeader(h); err != nil {
			return h, err
		}
	}
	d.pageSize, d.metas = h.pageSize, metas(d.data, h.pageSize)
	// A data directory's file grows ahead of its pages, and only the pages count against the quota.
	d.info.FileBytes = h.size()
	return h, nil
}

func describeHeaderFault(h header, fileSize int) string {
	if h.pageSize == 0 {
		return "both header pages are damaged, so the last writes may be missing"
	}
	return fmt.Sprintf("the file is cut short: it has %d of %d bytes", fileSize, h.size())
}

// checkEnds checks what lies around the pages: the headers before, and the checksum after.
func (d *database) checkEnds(h header) {
	if both := metas(d.data, h.pageSize); !both[0].sound() || !both[1].sound() {
		d.damage("one of the two header pages is damaged, so the last writes may be missing")
	}
	if stray := len(d.data) % h.pageSize; stray > 0 && !hasChecksum(len(d.data)) {
		d.damage("the file ends with %d bytes where a checksum of 32 belongs: it was cut short or added to", stray)
	}
	if d.info.Type == source.DataDirectory {
		d.info.Caveats = []string{source.LogUnread}
	} else if len(d.data)%h.pageSize == 0 {
		d.info.Caveats = []string{"the file has no checksum, so it is a snapshot that lost its end, or a copy of a member's database, " +
			"which may lag its write-ahead log (WAL) or have been torn by a write"}
	}
}

func (d *database) Bytes() []byte { return d.data }

func (d *database) Revisions() (compacted, newest int64) { return d.compacted, d.newest }

func (d *database) Leases(int64) []source.Lease { return d.leases }

func (d *database) Lost(revision int64) bool { return inAnySpan(d.holes, revision) }

func (d *database) Info(ctx context.Context) (source.Info, error) {
	if err := d.hashing.wait(ctx); err != nil {
		return source.Info{}, err
	}
	info := d.info
	info.SHA256, info.Damage, info.Caveats = d.hashing.sha256, slices.Sorted(slices.Values(info.Damage)), slices.Clone(info.Caveats)
	if hasChecksum(len(d.data)) && !d.hashing.matches {
		info.Damage = slices.Insert(info.Damage, 0, "the snapshot's checksum does not match its content")
	}
	switch {
	case len(info.Damage) > 0:
		info.Integrity = source.Damaged
	case d.hashing.matches:
		info.Integrity = source.Verified
	default:
		info.Integrity = source.Unchecked
	}
	return info, nil
}

func (d *database) Unchanged() error {
	if metas(d.data, d.pageSize) == d.metas {
		return nil
	}
	return fault.WithHint(errors.New(d.info.Location+" was written to while it was being read"),
		"if etcd has started, read it live with --endpoints; otherwise read a copy")
}

func (d *database) Close() error {
	d.hashing.stop()
	return index.Unmap(d.data)
}
