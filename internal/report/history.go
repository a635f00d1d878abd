package report

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// History is what compaction has left of one key, oldest first. As JSON it holds no stored value.
type History struct {
	Header
	Source    Source     `json:"source"`
	Key       string     `json:"key"`
	Revisions []Revision `json:"revisions"`
	// AuditLog is set if one was joined.
	AuditLog *AuditLog `json:"auditLog,omitzero"`
	// Steps repair an object whose value is damaged, from its last sound revision.
	Steps []Step `json:"steps,omitempty"`
	// Recover prints the last value of an object that is deleted.
	Recover Command `json:"-"`
}

// Revision is one write or deletion.
type Revision struct {
	Revision int64 `json:"revision"`
	Deleted  bool  `json:"deleted"`
	// NotBefore and NotAfter come from the timestamps in the writes around it.
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	// Change is empty for a first record that is not the object's creation.
	Change     ChangeKind  `json:"change,omitempty"`
	APIVersion string      `json:"apiVersion,omitempty"`
	Encoding   string      `json:"encoding,omitempty"`
	Encryption *Encryption `json:"encryption,omitzero"`
	Size       int         `json:"size"`
	// Changed has the paths that differ from the record before, and Fields the same with values.
	Changed []fieldpath.Path `json:"changed,omitempty"`
	Fields  []FieldChange    `json:"-"`
	Writers []Writer         `json:"writers,omitempty"`
	// Unread says why Changed is missing or incomplete.
	Unread string `json:"unread,omitempty"`
	Author
	Salvage
	// Details is set in the place of Changed and Fields where a history is too large to hold. Call Whole.
	Details func() ([]fieldpath.Path, []FieldChange) `json:"-"`
}

// Whole returns the revision with its Changed and Fields. It is not safe for concurrent use.
func (r Revision) Whole() Revision {
	if r.Details != nil {
		r.Changed, r.Fields = r.Details()
	}
	return r
}

// MarshalJSONTo writes the revision whole.
func (r Revision) MarshalJSONTo(encoder *jsontext.Encoder) error {
	type fields Revision
	return json.MarshalEncode(encoder, fields(r.Whole()))
}

// Writer is the managedFields entry that a write is put down to. Clients choose their own names.
type Writer struct {
	Manager     string `json:"manager"`
	Operation   string `json:"operation"`
	Subresource string `json:"subresource,omitempty"`
	Time        string `json:"time,omitempty"`
}
