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

var errNotEtcd = fault.WithHint(errors.New("it is a bbolt database, but not etcd's: it has no bucket of keys"),
	"give a snapshot made by `etcdctl snapshot save`, or an etcd data directory")

// readBuckets reads all that survives of the database, and notes in d.info what does not.
func (d *database) readBuckets(ctx context.Context, h header) (*index.Log, error) {
	pages := newPages(d.data[:h.size], h.pageSize)
	buckets := map[string]*tree{}
	listed := pages.tree(h.root).each(func(e element) {
		if e.isBucket {
			buckets[string(e.key)] = pages.bucket(e.value)
		}
	})
	if !listed {
		d.damage("the list of buckets is partly unreadable")
	}
	keys := buckets["key"]
	// Beside a bucket that only etcd has, the name of this one must have been damaged.
	if keys == nil && listed && buckets["members_removed"] == nil {
		return nil, errNotEtcd
	}
	if keys == nil {
		keys, pages = lostTree(), newPages(pages.data, pages.size)
	}
	delete(buckets, "key")
	knowsCompaction := d.readBookkeeping(buckets)

	reader := keyReader{data: d.data, compacted: d.compacted, export: d.options.Export}
	if err := reader.read(ctx, keys); err != nil {
		return nil, err
	}
	// Free pages hold long-deleted keys too, a price worth paying only for a whole branch.
	if keys.lostBranch() {
		reader.salvage(pages.unclaimed())
	}
	if len(reader.holes) > 0 {
		if reader.newest == 0 {
			return nil, fault.WithHint(errors.New("it is damaged, and none of its keys can be read"), useAnother)
		}
		d.damage("%s", reader.describeHoles())
	} else {
		// Lost pages would count as free.
		d.info.FreeBytes = max(0, h.size-int64(pages.used)*int64(h.pageSize))
	}
	if reader.disordered {
		d.damage("records are out of order, as in a copy made while etcd was writing, so others are missing")
	}
	if gaps := reader.gaps(); knowsCompaction && len(gaps) > 0 {
		d.damage("there is no record of %s, though compaction has not reached that far", index.Describe(gaps))
	}
	d.newest = max(1, reader.newest, d.compacted)
	return reader.log, nil
}

// readBookkeeping reads the compact revision and the alarms, and checks the other buckets.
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
	if name := string(e.key); name != "finishedCompactRev" && name != "scheduledCompactRev" {
		return true
	}
	revision, _, ok := parseRevision(e.value)
	if ok {
		d.compacted = max(d.compacted, revision)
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
