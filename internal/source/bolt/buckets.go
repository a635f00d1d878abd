package bolt

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// Keys of etcd's bucket "meta".
const (
	consistentIndex     = "consistent_index"
	finishedCompaction  = "finishedCompactRev"
	scheduledCompaction = "scheduledCompactRev"
)

var errNotEtcd = fault.WithHint(errors.New("it is a bbolt database, but not etcd's: it has no bucket of keys"),
	"give a snapshot made by `etcdctl snapshot save`, or an etcd data directory")

func (d *database) pagesOf(h header) *pages {
	pages := newPages(d.data, h.pageSize)
	pages.end = min(pages.end, h.end)
	return pages
}

// readBuckets reads all that survives of the database, and notes in d.info what does not.
func (d *database) readBuckets(ctx context.Context, h header) (*index.Log, error) {
	d.pages = d.pagesOf(h)
	buckets := map[string]*tree{}
	listed := d.pages.tree(h.root).each(func(e element) {
		if e.isBucket {
			buckets[string(e.key)] = d.pages.bucket(e.value)
		}
	})
	if !listed {
		d.damage("the list of buckets is partly unreadable")
		d.pages.lost = true
	}
	keys := buckets["key"]
	// If a bucket that only etcd has is there, the file is etcd's and the name "key" is damaged.
	if keys == nil && listed && buckets["members_removed"] == nil {
		return nil, errNotEtcd
	}
	// In a file that is cut short, the list names pages that are gone.
	if h.freeList != noFreeList && h.end == d.pages.end {
		if wrong := d.pages.checkFreeList(h.freeList); wrong != "" {
			d.damage("the list of free pages is broken: %s", wrong)
		}
	}
	if keys == nil {
		keys, d.pages = lostTree(), d.pagesOf(h)
	}
	delete(buckets, "key")
	reader := keyReader{data: d.data, export: d.options.Export, knowsCompaction: d.readBookkeeping(buckets)}
	reader.compacted = d.compacted
	if err := d.readKeys(ctx, &reader, keys); err != nil {
		return nil, err
	}
	// Lost pages would count as free.
	if len(reader.holes) == 0 {
		d.info.FreeBytes = max(0, h.size()-int64(d.pages.used)*int64(h.pageSize))
	}
	d.newest, d.holes = max(1, reader.newest, d.compacted), reader.holes
	if d.options.Salvage || d.options.Remnants {
		return reader.log, d.findRemnants(ctx, reader.knowsCompaction)
	}
	return reader.log, nil
}

// readKeys reads the key bucket, and notes what is missing from it.
func (d *database) readKeys(ctx context.Context, reader *keyReader, keys *tree) error {
	switch lost, err := d.lostEveryKey(ctx, keys); {
	case err != nil:
		return err
	case lost && !d.options.Salvage:
		return needsSalvage(useAnother, "it is damaged: its bucket of keys is empty, and its records lie in pages that nothing links to")
	case lost:
		keys = lostTree()
	}
	err := reader.read(ctx, keys)
	switch {
	case err != nil:
	case d.options.Salvage:
		err = d.salvageKeys(ctx, reader, keys)
	case keys.lostBranch():
		// Free pages hold long-deleted keys too. Without --salvage, only a whole branch is worth that risk.
		err = reader.recover(ctx, d.pages, keys, func(r revision) bool { return reader.inAnyHole(r.main) })
	}
	if err != nil {
		return err
	}
	if len(reader.holes) > 0 && reader.newest == 0 {
		return errNothingLeft
	}
	advice := "; --salvage looks for copies in unlinked pages"
	if d.options.Salvage || reader.recovered > 0 {
		advice = ""
	}
	if loss := reader.describeLoss(); loss != "" {
		d.damage("%s%s", loss, advice)
	}
	if reader.disordered {
		d.damage("records are out of order, as in a copy made while etcd was writing, so others are missing%s", advice)
	}
	if gaps := reader.gaps(); len(gaps) > 0 {
		d.damage("there is no record of %s, though compaction has not reached that far%s", index.Describe(gaps), advice)
	}
	return nil
}

// readBookkeeping reads the compact revision, the leases and the alarms, and checks the other buckets.
func (d *database) readBookkeeping(buckets map[string]*tree) (knowsCompaction bool) {
	faulty := 0
	for name, bucket := range buckets {
		understood := true
		whole := bucket.each(func(e element) {
			d.keep(name, e)
			switch name {
			case "meta":
				understood = d.readMeta(e) && understood
			case "lease":
				understood = d.readLease(e) && understood
			case "alarm":
				understood = d.readAlarm(e) && understood
			}
		})
		if !whole || !understood {
			faulty++
		} else if name == "meta" {
			knowsCompaction = true
		}
	}
	if faulty > 0 {
		d.damage("%d of the buckets in which etcd keeps its own state (leases, members, alarms, compaction) cannot be read in full", faulty)
	} else if !knowsCompaction {
		d.damage("etcd's record of compaction is missing")
	}
	return knowsCompaction
}

func (d *database) readMeta(e element) bool {
	// History below a scheduled compaction is already incomplete.
	if name := string(e.key); name != finishedCompaction && name != scheduledCompaction {
		return true
	}
	revision, _, ok := parseRevision(e.value)
	if ok {
		d.compacted = max(d.compacted, revision.main)
	}
	return ok
}

func (d *database) readLease(e element) bool {
	var lease leasepb.Lease
	if proto.Unmarshal(e.value, &lease) != nil {
		return false
	}
	d.leases = append(d.leases, source.Lease{ID: lease.ID, TTL: lease.TTL})
	return true
}

func (d *database) readAlarm(e element) bool {
	var alarm etcdserverpb.AlarmMember
	if proto.Unmarshal(e.key, &alarm) != nil {
		return false
	}
	switch alarm.Alarm {
	case etcdserverpb.AlarmType_NOSPACE:
		d.info.NoSpace = true
	case etcdserverpb.AlarmType_CORRUPT:
		d.damage("etcd had raised the CORRUPT alarm for member %x", alarm.MemberID)
	}
	return true
}

func (d *database) damage(format string, args ...any) {
	d.info.Damage = append(d.info.Damage, fmt.Sprintf(format, args...))
}
