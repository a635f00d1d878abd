package audit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

const (
	events       = "events"
	byLeaseAlone = "; the time is from a Lease's renewTime alone, and may be wrong"
)

var upkeepRules = []Rule{{
	ID: "cannot-start", Severity: report.Error, Section: report.BrokenNow, NeedsBytes: true,
	Raised: "A data directory whose database is behind its last raft snapshot, so that etcd does not start on it.",
	Gates:  Gates{NotInPreflight: true},
	store:  func(r *Result) bool { return r.info.CannotStart != "" },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return "etcd panics when it starts on this data directory: " + s.audit.info.CannotStart + "; the rest was read from the log",
			report.Textf("keep a copy of the directory. If the other members have a quorum, replace this one; "+
				"if not, `%s` saves all that it holds, and gives the steps to restore that", s.audit.command("snapshot", "rebuilt.db"))
	},
}, {
	ID: "stale-masterlease", Severity: report.Warning, Section: report.BrokenNow, JudgesSealed: true, NeedsBytes: true,
	Raised: "A key under `masterleases` or `peerserverleases` that has no lease in etcd, and so never expires.",
	object: func(s subject, p *Profile) bool { return p.NeverExpires && s.audit.info.Type.KeepsRecords() },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s no lease in etcd (%s), so requests go to such an API server even when it is gone", s.have(matched), s.names(matched)),
			report.Textf("delete each such key with etcdctl; an API server that runs writes its own again within seconds")
	},
}, {
	ID: "compaction-stalled", Severity: report.Warning, Section: report.WorthALook, NeedsCrossChecks: true, NeedsBytes: true,
	Raised: "History that holds hours of writes, where the API server compacts every five minutes. It is not judged while the Leases of the control plane are silent.",
	store:  func(r *Result) bool { return r.crossed.stalled != "" },
	explain: func(s subject, _ Selection) (string, report.Text) {
		where := "the API server's log, and at its --etcd-compaction-interval"
		if s.audit.info.Type == source.Kine {
			where = "kine's log"
		}
		return s.audit.crossed.stalled,
			report.Textf("the store grows until it is full; look for the cause in %s. `%s` says what a compaction gives back", where, s.audit.command("du"))
	},
}, {
	ID: "events-not-expiring", Severity: report.Warning, Section: report.WorthALook, NeedsCrossChecks: true, NeedsBytes: true,
	Raised:   "Events that were last written over twice their time to live ago. They are not judged while the Leases of the control plane are silent.",
	resource: func(s subject) bool { return s.Name == events && s.audit.crossed.oldEvents != "" },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return s.audit.crossed.oldEvents,
			report.Textf("each new leader of etcd starts every lease anew, and a key with no lease stays for good; " +
				"look for frequent elections, and delete old Events in small batches. After a restore or a long stop they go by themselves")
	},
}}

// checkEvents reads the Events again only if the one with the oldest write is overdue.
func (r *Result) checkEvents(ctx context.Context) error {
	oldest := r.crossed.oldestEvent
	if oldest.Resource == nil {
		return nil
	}
	clock, err := r.cluster.Clock(ctx)
	if err != nil {
		return err
	}
	clock, unconfirmed := clock.ByLease()
	ttl, told := r.eventTTL(ctx)
	limit := 2*ttl + time.Hour
	if !told {
		limit = 25 * time.Hour // few clusters keep them for over a day
	}
	age := func(entry cluster.Entry, value *decode.Value) time.Duration {
		stamps, written := value.Stamps(), int64(0)
		if entry.CreateRevision == entry.ModRevision {
			written = stamps.Created
		}
		for _, manager := range stamps.Managers {
			written = max(written, manager.Time)
		}
		if written == 0 {
			return 0
		}
		return clock.Since(written)
	}
	longest := age(oldest, r.cluster.Decoder().Peek(oldest.Key, oldest.Value))
	if longest <= limit {
		return nil
	}
	overdue := 0
	err = r.eachValue(ctx, oldest.Resource, func(entry cluster.Entry, value *decode.Value) {
		if (r.options.Namespace == "" || r.options.Namespace == string(value.Meta.Namespace)) && age(entry, value) > limit {
			overdue++
		}
	})
	r.crossed.oldEvents = fmt.Sprintf("%s did not expire: the oldest was last written %s ago, and their time to live is %s",
		report.Count(overdue, "Event"), duration.HumanDuration(longest), duration.HumanDuration(ttl))
	if !told {
		r.crossed.oldEvents += " unless --event-ttl says otherwise"
	}
	if unconfirmed {
		r.crossed.oldEvents += byLeaseAlone
	}
	return err
}

// eventTTL goes by the API server's flag and by the store's longest lease. A live etcd does not list its leases.
func (r *Result) eventTTL(ctx context.Context) (ttl time.Duration, told bool) {
	ttl = r.cluster.EventTTL()
	leases, _ := source.Wrap(r.cluster.View).Leases(ctx) // a source with none tells nothing
	for _, lease := range leases {
		const year = 365 * 24 * 60 * 60
		ttl = max(ttl, time.Duration(min(lease.TTL, year))*time.Second)
	}
	return max(ttl, time.Hour), ttl > 0
}

// checkCompaction asks for the time at a third and at two thirds of the history. Both later parts must be long,
// since one alone may only hold the time for which the cluster was switched off.
func (r *Result) checkCompaction(ctx context.Context) error {
	const (
		leastThird   = 30 * time.Minute
		leastHistory = 300  // revisions
		keptByKine   = 1000 // revisions, whatever their age
	)
	from, to := max(r.info.CompactRevision, 1), cmp.Or(r.info.WatchedFrom, r.info.Revision)
	if r.info.Type == source.Kine {
		to -= keptByKine
	}
	if to-from < leastHistory || len(r.options.Resources) > 0 || r.info.Integrity == source.Damaged || !r.info.Type.KeepsRecords() {
		return nil
	}
	var times []time.Time
	doubt := ""
	for _, revision := range []int64{to, to - (to-from)/3, from + (to-from)/3} {
		clock, err := r.cluster.ClockOf(ctx, revision)
		clock, unconfirmed := clock.ByLease()
		if unconfirmed {
			doubt = byLeaseAlone
		}
		then, known := clock.Now()
		if err != nil || !known || len(times) > 0 && times[len(times)-1].Sub(then) < leastThird {
			return ctx.Err() // a revision that cannot be read has been compacted meanwhile
		}
		times = append(times, then)
	}
	const message = "nothing was compacted since revision %d: history holds %d revisions and over %s of writes, where minutes are normal%s"
	r.crossed.stalled = fmt.Sprintf(message, from, r.info.Revision-from, duration.HumanDuration(times[0].Sub(times[2])), doubt)
	return nil
}
