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
