package report

// Recovery says what a folder written by recover will and will not bring back.
type Recovery struct {
	Header
	Source Source `json:"source"`
	// Present is the state that the plan was held against, if one was given.
	Present *Source `json:"present,omitzero"`
	Path    string  `json:"path"`
	// Scope says what was asked for.
	Scope       string `json:"scope"`
	ToNamespace string `json:"toNamespace,omitempty"`
	// Result is unknown if objects may be missing because something could not be read, and otherwise pass.
	Result   Result            `json:"result"`
	Restored []RestoredObject  `json:"restored"`
	LeftOut  []OmittedObject   `json:"leftOut"`
	Volumes  []RecoveredVolume `json:"volumes"`
	Warnings []RecoveryWarning `json:"warnings"`
	Notes    []string          `json:"notes"`
	Steps    ShortSteps        `json:"steps"`
}

// ObjectName names an object of the source.
type ObjectName struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Path returns NAMESPACE/NAME, or the name alone.
func (n ObjectName) Path() string {
	if n.Namespace == "" {
		return n.Name
	}
	return n.Namespace + "/" + n.Name
}

func (n ObjectName) String() string { return n.Resource + " " + n.Path() }

// RestoredObject is an object that apply.sh creates, unless it exists.
type RestoredObject struct {
	ObjectName
	Step string `json:"step"`
	// File is its manifest, inside the folder.
	File string `json:"file"`
	Salvage
}

// OmitReason is why an object is left out of a recovery.
type OmitReason string

// The omissions.
const (
	OmittedUnreadable  OmitReason = "unreadable"
	OmittedHidden      OmitReason = "hidden"
	OmittedFinished    OmitReason = "finished"
	OmittedUnsafe      OmitReason = "unsafe"
	OmittedDeleted     OmitReason = "deleted"
	OmittedPresent     OmitReason = "present"
	OmittedRegenerated OmitReason = "regenerated"
)

// OmittedObject is an object that does not come back through apply.sh.
type OmittedObject struct {
	ObjectName
	Reason OmitReason `json:"reason"`
	Why    string     `json:"why"`
}

// RecoveredVolume says what becomes of a claim's data.
type RecoveredVolume struct {
	Claim  ObjectName `json:"claim"`
	Volume string     `json:"volume"`
	// Policy is the volume's reclaim policy, if the source has the volume.
	Policy string `json:"policy,omitempty"`
	// AtRisk is set unless the volume is expected to bring the data back.
	AtRisk  bool   `json:"atRisk"`
	Outlook string `json:"outlook"`
}

// RecoveryWarning is something to read before apply.sh runs.
type RecoveryWarning struct {
	ObjectName
	Message string `json:"message"`
}
