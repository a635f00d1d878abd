package render

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
)

func TestTheHeadlineIsGreenOnlyIfEveryConversionWasCompared(t *testing.T) {
	for uncompared, want := range []string{
		"Migration complete",
		"Every object is at its storage version; the conversion of 1 object was not compared",
	} {
		list := report.Checklist{Objects: 4, Uncompared: uncompared, Checks: []report.Check{{ID: report.CheckFields, Result: report.Pass}}}
		text, tone := headline(report.Verification{Result: report.Pass, Resources: []report.Checklist{list}})
		if text != want || (tone == report.Pass) != (uncompared == 0) {
			t.Errorf("%s: %s, want %s", tone, text, want)
		}
	}
}
