package report

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Audit says what is stored and what is wrong with it.
type Audit struct {
	Header
	Source Source `json:"source"`
	// Kubernetes is left out if the store does not tell its release.
	Kubernetes *Kubernetes `json:"kubernetes,omitzero"`
	// Namespace is set when counts and findings cover one namespace.
	Namespace string `json:"namespace,omitempty"`
	// Only names the resources that the audit was limited to.
	Only []string `json:"only,omitempty"`
	Keys int      `json:"keys"`
	// OtherKeys counts the keys that are no Kubernetes objects.
	OtherKeys []OtherKeys `json:"otherKeys,omitempty"`
	Resources []Resource  `json:"resources"`
	Findings  []Finding   `json:"findings"`
	// Upgrades has the answer of preflight --kubernetes for each release from the cluster's on.
	Upgrades map[string]Answer `json:"upgrades,omitempty"`
	Objects  []Object          `json:"objects,omitzero"`

	// The rest is for people. A program can work it out from the fields above.

	// States explains each migration state that no finding explains. Rule holds the state's name.
	States []Finding `json:"-"`
	// Sealed counts the objects that are encrypted and were not opened.
	Sealed int `json:"-"`
	// Next is the command to run first, if anything was found.
	Next Command `json:"-"`
}

// Listing holds either resources or objects.
type Listing struct {
	Header
	Source Source `json:"source"`
	// Unread counts the objects that are left out because they could not be read. They might match.
	Unread int `json:"unread,omitzero"`
	// Unsearched counts those that are left out with hidden values, which --grep did not search.
	Unsearched int        `json:"unsearched,omitzero"`
	Resources  []Resource `json:"resources,omitzero"`
	Objects    []Object   `json:"objects,omitzero"`
	// OtherKeys comes with Resources.
	OtherKeys []OtherKeys `json:"otherKeys,omitempty"`
}

// OtherKeys counts keys that start alike, such as with "/bootstrap/".
type OtherKeys struct {
	Start string `json:"start"`
	Count int    `json:"count"`
	// First names the first MaxKeys, for a wide list.
	First []string `json:"-"`
}

// ResourceType says who defines a resource.
type ResourceType string

// The types of resource.
const (
	Builtin    ResourceType = "builtin"
	Custom     ResourceType = "custom"
	Aggregated ResourceType = "aggregated" // another API server's
	Orphaned   ResourceType = "orphaned"   // its CRD is gone
)

// Migration is the state of a custom resource's storage migration.
type Migration string

// The states.
const (
	Broken           Migration = "broken"
	Incomplete       Migration = "incomplete"
	MigrationUnknown Migration = "unknown"
	Untrimmed        Migration = "untrimmed"
	Complete         Migration = "complete"
)

// MigrationStates lists them worst first.
var MigrationStates = []Migration{Broken, Incomplete, MigrationUnknown, Untrimmed, Complete}

// Resource is the census of one resource.
type Resource struct {
	Name           string       `json:"name"`
	Kind           string       `json:"kind,omitempty"`
	Type           ResourceType `json:"type"`
	Objects        int          `json:"objects"`
	Unknown        int          `json:"unknown"`
	Bytes          int64        `json:"bytes"`
	StorageVersion string       `json:"storageVersion,omitempty"`
	StoredVersions []string     `json:"storedVersions,omitempty"`
	Migration      Migration    `json:"migration,omitempty"`
	// Verify is the result that verify gives for a custom resource. It asks more than Migration does.
	Verify Result `json:"verify,omitempty"`
	// Retire has the answer of verify --retire for each version, and under OtherVersion for any that nothing names.
	Retire map[string]Answer `json:"retire,omitempty"`
	// Elsewhere is set if the API server keeps the resource in another etcd, so its count here proves nothing.
	Elsewhere bool `json:"elsewhere,omitzero"`
	// AsShown is set for a source of objects. It does not tell how they are stored, so no version counts any.
	AsShown bool `json:"asShown,omitzero"`
	// CRDError says why a custom resource's CRD could not be read.
	CRDError string    `json:"crdError,omitempty"`
	Versions []Version `json:"versions"`
}

