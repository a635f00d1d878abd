package cluster

import (
	"math/rand/v2"
	"testing"
	"time"
)

// TestBoundsHoldTheTrueTime has writes of which some are stamped, some carry an old time, and a few one far ahead.
func TestBoundsHoldTheTrueTime(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 4))
	for range 200 {
		const writes = 100
		now, truth := time.Unix(1_800_000_000, 0), make([]time.Time, writes+1)
		var stamps []stamp
		for revision := int64(1); revision <= writes; revision++ {
			now = now.Add(time.Duration(dice.IntN(3000)) * time.Millisecond)
			truth[revision] = now
			switch roll := dice.IntN(100); {
			case roll < 50 || revision <= 8 || revision > writes-8:
				stamps = append(stamps, stamped(revision, now.Unix()))
			case roll < 70:
				stamps = append(stamps, stamped(revision, now.Unix()-86400))
			case roll < 72:
				stamps = append(stamps, stamped(revision, now.Unix()+86400))
			}
		}
		times := newTimes(stamps, 1, writes)
		for revision := int64(1); revision < writes; revision++ {
			at := truth[revision]
			if notBefore, notAfter := times.Bounds(revision); at.Before(notBefore) || !at.Before(notAfter) || notAfter.Sub(notBefore) > 2*time.Minute {
				t.Fatalf("revision %d was written at %s, and is placed from %s to %s", revision, at, notBefore, notAfter)
			}
			if first, last, reached := times.Current(at.Add(time.Microsecond)); !reached || truth[first].After(at) || last < revision {
				t.Fatalf("revision %d was current, and the answer is %d to %d, %v", revision, first, last, reached)
			}
		}
		if _, _, reached := times.Current(truth[1].Add(-48 * time.Hour)); reached {
			t.Fatal("a moment before the first write is reached")
		}
	}
}

// stamped is a write of an object of its own.
func stamped(revision, time int64) stamp {
	return stamp{object: int32(revision), revision: revision, time: time, own: true}
}
