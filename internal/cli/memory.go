package cli

import "runtime/debug"

// collectEarly bounds the heap of work that holds indexes of every key while it makes much garbage.
// The indexes are cheap to mark, so collecting more often costs little.
func collectEarly() (restore func()) {
	percent := debug.SetGCPercent(30)
	return func() { debug.SetGCPercent(percent) }
}