// OtherVersion is a key of Resource.Retire.
const OtherVersion = "*"

// Answer is a gate's result, with the reason in brief unless it passed.
type Answer struct {
	Result Result `json:"result"`
	Reason string `json:"reason,omitempty"`
}

// State is Migration as people read it. "complete" is kept for what verify passes.
func (r Resource) State() string {
	if r.Migration == Complete && r.Verify != Pass {
		return "migrated"
	}
	return string(r.Migration)
}

// Version returns the census of one version, which is zero if nothing names it.
func (r Resource) Version(name string) Version {
	for _, version := range r.Versions {
		if version.Name == name {
			return version
		}
	}
	return Version{Name: name}
}

// Version counts the objects that are stored at a version, or that name it.
type Version struct {
	Name            string `json:"name"`
	Defined         bool   `json:"defined"`
	Served          bool   `json:"served"`
	Objects         int    `json:"objects"`
	FieldManagers   int    `json:"fieldManagers"`
	OwnerReferences int    `json:"ownerReferences"`
	// Role is for bars and colours.
	Role VersionRole `json:"-"`
}

// VersionRole says whether a version is the right one to be stored at.
type VersionRole int

// The roles.
const (
	VersionUnjudged VersionRole = iota // no CRD says which version is right
	VersionCurrent
	VersionOld
	VersionGone
)

// Object describes one key. It holds no stored value.
type Object struct {
	Key string `json:"key"`
	// KeyBase64 holds the exact bytes of a key that is not UTF-8.
	KeyBase64      []byte      `json:"keyBase64,omitempty"`
	Resource       string      `json:"resource,omitempty"`
	Namespace      string      `json:"namespace,omitempty"`
	Name           string      `json:"name,omitempty"`
	APIVersion     string      `json:"apiVersion,omitempty"`
	Kind           string      `json:"kind,omitempty"`
	Encoding       string      `json:"encoding"`
	Encryption     *Encryption `json:"encryption,omitzero"`
	Sealed         string      `json:"sealed,omitempty"`
	Error          string      `json:"error,omitempty"`
	Size           int         `json:"size"`
	CreateRevision int64       `json:"createRevision"`
	ModRevision    int64       `json:"modRevision"`
	// DeleteRevision is set for a deleted object; the other fields describe its last value.
	DeleteRevision int64            `json:"deleteRevision,omitzero"`
	Defaulted      []Default        `json:"defaulted,omitempty"`
	Pruned         []fieldpath.Path `json:"pruned,omitempty"`
	LostOnRewrite  []fieldpath.Path `json:"lostOnRewrite,omitempty"`
	Violations     []Violation      `json:"violations,omitempty"`
	Findings       []string         `json:"findings,omitempty"`
	// AsShown is set for a source of objects: APIVersion and Encoding are then not the stored ones.
	AsShown bool `json:"asShown,omitzero"`
	Salvage
	// Cells holds the columns of a wide listing, which only text shows.
	Cells []string `json:"-"`
}

// Encryption names what a value is encrypted with.
type Encryption struct {
	Provider string `json:"provider"`
	Version  string `json:"version"`
	Key      string `json:"key"`
	KeyID    string `json:"keyID,omitempty"`
}

// Default is a field that a read adds, with its value.
type Default struct {
	Path  fieldpath.Path `json:"path"`
	Value jsontext.Value `json:"value"`
	// Uncertain is set for a built-in's default that the cluster's release may not add.
	Uncertain bool `json:"uncertain,omitzero"`
}

// Violation is a rule of the schema that an object breaks.
type Violation struct {
	Path    fieldpath.Path `json:"path"`
	Message string         `json:"message"`
}
