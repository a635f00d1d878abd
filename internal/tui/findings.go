package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

func newFindings() screen { return newList("findings", findings) }

func findings(_ context.Context, r *reading) (*table, error) {
	rows := r.audit.Findings
	census := func(i int) *audit.Census { return r.audit.Census(rows[i].Resource) }
	return &table{
		size: len(rows), empty: "no rule was raised; that does not say that the cluster is healthy",
		columns: []column{
			{title: "severity", rank: func(i int) int64 { return int64(i) }, cell: func(i int) line { return line{severity(rows[i].Severity)} }},
			{title: "rule", cell: func(i int) line { return toned(ruleTone(rows[i].Severity), rows[i].Rule) }},
			{title: "resource", least: 20, cell: func(i int) line { return plain(cmp.Or(rows[i].Resource, "the store")) }},
			countColumn("count", func(i int) int64 { return int64(rows[i].Count) }),
			{title: "message", least: 50, spare: true, cell: func(i int) line { return plain(rows[i].Message) }},
		},
		id: func(i int) []byte { return []byte(rows[i].Rule + " " + rows[i].Resource) },
		detail: func(i, width int) []line {
			return append(plain(rows[i].Message).wrap(width, true), hang(toned(render.Note, "next: "), sentence(rows[i].Hint), width)...)
		},
		actions: []action{
			{hint: hint{"enter", "objects"}, open: func(i int) screen {
				if census(i) == nil {
					return nil
				}
				return newFinding(rows[i].Rule, rows[i].Resource)
			}},
			{hint: hint{"v", "migration"}, open: func(i int) screen {
				if census(i) == nil {
					return nil
				}
				return migrationOf(census(i).Of)
			}},
			{hint: hint{"c", "copy command"}, copy: func(i int) string {
				if rows[i].Resource == "" {
					return r.cluster.Flags.Etcdscope("audit").With("-o", "wide").String()
				}
				return r.cluster.Flags.Etcdscope("audit", rows[i].Resource).String()
			}},
		},
	}, nil
}

// newFinding lists the objects that a rule was raised for.
func newFinding(rule, resource string) screen {
	return newList(rule+" in "+resource, func(_ context.Context, r *reading) (*table, error) {
		finding, raised := r.audit.Finding(rule, resource)
		if !raised {
			return nil, refusal{fmt.Errorf("%s is no longer raised for %s", rule, resource)}
		}
		t := objects(r, r.audit.Census(resource).Of, func(p *audit.Profile) bool { return slices.Contains(p.Rules, rule) })
		t.empty = "this finding is about the resource, not about any one object"
		t.above = append(messages([]report.Finding{finding}), append(toned(render.Note, "next: "), sentence(finding.Hint)...))
		return t, nil
	})
}
