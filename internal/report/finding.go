package report

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Severity ranks findings.
type Severity string

// The severities.
const (
	Info    Severity = "info"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Rank grows with the severity, and is 0 for a word that is none.
func (s Severity) Rank() int { return slices.Index([]Severity{Info, Warning, Error}, s) + 1 }

// Finding is what one rule says about one resource, or about the store.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Resource string   `json:"resource,omitempty"`
	Count    int      `json:"count"`
	Message  string   `json:"message"`
	Hint     Text     `json:"hint"`
	Keys     []string `json:"keys,omitempty"`
	Fields   []Field  `json:"fields,omitempty"`
	// Requests show the finding, in preflight.
	Requests []Request `json:"requests,omitempty"`
	// Allowed is set if --allow accepts it.
	Allowed bool `json:"allowed,omitzero"`
	// Assumes is what the finding depends on, and the source does not show. Such a finding leaves preflight unknown.
	Assumes string `json:"assumes,omitempty"`
	// Generated is set if its objects were made from today's schema, and are not in the source.
	Generated bool `json:"generated,omitzero"`

	// These come from the rule, for whatever shows the finding.
	Section        Section `json:"-"`
	Brief          Brief   `json:"-"`
	FailsPreflight bool    `json:"-"`
}

// StopsPreflight reports whether the finding makes preflight fail.
func (f Finding) StopsPreflight() bool { return f.FailsPreflight && !f.Allowed && f.Assumes == "" }

// Request is a request for one object, and what the API server's code answered under the next CRD.
type Request struct {
	Key     string `json:"key"`
	Request string `json:"request"`
	// Manager is the field manager that sends it, or that loses by it.
	Manager string `json:"manager,omitempty"`
	Status  int    `json:"status"`
	// Answer has the server's words for a refusal, and otherwise what is wrong with the result.
	Answer string `json:"answer"`
}

// Section is the heading under which a finding is shown.
type Section string

// The sections.
const (
	BrokenNow        Section = "BROKEN NOW"
	BeingDeleted     Section = "BEING DELETED"
	RewriteLosesData Section = "DO NOT MIGRATE YET: A REWRITE LOSES DATA"
	WriteLosesData   Section = "A WRITE THROUGH ANOTHER VERSION LOSES DATA"
	KeepOldVersion   Section = "DO NOT REMOVE THE OLD VERSION"
	CannotTell       Section = "CANNOT TELL"
	NotTrimmed       Section = "MIGRATED, NOT TRIMMED"
	StoredNotSeen    Section = "STORED, NOT SEEN BY READERS"
	WorthALook       Section = "WORTH A LOOK"
	SeenNotStored    Section = "SEEN BY READERS, NOT STORED"
)

// Sections lists them by what to do first.
var Sections = []Section{BrokenNow, BeingDeleted, RewriteLosesData, WriteLosesData, KeepOldVersion, CannotTell, NotTrimmed, StoredNotSeen, WorthALook, SeenNotStored}

// Brief says what stands for a finding in a short report.
type Brief int

// The short forms.
const (
	BriefMessage  Brief = iota
	BriefFields         // its commonest fields
	BriefProgress       // a bar of the objects that are at the storage version
)

// Field counts the objects of a finding that share a path.
type Field struct {
	// Path has fieldpath.Any for each item of a list and key of a map.
	Path fieldpath.Path `json:"path"`
	// Value is the default, where the finding is about one.
	Value jsontext.Value `json:"value,omitzero"`
	Count int            `json:"count"`
}
