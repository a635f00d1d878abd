package report

import "time"

// Timeline is what was created, changed and deleted, oldest first. It holds no stored value.
type Timeline struct {
	Header
	Source  Source   `json:"source"`
	Changes []Moment `json:"changes"`
	// Losses are the largest deletions among the changes, namespaces and CRDs first.
	Losses []Loss `json:"-"`
}

// Action is what a write did to its key.
type Action string

// The actions.
const (
	Created Action = "created"
	Updated Action = "updated"
	Deleted Action = "deleted"
)

// Fold is the reason for which several writes are one line.
type Fold string

// The folds.
const (
	FoldRoutine Fold = "routine" // leases, events and the API server's bookkeeping
	FoldCascade Fold = "cascade" // a namespace or CRD, and all that was deleted with it
	FoldRepeat  Fold = "repeat"  // one writer's updates of one key, with nothing between
)

// Moment is one write, or the first of several that are folded.
type Moment struct {
	Revision  int64  `json:"revision"`
	Key       string `json:"key"`
	Resource  string `json:"resource,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Change    Action `json:"change"`
	// Terminating is set on the update that began a deletion, and on a cascade that has not ended.
	Terminating bool `json:"terminating,omitzero"`
	// Writer is the manager in managedFields, a name that clients choose. Nothing records who deletes.
	Writer      string `json:"writer,omitempty"`
	Operation   string `json:"operation,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	// NotBefore and NotAfter come from the timestamps in the writes around it. A fold's span all of it.
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	Origin    string    `json:"origin,omitempty"`
	Doubts    []string  `json:"doubts,omitempty"`
	Folded    *Folded   `json:"folded,omitzero"`
}

// Folded is the writes behind one line.
type Folded struct {
	Fold         Fold  `json:"fold"`
	Writes       int   `json:"writes"`
	LastRevision int64 `json:"lastRevision"`
	// Deleted counts, by resource, the objects that went with a namespace or CRD.
	Deleted map[string]int `json:"deleted,omitempty"`
}

// Loss is a deletion, and the way to see what there was before it.
type Loss struct {
	Moment
	Objects int
	// Others counts, by resource, the deletions in its namespace that followed with no pause.
	Others map[string]int
	// Look is zero if the source does not reach the revision before.
	Look Command
}
