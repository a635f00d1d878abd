package render

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// The parts of SARIF 2.1.0 that code scanning needs.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifResult struct {
		RuleID       string             `json:"ruleId"`
		Level        string             `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Status        string `json:"status"`
		Justification string `json:"justification"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

// sarifUnknown stands for what could not be read, so that a log without errors is a pass.
const sarifUnknown = "cannot-tell"

// sarifEscape keeps stored text from becoming a link or a placeholder in a message.
var sarifEscape = strings.NewReplacer("](", "] (", "{", "{{", "}", "}}")

// SARIF writes a preflight for code scanning. Whatever keeps a CRD from passing is an error.
// rules has each rule's description by its id.
func SARIF(w io.Writer, doc report.Preflight, rules map[string]string) error {
	var run sarifRun
	driver := &run.Tool.Driver
	driver.Name = "etcdscope"
	add := func(crd report.Candidate, rule sarifRule, level, message string) {
		if !slices.Contains(driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
		text := sarifText{sarifEscape.Replace(Safe(crd.Name + ": " + message))}
		run.Results = append(run.Results, sarifResult{rule.ID, level, text, []sarifLocation{locate(crd)}, nil})
	}
	cannotTell := sarifRule{sarifUnknown, sarifText{"Something that the CRD affects could not be read."}}
	for _, crd := range doc.CRDs {
		for _, finding := range crd.Findings {
			level := map[report.Severity]string{report.Warning: "warning", report.Info: "note"}[finding.Severity]
			if finding.Allowed {
				// Some readers of SARIF ignore suppressions.
				level = "note"
			} else if finding.FailsPreflight {
				level = "error"
			}
			add(crd, sarifRule{finding.Rule, sarifText{rules[finding.Rule]}}, level, withRequests(candidateMessage(crd, finding), finding))
			if finding.Allowed {
				run.Results[len(run.Results)-1].Suppressions = []sarifSuppression{{"external", "accepted", "--allow " + finding.Rule}}
			}
		}
		if crd.Unread != "" {
			add(crd, cannotTell, "error", crd.Unread)
		}
	}
	for _, unread := range doc.Unread {
		// A result needs a place, and the first CRD is the nearest that is known.
		first := doc.CRDs[0]
		add(report.Candidate{Name: "the input", File: first.File, Line: first.Line}, cannotTell, "error", unread)
	}
	return JSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func locate(crd report.Candidate) (location sarifLocation) {
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(crd.File))}
	switch {
	case crd.File == "":
		uri.Path = "stdin"
	case filepath.IsAbs(crd.File):
		uri.Scheme = "file"
	}
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = uri.String(), crd.Line
	return location
}
