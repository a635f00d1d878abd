package cluster

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// Times tell when each revision was written. etcd records no time, but the API server stamps most
// writes to the second, and the others lie between those.
type Times struct {
	// Oldest and Newest are the revisions that can be read.
	Oldest, Newest int64

	floor   []stamp // no write from this revision on is earlier; rising
	ceiling []stamp // the writes that were made in this very second; rising
}

// stamp is a time, in Unix seconds, that is in the record of a revision.
type stamp struct {
	revision, time int64
	own            bool // that write put it there
	sure           bool // only the API server can have set it
}

// maxDelay is how long the API server may take between stamping an object and writing it.
const maxDelay = 60

func newTimes(stamps []stamp, oldest, newest int64) Times {
	stamps = slices.DeleteFunc(stamps, func(s stamp) bool { return s.time <= 0 })
	slices.SortStableFunc(stamps, func(a, b stamp) int { return cmp.Compare(a.revision, b.revision) })
	// A client may send managedFields with any time, as a tool that restores objects does. One that is
	// behind a sure stamp before it, or far ahead of later writes, is left out.
	var sure int64
	kept := stamps[:0]
	for _, s := range stamps {
		if s.sure {
			sure = max(sure, s.time)
		}
		if s.time >= sure {
			kept = append(kept, s)
		}
	}
	stamps = kept
	trusted := longestRise(stamps)
	t, now := Times{Oldest: oldest, Newest: newest}, int64(0)
	for i, s := range stamps {
		for len(trusted) > 0 && trusted[0] < i {
			trusted = trusted[1:]
		}
		if !s.sure && len(trusted) > 0 && s.time > stamps[trusted[0]].time+maxDelay {
			continue
		}
		if s.time > now {
			now, t.floor = s.time, append(t.floor, s)
		}
		if s.own && s.time == now {
			t.ceiling = append(t.ceiling, s)
		}
	}
	return t
}

// longestRise returns the positions of the most stamps that are in order, and of equally many the earliest times.
func longestRise(stamps []stamp) []int {
	var ends []int // of the best row of each length
	before := make([]int, len(stamps))
	for i, s := range stamps {
		length := sort.Search(len(ends), func(j int) bool { return stamps[ends[j]].time > s.time })
		if length > 0 {
			before[i] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, i)
		}
		ends[length] = i
	}
	for length := len(ends) - 1; length > 0; length-- {
		ends[length-1] = before[ends[length]]
	}
	return ends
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

// Clock returns the store's clock, at the end of the second of its last stamp.
func (t Times) Clock() (clock Clock) {
	if len(t.floor) > 0 {
		clock.newest = t.floor[len(t.floor)-1].time + 1
	}
	return clock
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
