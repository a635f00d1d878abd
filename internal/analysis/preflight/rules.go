package preflight

import (
	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/report"
)

// These rules compare today's CRD with the next, which no audit of one of them can do.
var (
	nothingServed = audit.Rule{ID: "nothing-served", Severity: report.Error,
		Raised:      "`preflight` only: the CRD would stop serving its last version while objects are stored.",
		BeforeApply: "Serve one of the versions, or delete the objects first."}
	requestFails = audit.Rule{ID: "request-fails", Severity: report.Error,
		Raised:      "`preflight` only: a read, a field selector or a request to a subresource works today, and would fail.",
		BeforeApply: "Keep in the CRD what those requests need. If no client sends them any more, accept this with --allow request-fails."}
	applyRefused = audit.Rule{ID: "apply-refused", Severity: report.Error,
		Raised: "`preflight` only: a server-side apply of an object works today, and would fail.",
		BeforeApply: "Keep in the CRD what those applies need, or first move each manager to the new version and its fields. " +
			"A field with a default must be in every version that a manager has used."}
	uneditable = audit.Rule{ID: "uneditable-object", Severity: report.Error,
		Raised:      "`preflight` only: the API server would refuse a label or an edit that it takes today.",
		BeforeApply: "Repair those objects first, or give the schema a default, or loosen it."}
	newTransitionRule = audit.Rule{ID: "new-transition-rule", Severity: report.Error,
		Raised:      "`preflight` only: objects come under a new CEL rule with `oldSelf`, and no edit that was tried shows what it refuses.",
		BeforeApply: "Read the rule. If no client makes the edits that it forbids, accept this with --allow new-transition-rule."}
	valueLost = audit.Rule{ID: "value-lost", Severity: report.Error,
		Raised:      "`preflight` only: a request would lose or change a value that it keeps today, and no other rule says why.",
		BeforeApply: "Keep those fields as they are in the CRD, or move their data first."}
	ownerLost = audit.Rule{ID: "owner-lost", Severity: report.Error,
		Raised:      "`preflight` only: a write would take fields from their manager in `managedFields`.",
		BeforeApply: "Declare each field, with one type, in every version that a manager has used, or first move the managers to the new version."}
	typeChanged = audit.Rule{ID: "type-changed", Severity: report.Error,
		Raised:      "`preflight` only: a stored value that a version would serve, though its schema gives the field another type.",
		BeforeApply: "Keep the type of those fields, and add a new field or a conversion webhook for the new type."}
	lostByMigration = audit.Rule{ID: "lost-by-migration", Severity: report.Error,
		Raised:      "`preflight` only: a stored field that would not survive the migration that the CRD calls for.",
		BeforeApply: "Before any migration, add those fields to the storage version's schema, or convert them with a webhook."}
	conversionFails = audit.Rule{ID: "conversion-fails", Severity: report.Error,
		Raised:      "`preflight --webhook` only: the conversion webhook would refuse an object, make it invalid, or lose or change a value.",
		BeforeApply: "Repair the webhook or the versions' schemas, and rehearse again. After the apply, any write converts an object for good."}
	unsavedCRD = audit.Rule{ID: "unsaved-crd", Severity: report.Error,
		Raised:      "`preflight` only: a dump or a backup of a cluster lacks the CRD, and does not show that it is new.",
		BeforeApply: "If the cluster has this CRD, save it with its objects. If it is new, give --allow unsaved-crd."}
	defaultChanged = audit.Rule{ID: "default-changed", Severity: report.Warning, Gates: audit.Gates{Preflight: true},
		Raised: "`preflight` only: a default that readers see and etcd does not hold would change or go."}
	invalidOnceMigrated = audit.Rule{ID: "invalid-once-migrated", Severity: report.Warning,
		Raised:      "`preflight` only: an object that would fail the storage version's schema or CEL rules, once it is rewritten at that version.",
		BeforeApply: "Repair the objects that the storage version would find invalid, or give its schema a default, or loosen it."}
)

// Rules describes the rules that only Run raises.
func Rules() []audit.Rule {
	return append(applyRules(), nothingServed, requestFails, applyRefused, uneditable, newTransitionRule, valueLost, ownerLost,
		typeChanged, lostByMigration, conversionFails, unsavedCRD, defaultChanged, invalidOnceMigrated)
}

func ruleNamed(id string) audit.Rule {
	for _, rule := range Rules() {
		if rule.ID == id {
			return rule
		}
	}
	return audit.RuleNamed(id)
}
