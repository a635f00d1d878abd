package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestEveryRuleIsWhole(t *testing.T) {
	seen := map[string]bool{}
	for _, rule := range audit.Rules() {
		if rule.ID == "" || seen[rule.ID] || rule.Severity.Rank() == 0 || rule.Raised == "" || !slices.Contains(report.Sections, rule.Section) {
			t.Errorf("%q needs an id of its own, a severity, a section and a description", rule.ID)
		}
		if rule.Gates.Check != "" && (rule.Gates.Unread || !slices.Contains(report.CheckIDs, rule.Gates.Check)) {
			t.Errorf("%s: %+v names no check, or fails one for what was not read", rule.ID, rule.Gates)
		}
		seen[rule.ID] = true
	}
}

// The rule reference is written from the rules, so that the two cannot differ.
func TestRuleReferenceIsCurrent(t *testing.T) {
	const header = "| Rule | Severity | Raised for | `preflight` | `verify` |\n|---|---|---|---|---|\n"
	table := header
	for _, rule := range audit.Rules() {
		var preflight, verify report.Result
		if rule.Gates.Unread {
			preflight, verify = report.Unknown, report.Unknown
		} else if rule.Gates.Check != "" {
			verify = report.Fail
		}
		if rule.FailsPreflight() && rule.ID != audit.SourceDamaged {
			preflight = report.Fail
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", rule.ID, rule.Severity, rule.Raised, preflight, verify)
	}
	path := filepath.Join(testkit.Root(), "docs/rules.md")
	page := string(testkit.Read(t, path))
	above, rest, _ := strings.Cut(page, header)
	_, below, _ := strings.Cut(rest, "\n\n")
	want := above + table + "\n" + below
	if os.Getenv("UPDATE") != "" {
		testkit.Check(t, os.WriteFile(path, []byte(want), 0o644))
	} else if page != want {
		t.Error("docs/rules.md is out of date; run `make golden`")
	}
}
