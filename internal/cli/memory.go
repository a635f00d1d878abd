package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// How far the heap may outgrow what is in use, in percent.
const (
	usualGrowth = 100
	// smallGrowth is for work that holds indexes of every key. They are cheap to mark, so collecting more often costs little.
	smallGrowth = 30
)

// collectEarly bounds the heap of work that holds such indexes while it makes much garbage.
func collectEarly() (restore func()) {
	percent := debug.SetGCPercent(smallGrowth)
	return func() { debug.SetGCPercent(percent) }
}

// How far a small heap may grow, in bytes.
const smallRoom, usualRoom, largeRoom = 32 << 20, 64 << 20, 160 << 20

// allowGarbage lets the heap grow by a percentage, and by some room however small it is.
// Work that builds one large object after another would else spend a third of its time on collecting.
func allowGarbage(growth int, leastRoom uint64) (restore func()) {
	const smallestHeap = 16 << 20
	var lock sync.Mutex
	original, restored := debug.SetGCPercent(growth), false
	var adjust func(struct{})
	adjust = func(struct{}) {
		lock.Lock()
		defer lock.Unlock()
		if restored {
			return
		}
		inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(inUse)
		debug.SetGCPercent(max(growth, int(100*leastRoom/max(inUse[0].Value.Uint64(), smallestHeap))))
		// Nothing holds this pointer, so the next collection calls again.
		runtime.AddCleanup(new(*int), adjust, struct{}{})
	}
	adjust(struct{}{})
	return func() {
		lock.Lock()
		defer lock.Unlock()
		restored = true
		debug.SetGCPercent(original)
	}
}
