package recovery

// HoldNothing makes every plan as if its objects were too many to hold.
func HoldNothing() (restore func()) {
	open, kept := openBytes, keptBytes
	openBytes, keptBytes = 0, 0
	return func() { openBytes, keptBytes = open, kept }
}
