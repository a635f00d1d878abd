// Package evidence writes and checks the record of a migration: a signed archive that holds the
// verdict, how it was reached and a fingerprint of each object, and no secret.
package evidence

// Format is the layout of the archives that this release writes. Every later release reads it.
const Format = 1

const formatLabel = "Etcdscope-Evidence-Format"

// The files of an archive, beside the CRDs, the migrations and those that make it a bag.
const (
	readmeFile       = "README.txt"
	recordFile       = "data/evidence.json"
	pageFile         = "data/report.html"
	verificationFile = "data/verification.json"
	objectsFile      = "data/objects.jsonl"
	auditFile        = "data/audit.json"
	diffFile         = "data/diff.json"
)
