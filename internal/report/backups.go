package report

import "time"

// Backups says of one cluster's backups whether each would restore.
type Backups struct {
	Header
	// Result is the worst of the backups', or fail for a finding that is an error or that --fail-on names.
	Result Result `json:"result"`
	// Distribution is left out if the backups do not tell it.
	Distribution string `json:"distribution,omitempty"`
	// Object is the key of the object that was asked for, if a backup has it.
	Object string `json:"object,omitempty"`
	// Backups come oldest first.
	Backups  []Backup        `json:"backups"`
	Findings []BackupFinding `json:"findings,omitempty"`
	// Skipped names the files that are taken for notes or for parts of a backup.
	Skipped []string   `json:"skipped,omitempty"`
	Next    ShortSteps `json:"next,omitempty"`
}

// Backup is one of them.
type Backup struct {
	Path string `json:"path"`
	// Name is the path below the folder that was given.
	Name string `json:"name"`
	// Revision is 0 for one that cannot be read. Time is that of its newest write.
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time,omitzero"`
	Result   Result    `json:"result"`
	// Restores says whether the file would be taken, as by etcdutl. Reads says whether an API server could then read every object.
	Restores Result `json:"restores"`
	Reads    Result `json:"reads"`
	// Problems say why it fails, and Doubts what could not be told. Hint says what to do about the first.
	Problems []string `json:"problems,omitempty"`
	Doubts   []string `json:"doubts,omitempty"`
	Hint     string   `json:"hint,omitempty"`
	// Objects counts the live ones, without events.
	Objects int `json:"objects"`
	// Keys names the encryption keys and KMS plugins that its live values need, and KeyIDs those plugins' keys.
	Keys   []string `json:"keys"`
	KeyIDs []string `json:"keyIDs,omitempty"`
	// Plaintext counts the live objects that should be encrypted, and are not.
	Plaintext int `json:"plaintext,omitzero"`
	// Retired has the keys that only its old values are under.
	Retired []RetiredKey `json:"retired,omitempty"`
	// Token is "fits", "wrong" or "needed", for a backup of k3s or RKE2.
	Token  string      `json:"token,omitempty"`
	Object ObjectState `json:"object,omitempty"`
	Source Source      `json:"source,omitzero"`
}

// RetiredKey counts old values under a key that no live one needs. Plaintext has the name "identity".
type RetiredKey struct {
	Key         string `json:"key"`
	InHistory   int    `json:"inHistory"`
	InFreePages int    `json:"inFreePages"`
}

// ObjectState says whether a backup has the object that was asked for. It is empty where that cannot be told.
type ObjectState string

// The states.
const (
	ObjectAbsent  ObjectState = "absent"
	ObjectPresent ObjectState = "present"
	ObjectChanged ObjectState = "changed" // since the backup before
)

// OtherCluster is the rule for a backup that does not belong among the others.
const OtherCluster = "other-cluster"

// BackupFinding is something odd about the backups as a series.
type BackupFinding struct {
	// Rule is duplicate, gap, revision-back, other-cluster, object-loss, saved-broken, too-old or no-object.
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// Path is the backup at which it shows.
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

// Leak says what became of the Secrets in a backup that has leaked. It holds names, and never a value.
type Leak struct {
	Header
	Before    Source `json:"before"`
	After     Source `json:"after"`
	Namespace string `json:"namespace,omitempty"`
	// Result is fail while a Secret holds a leaked value.
	Result  Result         `json:"result"`
	Secrets []LeakedSecret `json:"secrets"`
}

// LeakedSecret is a Secret that the backup had, or that holds one of its values.
type LeakedSecret struct {
	Key       string    `json:"key"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	State     LeakState `json:"state"`
	// Fields names the entries of data that hold a leaked value.
	Fields []string `json:"fields,omitempty"`
}

// LeakState is what became of a leaked Secret.
type LeakState string

// The states.
const (
	LeakSame    LeakState = "same"    // it still holds a leaked value
	LeakRotated LeakState = "rotated" // it holds none
	LeakDeleted LeakState = "deleted" // it is gone, though its values may still be accepted
	LeakUnread  LeakState = "unread"
)
