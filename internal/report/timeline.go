package report

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Timeline is what was created, changed and deleted, oldest first. It holds no stored value.
type Timeline struct {
	Header
	Source  Source  `json:"source"`
	Changes Moments `json:"changes"`
	// AuditLog is set if one was joined.
	AuditLog *AuditLog `json:"auditLog,omitzero"`
	// Losses are the largest deletions among the changes, namespaces and CRDs first.
	Losses []Loss `json:"-"`
}

// Moments is a list that makes each Moment when it is asked for, since a store has millions. In JSON it is an array.
type Moments struct {
	Len int
	At  func(i int) Moment
}

// MomentsOf returns the list of some that are made already.
func MomentsOf(made []Moment) Moments {
	return Moments{len(made), func(i int) Moment { return made[i] }}
}

// All yields each in turn.
func (m Moments) All(yield func(Moment) bool) {
	for i := range m.Len {
		if !yield(m.At(i)) {
			return
		}
	}
}

// Part returns those from start up to end.
func (m Moments) Part(start, end int) Moments {
	return Moments{end - start, func(i int) Moment { return m.At(start + i) }}
}

// MarshalJSONTo writes the array.
func (m Moments) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for moment := range m.All {
		if err := json.MarshalEncode(out, &moment); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndArray)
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
	FoldBurst   Fold = "burst"   // one writer's writes to many objects, with no pause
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
	// Writer is the manager in managedFields, a name that clients choose. A deletion has none.
	Writer      string `json:"writer,omitempty"`
	Operation   string `json:"operation,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Author
	// Power says what a change grants or uses, and GoneAt when its object was deleted. Only a privileged timeline has them.
	Power  []string `json:"power,omitempty"`
	GoneAt int64    `json:"goneAt,omitzero"`
	// NotBefore and NotAfter come from the timestamps in the writes around it. A fold's span all of it.
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	Origin    string    `json:"origin,omitempty"`
	Doubts    []string  `json:"doubts,omitempty"`
	Folded    *Folded   `json:"folded,omitzero"`
}

// Author is who made a write, by the audit log, and what shows that it went around the API server.
type Author struct {
	User string `json:"user,omitempty"`
	// As is whom User impersonated.
	As      string `json:"as,omitempty"`
	AuditID string `json:"auditID,omitempty"`
	// Uncertain is set if the event may belong to another write.
	Uncertain bool `json:"uncertain,omitzero"`
	// Unaudited is set if the log covers that time and has writes of that resource, but no event for this one.
	Unaudited bool `json:"unaudited,omitzero"`
	// Foreign says why no API server of this cluster would have made this write.
	Foreign string `json:"foreign,omitempty"`
}

// Bypassed reports whether a write seems to have gone around the API server.
func (a Author) Bypassed() bool { return a.Unaudited || a.Foreign != "" }

// AuditLog says how far the audit logs go.
type AuditLog struct {
	Events int       `json:"events"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	// Silent counts the writes, routine ones aside, on which the log cannot speak: it lacks their time or their resource.
	Silent int `json:"silent"`
}

// Folded is the writes behind one line.
type Folded struct {
	Fold         Fold  `json:"fold"`
	Writes       int   `json:"writes"`
	LastRevision int64 `json:"lastRevision"`
	// Deleted counts, by resource, the objects that went with a namespace or CRD.
	Deleted map[string]int `json:"deleted,omitempty"`
	// Written counts, by resource, the objects of a burst.
	Written map[string]int `json:"written,omitempty"`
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
