// Package demo embeds two snapshots of a sample cluster, before and after a round of migrations.
// Every key and password in them is made up.
package demo

import _ "embed" // for the snapshots

// Before is the gzipped snapshot at revision 470.
//
//go:embed before.db.gz
var Before []byte

// After is the gzipped snapshot at revision 564, compacted at 470.
//
//go:embed after.db.gz
var After []byte

// AccidentMember is a member's data directory, as tar.gz, after a namespace and a CRD were deleted
// and the history was compacted.
//
//go:embed accident-member.tar.gz
var AccidentMember []byte

// AccidentNightly is a gzipped snapshot from before that, which the member's log reaches.
//
//go:embed accident-nightly.db.gz
var AccidentNightly []byte
