package report

import "github.com/etcdscope/etcdscope/internal/fieldpath"

// Diff says what changed between two stores. As JSON it holds paths, and never a stored value.
type Diff struct {
	Header
	Before Source `json:"before"`
	After  Source `json:"after"`
	Result Result `json:"result"`
	// Diverged is set if two stores of one etcd differ at one revision, as corrupt members do.
	Diverged bool `json:"diverged,omitzero"`
	// Clashes then has the first keys that hold other bytes under the same revision.
	Clashes []string `json:"clashes,omitempty"`
	// Narrowed says which part was compared. If it is set, Result is no verdict on the whole.
	Narrowed []string `json:"narrowed,omitempty"`
	// Warnings give reasons to doubt that these are two states of one cluster, in this order.
	Warnings  []string       `json:"warnings,omitempty"`
	Unchanged int            `json:"unchanged"`
	Resources []ResourceDiff `json:"resources"`
	// NewPower has the roles and bindings that give more power than before.
	NewPower []NewPower `json:"newPower,omitempty"`
	// ShowLost shows the first object that lost a field as it was, if a command can read BEFORE.
	ShowLost Command `json:"-"`
}

// NewPower is what a role or a binding newly allows.
type NewPower struct {
	Key   string   `json:"key"`
	Power []string `json:"power"`
}

// ChangeKind says what became of an object.
type ChangeKind string

// The kinds of change.
const (
	Added     ChangeKind = "added"
	Removed   ChangeKind = "removed"
	Recreated ChangeKind = "recreated" // another UID
	Rewritten ChangeKind = "rewritten" // the same generation in another version, encoding or key
	Edited    ChangeKind = "edited"
)

// Change is one key that differs. A list index in a path is BEFORE's, unless the item is new.
type Change struct {
	Key      string     `json:"key"`
	Resource string     `json:"resource,omitempty"`
	Change   ChangeKind `json:"change"`
	// From and To are the stored apiVersions, where they differ.
	From     string           `json:"from,omitempty"`
	To       string           `json:"to,omitempty"`
	Changed  []fieldpath.Path `json:"changed,omitempty"`
	Lost     []fieldpath.Path `json:"lost,omitempty"`
	Suspect  []fieldpath.Path `json:"suspect,omitempty"`
	Unmapped []fieldpath.Path `json:"unmapped,omitempty"`
	// Moved has the paths whose values are accounted for. LostOwners names the managers of which a field has no owner now.
	Moved      []fieldpath.Path `json:"moved,omitempty"`
	LostOwners []string         `json:"lostOwners,omitempty"`
	// Unread says why a loss cannot be ruled out.
	Unread string `json:"unread,omitempty"`
	// Partial says why Changed may lack paths, for an object whose version cannot have changed.
	Partial string `json:"partial,omitempty"`
	// Fields has the changes with their values, if they were asked for. Only text shows them.
	Fields []FieldChange `json:"-"`
	// Objects has both states, if they were asked for. Only text shows them.
	Objects *Objects `json:"-"`
}

// Objects are the two states of an object, masked. One that does not exist is nil.
type Objects struct {
	Old, New map[string]any
	// NotShown says why there are none.
	NotShown string
}

// ResourceDiff sums up the changes of one resource. Keys that are not Kubernetes' have no name.
type ResourceDiff struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	// Folder is the start of the keys, which text leaves out.
	Folder string `json:"-"`

	Added     Tally `json:"added,omitzero"`
	Removed   Tally `json:"removed,omitzero"`
	Recreated Tally `json:"recreated,omitzero"`
	Rewritten Tally `json:"rewritten,omitzero"`
	Edited    Tally `json:"edited,omitzero"`

	// Migrated has the objects that changed their stored version.
	Migrated   Tally `json:"migrated,omitzero"`
	Moved      Tally `json:"moved,omitzero"`
	LostOwners Tally `json:"lostOwners,omitzero"`
	// ClearedOwners has those whose managedFields a client emptied, to let their version go.
	ClearedOwners Tally `json:"clearedOwners,omitzero"`

	Lost     Tally `json:"lost,omitzero"`
	Suspect  Tally `json:"suspect,omitzero"`
	Unmapped Tally `json:"unmapped,omitzero"`
	Unread   Tally `json:"unread,omitzero"`
	Partial  Tally `json:"partial,omitzero"`

	Fields []FieldDiff `json:"fields,omitempty"`
}

// Tally counts objects, and names the first MaxKeys.
type Tally struct {
	Count int      `json:"count"`
	Keys  []string `json:"keys"`
	// Reason is that of the first, for objects that were not read or only in part, or that lost owners.
	Reason string `json:"reason,omitempty"`
}

// Effect says what became of a field.
type Effect string

// The effects. The last five are those of a value that left an object that changed its stored version.
const (
	FieldAdded     Effect = "added"
	FieldChanged   Effect = "changed"
	FieldReordered Effect = "reordered"
	FieldRemoved   Effect = "removed"
	FieldLost      Effect = "lost"
	FieldSuspect   Effect = "suspect"
	FieldUnmapped  Effect = "unmapped"  // nothing accounts for it
	FieldMoved     Effect = "moved"     // it arrived at another place
	FieldConverted Effect = "converted" // the webhook makes it again from what is stored now
)

// Judged reports whether an effect says what became of a value in a change of stored version.
func (e Effect) Judged() bool {
	return e.Accounted() || e == FieldLost || e == FieldSuspect || e == FieldUnmapped
}

// Accounted reports whether such a value is known to be kept.
func (e Effect) Accounted() bool { return e == FieldMoved || e == FieldConverted }

// FieldChange is one path that differs.
type FieldChange struct {
	Path   fieldpath.Path `json:"path"`
	Effect Effect         `json:"effect"`
	// To is where a moved value is now, or where a lost one is in other objects.
	To fieldpath.Path `json:"to,omitempty"`
	// Order is set where a judged effect is about the order of a list, and not its items.
	Order bool `json:"order,omitzero"`
	// Rule is the audit's rule that foresees this loss, where a schema pruned the field.
	Rule string `json:"rule,omitempty"`
	// Old and New are JSON, or empty. Short cuts them down to where they differ. Only text shows them.
	Old string `json:"-"`
	New string `json:"-"`
}

// Way is the path, with where its value went or should have gone.
func (f FieldChange) Way() string {
	switch {
	case f.Order:
		return f.Path.String() + " (its order)"
	case f.To == "" || f.Effect == FieldConverted:
		return f.Path.String()
	case f.Effect == FieldMoved:
		return f.Path.String() + " → " + f.To.String()
	}
	return f.Path.String() + " (never reached " + f.To.String() + ")"
}

// FieldDiff counts the objects that share a change. In its path "*" stands for any list item,
// and its values are those of the first object.
type FieldDiff struct {
	FieldChange
	// Migrated is set where the objects also changed their stored version.
	Migrated bool   `json:"migrated"`
	Count    int    `json:"count"`
	FirstKey string `json:"firstKey"`
}
