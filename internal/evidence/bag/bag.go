// Package bag writes and checks a BagIt 1.0 bag (RFC 8493) that is the one folder of a tar.gz.
package bag

import (
	"crypto/sha256"
	"strings"
)

// The files that make a folder a bag.
const (
	Declaration = "bagit.txt"
	Info        = "bag-info.txt"
	Manifest    = "manifest-sha256.txt"
	TagManifest = "tagmanifest-sha256.txt"
	// Signature covers TagManifest, and so is the one other file that no manifest can list.
	Signature = TagManifest + ".sig"
)

// The limits hold for reading and writing alike.
const (
	MaxEntries   = 100_000
	MaxNameBytes = 512
	MaxFileBytes = 4 << 30
	MaxBytes     = 8 << 30
	// MaxHeldBytes bounds each file that is read into memory: the five above, and any that is asked for.
	MaxHeldBytes = 16 << 20
)

const (
	declaration = "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"
	oxumLabel   = "Payload-Oxum"
)

var ownFiles = []string{Declaration, Info, Manifest, TagManifest, Signature}

type digest = [sha256.Size]byte

// file is what is known of a file without its content.
type file struct {
	size int64
	sum  digest
}

func isPayload(path string) bool { return strings.HasPrefix(path, "data/") }
