// Package rotation counts what is encrypted under which key, and says whether a key can go.
// It needs no key material, and goes by the values' headers. With a configuration it goes by what opens them.
package rotation

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Options narrow a survey, or make a gate of it. They are not to be combined.
type Options struct {
	// Retire is a key's name, PROVIDER:NAME, a provider, a KMS plugin or key id, or "identity".
	Retire    string
	Namespace string
}

// otherKeys stands for the resource of encrypted values that have none.
const otherKeys = "(other keys)"

type survey struct {
	Options
	cluster *cluster.Cluster
	rows    map[rowID]*report.KeyRow
	// encrypted has the resources with an encrypted value, live or not, in any namespace.
	encrypted map[string]bool
	buffer    []byte
}

type rowID struct {
	resource string
	label    crypt.Label
	status   crypt.KeyStatus
	why      string
}

// Survey counts the live values, those in history and the compacted ones that the source still has, by resource and key.
func Survey(ctx context.Context, c *cluster.Cluster, options Options) (report.KeyUsage, error) {
	s := &survey{Options: options, cluster: c, rows: map[rowID]*report.KeyRow{}, encrypted: map[string]bool{}}
	// History has the live values too.
	err := c.Scan(ctx, source.Query{}, s.counter(func(row *report.KeyRow, key []byte) {
		row.InHistory--
		if row.Objects++; row.Objects <= report.MaxKeys {
			row.Keys = append(row.Keys, string(key))
		}
	}))
	if err == nil {
		err = c.History(ctx, source.Query{InDatabase: true}, s.counter(func(row *report.KeyRow, _ []byte) { row.InHistory++ }))
	}
	if err != nil {
		return report.KeyUsage{}, err
	}
	doc := report.KeyUsage{Header: report.NewHeader("Encryption"), Namespace: options.Namespace}
	if doc.Source, err = c.Source(ctx); err != nil {
		return report.KeyUsage{}, err
	}
	if err := s.countCompacted(ctx, doc.Source); err != nil {
		return report.KeyUsage{}, err
	}
	doc.Rows, doc.NotSearched = s.sortedRows(), notSearched(doc.Source)
	if options.Retire != "" {
		err = s.retire(ctx, &doc)
		return doc, err
	}
	// With a configuration, the answer is that an API server could decrypt everything, and so needs all that it encrypts.
	resources, err := c.Known(ctx)
	resources = slices.DeleteFunc(resources, func(r *cluster.Resource) bool { return c.Keys == nil || !s.shouldBeEncrypted(r.Name) })
	doc.Coverage = query.Coverage(doc.Source, resources...)
	undecryptable := slices.ContainsFunc(doc.Rows, func(row report.KeyRow) bool { return row.State == report.Undecryptable })
	doc.Result = doc.Coverage.Of(report.Damaged, report.Elsewhere).Verdict(undecryptable)
	return doc, err
}

func (s *survey) counter(count func(row *report.KeyRow, key []byte)) func(cluster.Entry) error {
	return func(entry cluster.Entry) error {
		id := rowID{resource: otherKeys, label: crypt.Label{Provider: crypt.Identity}}
		var opened crypt.Result
		var namespace []byte
		if entry.Resource != nil {
			id.resource = entry.Resource.Name
			namespace, _ = entry.Resource.Split(entry.Key)
		}
		if crypt.Encrypted(entry.Value) {
			if opened = s.cluster.Keys.Open(s.buffer, entry.Key, entry.Value); opened.Plain != nil {
				s.buffer = opened.Plain
			}
			id.label, s.encrypted[id.resource] = s.label(entry, opened.Label), true
		} else if entry.Resource == nil || entry.Deleted {
			return nil
		}
		if s.Namespace != "" && s.Namespace != string(namespace) {
			return nil
		}
		if entry.Resource != nil {
			id.status, id.why = entry.Resource.KeyStatus(s.cluster.Keys, opened)
		}
		row := s.rows[id]
		if row == nil {
			row = &report.KeyRow{Resource: id.resource, Provider: id.label.Provider, Key: id.label.Key, KeyID: id.label.KeyID}
			s.rows[id] = row
		}
		count(row, entry.Key)
		return nil
	}
}

// label looks for the name that is asked about, because a colon in a name cannot always be told from one in the ciphertext.
func (s *survey) label(entry cluster.Entry, label crypt.Label) crypt.Label {
	for _, name := range []string{s.Retire, strings.TrimPrefix(s.Retire, label.Provider+":")} {
		if len(name) > len(label.Key) && bytes.HasPrefix(entry.Value, []byte("k8s:enc:"+label.Provider+":"+label.Version+":"+name+":")) {
			label.Key = name
		}
	}
	return label
}

func (s *survey) sortedRows() (rows []report.KeyRow) {
	for _, id := range slices.SortedFunc(maps.Keys(s.rows), func(a, b rowID) int {
		return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.label.Provider, b.label.Provider),
			cmp.Compare(a.label.Key, b.label.Key), cmp.Compare(a.label.KeyID, b.label.KeyID), cmp.Compare(a.label.Version, b.label.Version),
			cmp.Compare(a.status, b.status), cmp.Compare(a.why, b.why))
	}) {
		row := *s.rows[id]
		if row.State = s.state(id, row.Objects > 0); row.State == report.Undecryptable {
			row.Why = id.why
		}
		if s.Retire == crypt.Identity {
			row.Retiring = id.label.Provider == crypt.Identity && s.shouldBeEncrypted(id.resource)
		} else {
			row.Retiring = s.Retire != "" && names(s.Retire, id.label)
		}
		rows = append(rows, row)
	}
	return rows
}

// state calls only live values undecryptable: the API server reads no history.
func (s *survey) state(id rowID, live bool) report.KeyState {
	label := id.label
	switch plaintext := label.Provider == crypt.Identity; {
	case !plaintext && (label.Key == "" || label.Provider == crypt.KMS && label.Version == "v2" && label.KeyID == ""):
		return report.NoKeyName
	case id.status == crypt.Undecryptable && live:
		return report.Undecryptable
	case plaintext && s.shouldBeEncrypted(id.resource):
		return report.Exposed
	case plaintext || id.status == crypt.Unknown:
		return ""
	case id.status != crypt.Current:
		return report.OldKey
	case label.KeyID != "":
		return "" // only the plugin knows which of its keys is the current one
	}
	return report.CurrentKey
}

func (s *survey) shouldBeEncrypted(resource string) bool {
	return object.ShouldBeEncrypted(resource, s.cluster.Keys, s.encrypted[resource])
}

// names reports whether what the user typed names a label.
func names(asked string, label crypt.Label) bool {
	qualified := label.Provider + ":" + label.Key
	return slices.Contains([]string{label.Key, label.KeyID, label.Provider, qualified, qualified + ":" + label.KeyID}, asked)
}
