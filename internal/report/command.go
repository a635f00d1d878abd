package report

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
)

// Command is one line for a POSIX shell, and a string in JSON. Output code can print one, and cannot make one.
type Command = command.Line

// Step is one thing to do next. Command is empty where no command can do it.
type Step struct {
	Why     string  `json:"why"`
	Command Command `json:"command"`
}

// ShortSteps are steps whose JSON leaves out an empty command.
type ShortSteps []Step

// MarshalJSONTo implements json.MarshalerTo.
func (s ShortSteps) MarshalJSONTo(to *jsontext.Encoder) error {
	return json.MarshalEncode(to, []Step(s), json.OmitZeroStructFields(true))
}
