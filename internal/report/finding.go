package report

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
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
	Hint     string   `json:"hint"`
	Keys     []string `json:"keys,omitempty"`
	Fields   []Field  `json:"fields,omitempty"`
}

// Field counts the objects of a finding that share a path.
type Field struct {
	// Path is a JSON Pointer in which "*" stands for any list item.
	Path string `json:"path"`
	// Value is the default, where the finding is about one.
	Value jsontext.Value `json:"value,omitzero"`
	Count int            `json:"count"`
}
