package audit

import "github.com/etcdscope/etcdscope/internal/report"

const (
	ownerNotFound  = "owner-not-found"
	sharedAddress  = "shared-address"
	contestedField = "contested-field"
)

var conflictRules = []Rule{
	noteRule(Rule{
		ID: ownerNotFound, Severity: report.Warning, Section: report.BrokenNow, NeedsBytes: true,
		Raised: "An object whose owner exists where the garbage collector does not look for it: with another UID, or in another namespace.",
	}, "has an owner that the garbage collector cannot find", "have an owner that the garbage collector cannot find",
		report.Textf("it deletes such an object, at the latest when kube-controller-manager next starts; "+
			"to keep one, remove its ownerReference, or correct the UID, before that")),
	noteRule(Rule{
		ID: sharedAddress, Severity: report.Error, Section: report.BrokenNow,
		Raised: "A Service that has the cluster IP or a node port of another Service.",
	}, "shares an address with another Service", "share an address with another Service",
		report.Textf("traffic reaches only one of them; give the other a new node port, or create it again with a new cluster IP")),
	noteRule(Rule{
		ID: contestedField, Severity: report.Warning, Section: report.WorthALook, NeedsBytes: true,
		Raised: "An object with a field that has passed between two field managers four times, within the last 5,000 revisions.",
	}, "has a field that two writers turn back and forth", "have a field that two writers turn back and forth",
		report.Textf("let one writer own the field, and take it out of the other's manifest; `history` shows each write")),
}
