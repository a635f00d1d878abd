package compare

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// side is one state of an object. It holds until its decoder reads another.
type side struct {
	*decode.Value
	resource *cluster.Resource
	// unread says why the object cannot be looked into.
	unread string
}

func readSide(decoder *decode.Decoder, entry cluster.Entry) side {
	s := side{Value: decoder.Read(entry.Key, entry.Value), resource: entry.Resource}
	damage := s.Err
	if s.resource != nil {
		damage = s.resource.Damage(s.Value)
	}
	if s.Sealed != "" {
		s.unread = fmt.Sprintf("encrypted with %s key %s: %s", s.Encryption.Provider, s.Encryption.Key, s.Sealed)
	} else if damage != nil {
		s.unread = "undecodable: " + damage.Error()
	}
	return s
}

func (s side) label() crypt.Label {
	if s.Encryption == nil {
		return crypt.Label{}
	}
	return *s.Encryption
}

func (s side) sensitive() bool { return listing.Sensitive(s.resource, s.Value) }

// deltas compares two states that could both be read. missing is a sentence on what that leaves out.
func (w *worker) deltas(before, after side) (deltas []delta, missing string, err error) {
	if bytes.Equal(before.Plain, after.Plain) {
		return nil, "", nil
	}
	if before.Encoding == decode.JSON && after.Encoding == decode.JSON {
		return w.differ.diff(before.Plain, after.Plain), "", nil
	}
	if documents, managersDiffer, ok := w.narrower.Narrow(before.Value, after.Value); ok {
		deltas = w.differ.diff(documents[0], documents[1])
		if managersDiffer {
			deltas = append(deltas, delta{path: []byte(fieldpath.ManagedFields), effect: report.FieldChanged})
		}
		// With none, the values may differ in a field that we do not know. Only a full decode shows that.
		if len(deltas) > 0 {
			return deltas, "", nil
		}
	}
	var documents [2][]byte
	for i, s := range []side{before, after} {
		object, leftOut, err := s.Object()
		if err != nil {
			return nil, "", err
		}
		if documents[i], err = json.Marshal(object); err != nil {
			return nil, "", errors.New("it cannot be written as JSON")
		}
		missing = cmp.Or(missing, leftOut)
	}
	return w.differ.diff(documents[0], documents[1]), missing, nil
}

// report gives a delta memory of its own. A hidden object shows what inspect leaves unmasked.
func (d delta) report(hidden bool) report.FieldChange {
	change := report.FieldChange{Path: fieldpath.Path(d.path), Effect: d.effect}
	identifies := change.Path == fieldpath.APIVersion || change.Path.Parent().Within(fieldpath.Metadata) && !change.Path.Within(fieldpath.Annotations)
	switch {
	case change.Path == fieldpath.ManagedFields:
	case hidden && !identifies:
		if d.old != nil {
			change.Old = listing.Hidden
		}
		if d.new != nil {
			change.New = listing.Hidden
		}
	default:
		same := 0
		for same < min(len(d.old), len(d.new)) && d.old[same] == d.new[same] {
			same++
		}
		change.Old, change.New = excerpt(d.old, same), excerpt(d.new, same)
	}
	return change
}

// excerpt cuts a long value down to the part around an offset.
func excerpt(value []byte, at int) string {
	const longest, lead = 64, 24
	start := 0
	if at > longest-lead && len(value) > longest {
		start = at - lead
	}
	end := min(start+longest, len(value))
	for start > 0 && !utf8.RuneStart(value[start]) {
		start--
	}
	for end < len(value) && !utf8.RuneStart(value[end]) {
		end++
	}
	text := string(value[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(value) {
		text += "…"
	}
	return text
}
