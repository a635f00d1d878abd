package replay

import (
	"math"
	"slices"
)

// This file works out what came of logged requests when the state before them is lost. It rests on
// one habit of Kubernetes: a write names the revision that its key had when it was last read. So
// each write tells of the one before, and the revisions between two known ones can be counted.

const unbounded = math.MaxInt64 / 2

// rounds is how often to go over the log. Each settles what the bounds from the last one allow.
const rounds = 4

// bound sets what is known of the store's revision before the first attempt and after the last.
func (a *attempts) bound(low, high int64, exact bool) {
	a.list = append(a.list, attempt{outcome: refused})
	for i := range a.list {
		a.list[i].low, a.list[i].high = low, high
		a.list[i].doubted = a.list[i].doubted || i < a.alarmed
	}
	if exact {
		a.list[a.last()].low = high
	}
	for _, t := range a.trails {
		for _, c := range t.changes {
			if at := &a.list[c.attempt]; c.condition == onMod && c.expected <= high {
				at.low = max(at.low, c.expected)
			}
		}
	}
}

// last returns the attempt that stands for the end.
func (a *attempts) last() int32 { return int32(len(a.list) - 1) }

// pin notes the revision that an attempt took, and tells whether that can be.
func (a *attempts) pin(attempt int32, revision int64) bool {
	at := &a.list[attempt]
	if at.outcome == refused || revision <= at.low || revision > at.high+1 {
		return false
	}
	at.outcome, at.low, at.high = stored, revision-1, revision-1
	return true
}

// steps returns the least and the most revisions that an attempt took.
func (at *attempt) steps() (least, most int64) {
	switch at.outcome {
	case stored:
		return 1, 1
	case refused:
		return 0, 0
	}
	return 0, 1
}

// count carries the bounds along the log, and settles the attempts that they leave no choice.
func (a *attempts) count() {
	for i := range a.last() {
		at, next := &a.list[i], &a.list[i+1]
		least, most := at.steps()
		next.low, next.high = max(next.low, at.low+least), min(next.high, at.high+most)
	}
	for i := a.last() - 1; i >= 0; i-- {
		at, next := &a.list[i], &a.list[i+1]
		least, most := at.steps()
		at.low, at.high = max(at.low, next.low-most), min(at.high, next.high-least)
		switch {
		case at.outcome != unproven || at.low != at.high || next.low != next.high:
		case next.low == at.low:
			at.outcome = refused
		case next.low == at.low+1:
			at.outcome = stored
		}
	}
}

// follower goes along one key's trail.
type follower struct {
	*attempts
	known   bool    // whether the key exists, and with which value
	current *change // the write that gave the key its value; nil if it does not exist
	// No revision of the key is above ceiling, and none before the current one is above earlier.
	ceiling, earlier int64
	highest          int64 // the highest that a write has expected
	rises            int   // how often that rose while the state was unknown
	previous         int32
}

func (a *attempts) follow(t *trail) {
	f := follower{attempts: a, ceiling: a.list[0].high}
	for i := range t.changes {
		c := &t.changes[i]
		if at, _ := slices.BinarySearch(a.blind, f.previous); at < len(a.blind) && a.blind[at] <= c.attempt {
			f.known, f.ceiling = false, max(f.ceiling, a.list[c.attempt].high)
		}
		f.previous = c.attempt
		if c.condition == onLease {
			f.expire(c)
			continue
		}
		at, result := &a.list[c.attempt], f.byState(c)
		if result == unproven || result == stored && at.doubted {
			result = f.byLater(c, t.changes[i+1:])
		}
		if at.outcome == unproven {
			at.outcome = result
		}
		f.advance(c, at)
	}
}

func (f *follower) expire(c *change) {
	switch at := &f.list[c.attempt]; {
	case !f.known:
	case f.current == nil || f.current.lease != c.expected:
		c.outcome = refused
	case at.doubted && at.outcome != stored:
		f.known = false
	default:
		at.outcome, c.outcome, f.current = stored, stored, nil
	}
}

func (f *follower) advance(c *change, at *attempt) {
	if c.outcome = at.outcome; c.condition == opaque && at.outcome == stored {
		c.outcome = unproven // The revision may have gone to another branch.
	}
	if c.expected > f.highest {
		f.highest, f.rises = c.expected, f.rises+1
	}
	switch c.outcome {
	case refused:
		return
	case unproven:
		f.known, f.current = c.condition == always && c.deletes && !at.doubted, nil
	case stored:
		if f.known, f.current, f.rises = true, nil, 0; c.condition == onMod && c.expected > 0 {
			f.ceiling = c.expected
		}
	}
	if !c.deletes {
		f.current, f.earlier, f.ceiling = c, f.ceiling, at.high+1
	}
}

// byState judges a write by what came before it.
func (f *follower) byState(c *change) outcome {
	decide := func(holds bool) outcome {
		if holds {
			return stored
		}
		return refused
	}
	switch {
	case c.condition == opaque:
		return unproven
	case c.condition == always && (!c.deletes || f.known):
		return decide(!c.deletes || f.current != nil)
	case !f.known:
		return f.withoutState(c)
	case f.current == nil:
		return decide(c.expected == 0 && !c.deletes)
	case c.expected == 0:
		return refused
	case c.condition == onVersion && f.current.condition == onVersion:
		return decide(c.expected == f.current.expected+1)
	case c.condition == onVersion:
		return unproven
	case c.expected > f.earlier:
		return decide(f.pin(f.current.attempt, c.expected))
	case c.expected <= f.list[f.current.attempt].low:
		return refused
	}
	return unproven
}

func (f *follower) withoutState(c *change) outcome {
	switch {
	case c.condition == onMod && 0 < c.expected && c.expected < f.highest:
		return refused
	// A client whose write fails reads the key again, so a row of rising revisions is not all stale.
	case c.expected > f.highest && f.rises >= 3 && c.condition != always:
		return stored
	}
	return unproven
}

// byLater judges a put by the revision that the next writer saw.
func (f *follower) byLater(c *change, later []change) outcome {
	const patience = 20 // rivals of one write
	at := &f.list[c.attempt]
	if c.condition != onMod && c.condition != always {
		return unproven
	}
	for _, next := range later[:min(len(later), patience)] {
		switch isEnd := next.attempt == f.last(); {
		case next.condition != onMod:
			return unproven
		case next.expected <= c.expected && !isEnd:
			// A rival with the same expectation loses, unless this write was refused for another reason.
			if next.expected == c.expected && (at.doubted || c.lease != 0) || next.expected == 0 && (c.deletes || c.expected > 0) {
				return unproven
			}
		case next.expected <= at.low && (c.condition == onMod || isEnd):
			return refused
		case !c.deletes && next.expected > f.ceiling && f.pin(c.attempt, next.expected):
			return stored
		default:
			return unproven
		}
	}
	return unproven
}
