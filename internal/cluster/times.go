package cluster

import (
	"sort"
	"time"
)

// Times tell when each revision was written. etcd records no time, but the API server stamps most
// writes to the second, and the others lie between those.
type Times struct {
	// Oldest and Newest are the revisions that can be read.
	Oldest, Newest int64

	floor   []stamp // no write from this revision on is earlier; rising
	ceiling []stamp // the last write that was made in each second; rising
}

func newTimes(stamps []stamp, oldest, newest int64) Times {
	t := Times{Oldest: oldest, Newest: newest}
	for _, s := range believable(stamps) {
		if len(t.floor) == 0 || s.time > t.floor[len(t.floor)-1].time {
			t.floor = append(t.floor, s)
		}
		if !s.own {
			continue
		}
		if last := len(t.ceiling) - 1; last >= 0 && t.ceiling[last].time == s.time {
			t.ceiling[last] = s
		} else {
			t.ceiling = append(t.ceiling, s)
		}
	}
	return t
}

func utc(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

// Bounds returns the times between which a revision was written. One that is not known is zero.
func (t Times) Bounds(revision int64) (notBefore, notAfter time.Time) {
	if i := sort.Search(len(t.floor), func(i int) bool { return t.floor[i].revision > revision }); i > 0 {
		notBefore = utc(t.floor[i-1].time)
	}
	if i := sort.Search(len(t.ceiling), func(i int) bool { return t.ceiling[i].revision >= revision }); i < len(t.ceiling) {
		notAfter = utc(t.ceiling[i].time + 1)
	}
	return notBefore, notAfter
}

// end returns the end of the second of the last stamp, and whether there is one.
func (t Times) end() (_ time.Time, known bool) {
	if len(t.floor) == 0 {
		return utc(0), false
	}
	return utc(t.floor[len(t.floor)-1].time + 1), true
}

// Current returns the revisions of which one was current at a moment. The first was surely written
// by then. reached is false if the moment is before the oldest revision.
func (t Times) Current(moment time.Time) (first, last int64, reached bool) {
	first, last = t.Oldest, t.Newest
	if i := sort.Search(len(t.ceiling), func(i int) bool { return t.ceiling[i].time >= moment.Unix() }); i > 0 {
		first = max(first, t.ceiling[i-1].revision)
	}
	if i := sort.Search(len(t.floor), func(i int) bool { return !utc(t.floor[i].time).Before(moment) }); i < len(t.floor) {
		last = t.floor[i].revision - 1
		if i == 0 {
			return 0, 0, false
		}
	}
	return first, last, last >= t.Oldest
}
