package compare

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// side is one state of an object. It holds until its decoder reads another.
type side struct {
	*decode.Value
	key      []byte
	record   source.Record
	resource *cluster.Resource
	// unread says why the object cannot be looked into.
	unread string
}

func readSide(decoder *decode.Decoder, entry cluster.Entry) side {
	s := side{Value: decoder.Read(entry.Key, entry.Value), key: entry.Key, record: entry.Record, resource: entry.Resource}
	object.Screen(s.resource, s.Value)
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

// masking is what a worker is told about secrets. The zero value masks each pair by what it holds.
type masking struct {
	reveal bool
	// atLeast is the secrecy of the object's other revisions.
	atLeast object.Secrecy
}

func (m masking) of(sides ...side) object.Secrecy {
	if m.reveal {
		return object.Public
	}
	secrecy := m.atLeast
	for _, s := range sides {
		secrecy = max(secrecy, object.SecrecyOf(s.resource, s.Value))
	}
	return secrecy
}

// deltas compares two states that could both be read. missing is a sentence on what that leaves out.
// What is secret is masked before it is compared, so neither a path nor a value can give it away.
func (w *worker) deltas(before, after side) (deltas []delta, missing string, err error) {
	w.secrecy = w.masking.of(before, after)
	if bytes.Equal(before.Plain, after.Plain) {
		return nil, "", nil
	}
	if w.secrecy != object.Public || w.noBytes {
		return w.objectDeltas(before, after, w.secrecy)
	}
	if before.Encoding == decode.JSON && after.Encoding == decode.JSON {
		deltas = w.differ.diff(before.Plain, after.Plain)
		return deltas, w.differ.leftOut(), nil
	}
	if documents, managersDiffer, ok := w.narrower.Narrow(before.Value, after.Value); ok {
		deltas = w.differ.diff(documents[0], documents[1])
		if managersDiffer {
			deltas = append(deltas, delta{path: []byte(fieldpath.ManagedFields), effect: report.FieldChanged})
		}
		// With none, the values may differ in a field that we do not know. Only a full decode shows that.
		if len(deltas) > 0 {
			return deltas, w.differ.leftOut(), nil
		}
	}
	return w.objectDeltas(before, after, object.Public)
}

func (w *worker) objectDeltas(before, after side, secrecy object.Secrecy) (deltas []delta, missing string, err error) {
	objects, missing, err := object.Pair(after.key, before.Value, after.Value, secrecy)
	if err != nil {
		return nil, "", err
	}
	var documents [2][]byte
	for i := range objects {
		if documents[i], err = json.Marshal(objects[i]); err != nil {
			return nil, "", errors.New("it cannot be written as JSON")
		}
	}
	deltas = w.differ.diff(documents[0], documents[1])
	return deltas, cmp.Or(missing, w.differ.leftOut()), nil
}

// addsOtherThan reports whether a field that a delta adds to this side differs from a value.
// It looks behind a stand-in, or every hidden field would seem to differ.
func (s side) addsOtherThan(d delta, value []byte) bool {
	added := d.new
	if object.HasStandIn(added) {
		stored, _, _ := s.Object() // it was built once already, for the delta
		field, _ := fieldpath.Path(d.path).In(stored)
		added, _ = json.Marshal(field)
	}
	return len(new(differ).diff(value, added)) > 0
}

// report gives a delta memory of its own.
func (d delta) report() report.FieldChange {
	change := report.FieldChange{Path: fieldpath.Path(d.path), Effect: d.effect, Order: d.order, Rule: d.rule}
	switch {
	case change.Path == fieldpath.ManagedFields:
	case object.HasStandIn(d.old) || object.HasStandIn(d.new):
		if d.old != nil {
			change.Old = object.Hidden
		}
		if d.new != nil {
			change.New = object.Hidden
		}
	default:
		change.Old, change.New = string(d.old), string(d.new)
	}
	return change
}
