package tui

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/rotation"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

var keyTones = map[report.KeyState]render.Tone{report.CurrentKey: render.Good, report.OldKey: render.Warn, report.Exposed: render.Warn, report.NoKeyName: render.Bad,
	report.Undecryptable: render.Bad}

func newEncryption() screen { return newEtcdList("encryption", encryption) }

func encryption(ctx context.Context, r *reading) (*table, error) {
	doc, err := rotation.Survey(ctx, r.cluster, rotation.Options{})
	if err != nil {
		return nil, err
	}
	// What is plaintext and may be so comes last, and quietly.
	var rows, quiet []report.KeyRow
	for _, row := range doc.Rows {
		if row.Provider == crypt.Identity && row.State == "" {
			quiet = append(quiet, row)
		} else {
			rows = append(rows, row)
		}
	}
	loud := len(rows)
	rows = append(rows, quiet...)
	t := &table{
		size:  len(rows),
		quiet: func(i int) bool { return i >= loud },
		columns: []column{
			{title: "resource", least: 16, cell: func(i int) line { return plain(rows[i].Resource) }},
			{title: "provider", cell: func(i int) line { return plain(rows[i].Provider) }},
			{title: "key", least: 12, cell: func(i int) line { return toned(literal, keyName(rows[i])) }},
			countColumn("live", func(i int) int64 { return int64(rows[i].Objects) }),
			countColumn("history", func(i int) int64 { return int64(rows[i].InHistory) }),
			{title: "state", cell: func(i int) line { return toned(keyTones[rows[i].State], string(rows[i].State)) }},
		},
		id: func(i int) []byte { return fmt.Append(nil, rows[i].Resource, rows[i].Provider, keyName(rows[i])) },
		actions: []action{
			{hint: hint{"enter", "objects"}, open: func(i int) screen { return newUnderKey(rows[i]) }},
			{hint: hint{"c", "copy command"}, copy: func(i int) string {
				return r.cluster.Flags.Etcdscope("encryption").With("--retire", cmp.Or(rows[i].KeyID, rows[i].Key, rows[i].Provider)).String()
			}},
		},
	}
	if r.cluster.Keys == nil {
		t.above = []line{toned(render.Faint, "--encryption-provider-config tells current keys from old ones.")}
	}
	return t, nil
}

func keyName(row report.KeyRow) string { return cmp.Or(strings.TrimSpace(row.Key+" "+row.KeyID), "-") }

// newUnderKey lists a resource's live objects under one key.
func newUnderKey(row report.KeyRow) screen {
	return newList(row.Resource+" under "+strings.TrimSuffix(row.Provider+" "+keyName(row), " -"), func(_ context.Context, r *reading) (*table, error) {
		resource := r.cluster.Named(row.Resource)
		t := objects(r, resource, func(p *audit.Profile) bool {
			label := p.Encryption
			return p.Resource == resource && cmp.Or(label.Provider, crypt.Identity) == row.Provider && label.Key == row.Key && label.KeyID == row.KeyID
		})
		t.empty = "no live Kubernetes object is under this key"
		return t, nil
	})
}
