// Package startup holds off the garbage collector while packages are initialized. Kubernetes' packages
// allocate 6 MB then, and collecting it would be a fifth of the time of --help.
// Go initializes this package before them, as its import path sorts first.
package startup

import "runtime/debug"

var percent = debug.SetGCPercent(-1)

// Done lets the garbage collector run.
func Done() { debug.SetGCPercent(percent) }
