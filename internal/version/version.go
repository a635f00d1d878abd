// Package version says which build this is.
package version

import (
	"runtime/debug"
	"strings"
)

// Release is the version that packages carry.
const Release = "0.1.0"

// commit is set by the Makefile's linker flags.
var commit string

// String returns the release and the commit, such as "0.1.0 (commit 1a2b3c4d5e6f)".
func String() string { return Release + " (commit " + revision() + ")" }

func revision() string {
	if commit != "" {
		return commit
	}
	// `go install` ends the module's version with the commit, from a clone and from a URL alike.
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[strings.LastIndexByte(info.Main.Version, '-')+1:]
	}
	return "unknown"
}
