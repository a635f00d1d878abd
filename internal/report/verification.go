package report

import "time"

// Verification says whether migrations are complete, or whether a version may leave its CRD.
type Verification struct {
	Header
	Source Source `json:"source"`
	// Before is the earlier store, where fields were compared with one.
	Before *Source `json:"before,omitzero"`
	Retire string  `json:"retire,omitempty"`
	Result Result  `json:"result"`
	// Warnings are about no one resource.
	Warnings  []string    `json:"warnings,omitempty"`
	Resources []Checklist `json:"resources"`
}

// AllowedChecks names each check that --allow accepted, as it would be given.
func (v Verification) AllowedChecks() (names []string) {
	for _, list := range v.Resources {
		for _, check := range list.Checks {
			if check.Allowed {
				names = append(names, Allowance{string(check.ID), list.Name}.String())
			}
		}
	}
	return names
}

// Checklist is the verification of one resource.
type Checklist struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	// Target is the version that objects should be stored at: a CRD's storage version, or --to.
	Target string `json:"target,omitempty"`
	// Objects counts them all, Migrated those at the target, and Unknown those that could not be read.
	Objects  int `json:"objects"`
	Migrated int `json:"migrated"`
	// Uncompared counts those whose stored version is the same in BEFORE, which so shows nothing of their conversion.
	Uncompared int `json:"uncompared,omitzero"`
	// AsShown is set for a source of objects, which counts none as migrated.
	AsShown bool    `json:"asShown,omitzero"`
	Unknown int     `json:"unknown"`
	Checks  []Check `json:"checks"`
	// OldKey counts the objects that are not under the key that writes, or are plaintext and should not be. It fails no check.
	OldKey int `json:"oldKey,omitzero"`
	// Warnings tell of what no check judges.
	Warnings []string `json:"warnings,omitempty"`
	// Versions has the CRD's other versions, unless one is being retired.
	Versions []Outlook `json:"versions,omitempty"`
	Next     []Step    `json:"next"`
	// GoLive is set in evidence.
	GoLive *GoLive `json:"goLive,omitzero"`
}

// GoLive is what evidence records of a CRD beside its checks. It decides no verdict.
type GoLive struct {
	Served         []string `json:"served"`
	Storage        string   `json:"storage"`
	StoredVersions []string `json:"storedVersions"`
	// Webhook is set where a webhook converts.
	Webhook    bool           `json:"webhook"`
	Migrations []MigrationRun `json:"migrations,omitempty"`
	Rollback   []Rollback     `json:"rollback,omitempty"`
}

// MigrationRun is what a StorageVersionMigration says of itself.
type MigrationRun struct {
	Name    string    `json:"name"`
	State   string    `json:"state"`
	Created time.Time `json:"created,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Deleted is set if it was read from history.
	Deleted bool `json:"deleted,omitzero"`
}

// Rollback says whether storage could go back to a version with no loss, and which fields stop it.
type Rollback struct {
	Version string  `json:"version"`
	Result  Result  `json:"result"`
	Message string  `json:"message"`
	Fields  []Field `json:"fields,omitempty"`
}

// CheckID names a check.
type CheckID string

// The checks.
const (
	CheckMigrator        CheckID = "migrator"
	CheckStoredVersions  CheckID = "stored-versions"
	CheckObjects         CheckID = "objects"
	CheckFieldManagers   CheckID = "field-managers"
	CheckOwnerReferences CheckID = "owner-references"
	// CheckConversion is made only on request, and so is not in CheckIDs.
	CheckConversion CheckID = "conversion"
	CheckFields     CheckID = "fields"
	// These are made only for a version that retires.
	CheckAdmission   CheckID = "admission"
	CheckHelmRelease CheckID = "helm-release"
	// These are made only with an earlier store. The last is the one check of a resource whose CRD went since.
	CheckDeletedObjects CheckID = "deleted-objects"
	CheckLostOwners     CheckID = "lost-owners"
	CheckDeletedCRD     CheckID = "deleted-crd"
)

// CheckIDs lists the checks in the order of a checklist.
var CheckIDs = []CheckID{CheckMigrator, CheckStoredVersions, CheckObjects, CheckFieldManagers, CheckOwnerReferences, CheckFields}

// Check is one line of a checklist. Count and Keys are of the objects that keep it from passing.
type Check struct {
	ID      CheckID  `json:"id"`
	Result  Result   `json:"result"`
	Message string   `json:"message"`
	Count   int      `json:"count"`
	Keys    []string `json:"keys,omitempty"`
	// Allowed is set where --allow accepts what the check found, which then decides no verdict.
	Allowed bool `json:"allowed,omitzero"`
	// Empty is set if it had nothing to look at.
	Empty bool `json:"-"`
	// Coverage is a part of the verification's own.
	Coverage Coverage `json:"-"`
}

// Outlook says whether a version could leave its CRD.
type Outlook struct {
	Name    string `json:"name"`
	Defined bool   `json:"defined"`
	Result  Result `json:"result"`
	// HeldBy names what still needs the version, or might.
	HeldBy []string `json:"heldBy,omitempty"`
}
