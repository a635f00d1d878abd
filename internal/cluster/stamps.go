package cluster

import (
	"cmp"
	"slices"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/source"
)

// stamp is a time, in Unix seconds, that is in the record of a revision.
type stamp struct {
	revision, time int64
	renewed        int64 // the renewTime of a Lease, confirmed or not
	object         int32 // numbers its key
	own            bool  // that write put it there; any other may be much older than the write
	heartbeat      bool  // it is from a Lease of the control plane, which is renewed every few seconds
	confirmed      bool  // that Lease's holder and the API server both gave this time
}

// stateStamp dates a record whose earlier value is not known.
func stateStamp(object int32, record source.Record, stamps decode.Stamps) stamp {
	s := stamp{object: object, revision: record.ModRevision, time: stamps.Created}
	if record.CreateRevision == record.ModRevision {
		s.own = true
		return s.withRenewal(stamps)
	}
	for _, m := range stamps.Managers {
		s.time = max(s.time, m.Time)
	}
	return s.withRenewal(stamps)
}

// withRenewal holds a Lease's renewTime against the API server's stamp. One forgery changes only one of the two.
func (s stamp) withRenewal(stamps decode.Stamps) stamp {
	if stamps.Renewed == 0 {
		return s
	}
	s.heartbeat, s.renewed = true, stamps.Renewed
	if len(stamps.Managers) == 0 {
		s.time, s.own = stamps.Renewed, true
	}
	for _, m := range stamps.Managers {
		agrees := max(m.Time-stamps.Renewed, stamps.Renewed-m.Time) <= maxDelay
		if agrees && (!s.confirmed || m.Time > s.time) {
			s.time, s.own, s.confirmed = m.Time, true, true
		}
	}
	return s
}

// Limits in seconds.
const (
	// maxDelay is how long the API server may take between stamping an object and writing it.
	maxDelay = 60
	// maxSilence is how far one object alone may move the clock past a heartbeat. It is less than a wrong time zone.
	maxSilence = 50 * 60
	// maxIdle is the same for a store with no heartbeat, unless it has been idle for longer before.
	maxIdle = 7 * 24 * 60 * 60
)

const (
	// maxWitnesses is how many other objects are asked about a stamp.
	maxWitnesses = 9
	// maxLookAhead bounds the search for them, in runs of one object's stamps.
	maxLookAhead = 64
)

// believable returns the stamps that tell the true time, by revision; their times never fall. Any stamp can
// be forged or mistyped. One in the past is behind the clock. One in the future is ahead of the next writes
// of other objects, or leaps ahead with no other object to confirm it. An object is no witness for itself.
// The result takes the place of the stamps.
func believable(stamps []stamp) []stamp {
	stamps = slices.DeleteFunc(stamps, func(s stamp) bool { return s.time <= 0 })
	byRevision := func(a, b stamp) int { return cmp.Compare(a.revision, b.revision) }
	if !slices.IsSortedFunc(stamps, byRevision) {
		slices.SortStableFunc(stamps, byRevision)
	}
	later, kept := newWitnesses(stamps), stamps[:0]
	var now, lastHeartbeat, longestIdle int64
	for i, s := range stamps {
		if s.time < now {
			continue
		}
		if s.time > now {
			limit := max(maxIdle, longestIdle)
			if lastHeartbeat > 0 && now-lastHeartbeat <= maxDelay {
				limit = maxSilence
			}
			times := later.after(i, now)
			// With one stamp before it, there is no telling which of the two is wrong.
			unconfirmedLeap := len(times) == 0 && len(kept) > 1 && !s.confirmed && s.time > now+limit
			if unconfirmedLeap || refutes(times, s.time, now > 0) {
				continue
			}
			longestIdle = max(longestIdle, s.time-cmp.Or(now, s.time))
			now = s.time
		}
		if s.heartbeat {
			lastHeartbeat = s.time
		}
		kept = append(kept, s)
	}
	return kept
}

// refutes reports whether most of the later writes are earlier than a time, or the very next is much earlier.
// Before the clock has started, that next one may as well be a stamp in the past.
func refutes(later []int64, time int64, started bool) bool {
	if len(later) > 0 && later[0] < time-maxDelay && (started || len(later) == 1) {
		return true
	}
	earlier := 0
	for _, t := range later {
		if t < time {
			earlier++
		}
	}
	return earlier > 1 && 2*earlier > len(later)
}

// witnesses finds the writes that follow a stamp.
type witnesses struct {
	stamps  []stamp
	nextRun []int32 // for each stamp, the next of another object
}

func newWitnesses(stamps []stamp) witnesses {
	w := witnesses{stamps, make([]int32, len(stamps))}
	for i := len(stamps) - 1; i >= 0; i-- {
		w.nextRun[i] = int32(i + 1)
		if i+1 < len(stamps) && stamps[i+1].object == stamps[i].object {
			w.nextRun[i] = w.nextRun[i+1]
		}
	}
	return w
}

// after returns the times of the next writes after stamp i, one for each other object. Those behind the clock do not count.
func (w witnesses) after(i int, now int64) (times []int64) {
	judged := w.stamps[i]
	asked := append(make([]int32, 0, maxWitnesses+1), judged.object)
	for range maxLookAhead {
		i = int(w.nextRun[i])
		if i == len(w.stamps) || len(times) == maxWitnesses {
			break
		}
		// A stamp that may be older than its write can confirm a time, but not refute it.
		s := w.stamps[i]
		if (s.own && s.time >= now || s.time >= judged.time) && !slices.Contains(asked, s.object) {
			times, asked = append(times, s.time), append(asked, s.object)
		}
	}
	return times
}
