package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

// headline says no more than the checks do. A pass that leaves something open says what, and is not green.
func headline(doc report.Verification) (text string, tone report.Result) {
	switch {
	case len(doc.Resources) == 0:
		return "Nothing was verified", doc.Result
	case doc.Result == report.Unknown:
		return "Cannot tell", doc.Result
	case doc.Result == report.Fail && doc.Retire != "":
		return "Do not remove " + doc.Retire, doc.Result
	case doc.Result == report.Fail:
		return "Migration not complete", doc.Result
	case doc.AllowedChecks() != nil:
		return "Passed only with " + report.Count(len(doc.AllowedChecks()), "finding") + " allowed", report.Unknown
	}
	holding := where(doc.Resources, func(list report.Checklist) bool { return list.Objects > 0 })
	compared := where(holding, func(list report.Checklist) bool { return checkIn(list, report.CheckFields).Result == report.Pass })
	stored, whole := "Every object is at its storage version", "Migration complete"
	if doc.Retire != "" {
		stored = "Nothing stored needs " + doc.Retire
		whole = stored
	}
	uncompared := 0
	for _, list := range compared {
		uncompared += list.Uncompared
	}
	switch {
	case len(holding) == 0:
		return "No object is stored", report.Skipped
	case len(compared) == 0:
		return stored + "; no value was compared", report.Skipped
	case len(compared) < len(holding):
		return fmt.Sprintf("%s; values were compared for %d of %d CRDs", stored, len(compared), len(holding)), report.Skipped
	case uncompared > 0:
		return fmt.Sprintf("%s; the conversion of %s was not compared", stored, report.Count(uncompared, "object")), report.Skipped
	}
	return whole, report.Pass
}

func checkIn(list report.Checklist, id report.CheckID) report.Check {
	if at := slices.IndexFunc(list.Checks, func(check report.Check) bool { return check.ID == id }); at >= 0 {
		return list.Checks[at]
	}
	return report.Check{}
}

func backup(page report.Page) string {
	switch {
	case page.Diff == nil:
		return "none was shown; --before SNAPSHOT records one"
	case page.Diff.Before.Type == "etcd" || page.Diff.Before.Location == page.Audit.Source.Location:
		return "none was shown: the earlier state was read from the store's own history"
	case page.Diff.Before.SHA256 == "":
		return page.Diff.Before.Location
	}
	return page.Diff.Before.Location + " · SHA-256 " + page.Diff.Before.SHA256
}

func goLiveFacts(list report.Checklist) []fact {
	record := list.GoLive
	if record == nil {
		return nil
	}
	conversion := "None: no webhook converts"
	if record.Webhook {
		conversion = "Webhook: " + cmp.Or(checkIn(list, report.CheckConversion).Message, "it was not called; --webhook tries both directions")
	}
	facts := []fact{
		{"Served versions", cmp.Or(strings.Join(record.Served, ", "), "none")},
		{"Storage version", record.Storage},
		{"storedVersions", strings.Join(record.StoredVersions, ", ")},
		{"Conversion", conversion},
	}
	for _, run := range record.Migrations {
		facts = append(facts, fact{"Migration", migrationRun(run)})
	}
	if len(record.Migrations) == 0 {
		facts = append(facts, fact{"Migration", "no StorageVersionMigration of it is in the store or its history"})
	}
	for _, rollback := range record.Rollback {
		answer := map[report.Result]string{report.Pass: "possible", report.Fail: "not without harm", report.Unknown: "cannot tell"}[rollback.Result]
		facts = append(facts, fact{"Rollback to " + rollback.Version, answer + ": " + rollback.Message})
		for _, field := range rollback.Fields {
			facts = append(facts, fact{"Stopped by", field.Path.String() + " in " + report.Count(field.Count, "object")})
		}
	}
	return facts
}

func migrationRun(run report.MigrationRun) string {
	parts := []string{run.Name, run.State}
	if !run.Created.IsZero() {
		parts = append(parts, "created "+run.Created.Format(time.DateTime+" MST"))
	}
	if !run.Ended.IsZero() {
		parts = append(parts, "ended "+run.Ended.Format(time.DateTime+" MST"))
	}
	if run.Deleted {
		parts = append(parts, "deleted since")
	}
	return strings.Join(parts, " · ")
}
