package report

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

// Checklist is the verification of one resource.
type Checklist struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	// Target is the version that objects should be stored at: a CRD's storage version, or --to.
	Target string `json:"target,omitempty"`
	// Objects counts them all, Migrated those at the target, and Unknown those that could not be read.
	Objects  int     `json:"objects"`
	Migrated int     `json:"migrated"`
	Unknown  int     `json:"unknown"`
	Checks   []Check `json:"checks"`
	// OldKey counts the objects that are not under the key that writes, or are plaintext and should not be. It fails no check.
	OldKey int `json:"oldKey,omitzero"`
	// Warnings tell of what no check judges, such as Helm releases.
	Warnings []string `json:"warnings,omitempty"`
	// Versions has the CRD's other versions, unless one is being retired.
	Versions []Outlook `json:"versions,omitempty"`
	Next     []Step    `json:"next"`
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
}

// Outlook says whether a version could leave its CRD.
type Outlook struct {
	Name    string `json:"name"`
	Defined bool   `json:"defined"`
	Result  Result `json:"result"`
	// HeldBy names what still needs the version, or might.
	HeldBy []string `json:"heldBy,omitempty"`
}
