package compare

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// ledger has the values that left a migrated object, and those that arrived in it. It holds their places and
// not the values, so alike objects share one. Whether an equal value is the same value, settle.go decides.
type ledger []entry

// entry has the places of one value. A place is a path with "*" for any list item or map key.
type entry struct {
	left    []departure
	arrived []arrival
}

type departure struct {
	from fieldpath.Path
	// field is the index of the change that it is a part of.
	field int
	// otherwise is its effect if nothing accounts for it.
	otherwise report.Effect
	// usual is set if it was the old version's default. common is set if equal values prove little:
	// for a boolean, and for a value that had no need to move.
	usual, common bool
	// edited is set where a client may have changed it since, and volatile where one is likely to.
	edited, volatile bool
	back             wayBack
}

type arrival struct {
	at   fieldpath.Path
	kind arrivalKind
}

type arrivalKind byte

const (
	ownValue     arrivalKind = iota
	fieldName                // the value became a key
	defaultValue             // it would be there if nothing had moved
	zeroValue                // so would this, after a webhook in Go
)

// bookkeeper writes the ledger of one object. Its deltas are not masked.
type bookkeeper struct {
	values ledger
	*migratedPair
	byValue map[string]int
}

func (b *bookkeeper) entry(value string) *entry {
	at, known := b.byValue[value]
	if !known {
		at = len(b.values)
		b.byValue[value], b.values = at, append(b.values, entry{})
	}
	return &b.values[at]
}

// place leaves out, for a hidden object, every name that the object chose.
func (p *migratedPair) place(version *schema.Version, path fieldpath.Path) fieldpath.Path {
	switch {
	case p.hidden && version == nil:
		return ""
	case p.hidden:
		path = version.Declared(path)
	case version != nil:
		path = version.AnyKey(path)
	}
	return path.AnyItem()
}

// depart notes each value in what a delta took away. The keys of a map are values too.
func (b *bookkeeper) depart(d delta, like departure) {
	from, outermost := b.conversion.from, fieldpath.Path(d.path)
	note := func(path fieldpath.Path, value string, like departure) {
		like.from, like.back = b.place(from, path), b.wayBackOf(path)
		e := b.entry(value)
		e.left = append(e.left, like)
	}
	eachValue(outermost, d.old, func(path fieldpath.Path, value jsontext.Value) {
		keyStays := path == outermost && d.new != nil
		if !keyStays && !path.Last().IsItem && from != nil && from.AnyKey(path).Last().IsItem {
			note(path, path.Last().Key, like)
		}
		if isLeaf(value) {
			leaf := like
			leaf.usual = isDefault(from, path, value)
			leaf.common = like.common || value.Kind() == 't' || value.Kind() == 'f'
			note(path, plainText(value), leaf)
		}
	})
}

// arrive comes after every departure.
func (b *bookkeeper) arrive(outermost fieldpath.Path, whole jsontext.Value, byDefault bool) {
	to := b.conversion.to
	note := func(path fieldpath.Path, value string, kind arrivalKind) {
		if _, known := b.byValue[value]; known || kind == ownValue {
			e := b.entry(value)
			e.arrived = append(e.arrived, arrival{b.place(to, path), kind})
		}
	}
	eachValue(outermost, whole, func(path fieldpath.Path, value jsontext.Value) {
		if last := path.Last(); !last.IsItem && !byDefault {
			note(path, last.Key, fieldName)
		}
		switch {
		case !isLeaf(value):
		case isZero(value) || value[0] == '{' || value[0] == '[':
			note(path, plainText(value), zeroValue)
		case byDefault || isDefault(to, path, value):
			note(path, plainText(value), defaultValue)
		default:
			note(path, plainText(value), ownValue)
		}
	})
}

// drop takes out the departures of the deltas that are about to go, and renumbers the others.
func (l ledger) drop(deltas []delta, goes func(delta) bool) {
	indexes, kept := make([]int, len(deltas)), 0
	for i, d := range deltas {
		if indexes[i] = kept; !goes(d) {
			kept++
		}
	}
	for i := range l {
		l[i].left = slices.DeleteFunc(l[i].left, func(d departure) bool { return goes(deltas[d.field]) })
		for j := range l[i].left {
			l[i].left[j].field = indexes[l[i].left[j].field]
		}
	}
}

// sign appends bytes that are equal for equal ledgers.
func (l ledger) sign(signature []byte) []byte {
	for _, e := range l {
		signature = append(signature, "~~="...)
		for _, d := range e.left {
			signature = append(append(append(signature, "~~<"...), d.otherwise...), byte(d.back))
			for _, flag := range []bool{d.usual, d.common, d.edited, d.volatile} {
				signature = strconv.AppendBool(signature, flag)
			}
			signature = append(strconv.AppendInt(signature, int64(d.field), 10), d.from...)
		}
		for _, a := range e.arrived {
			signature = append(append(append(signature, "~~>"...), byte(a.kind)), a.at...)
		}
	}
	return signature
}

// eachValue visits a value and all that is in it, except nulls. It goes as deep as the differ does.
func eachValue(path fieldpath.Path, value jsontext.Value, visit func(fieldpath.Path, jsontext.Value)) {
	if len(value) == 0 || isNull(value) {
		return
	}
	visit(path, value)
	if isLeaf(value) {
		return
	}
	tooDeep := bytes.Count([]byte(path), []byte("/")) > maxDepth
	for i, child := range appendChildren(nil, value) {
		inner := path.Item(i)
		if value[0] == '{' {
			inner = path.Key(string(child.name))
		}
		if tooDeep {
			child.value, _ = jsontext.AppendQuote(nil, child.value) // it mends what is not UTF-8
		}
		eachValue(inner, child.value, visit)
	}
}

func isLeaf(value jsontext.Value) bool {
	return value[0] != '{' && value[0] != '[' || len(bytes.TrimSpace(value[1:len(value)-1])) == 0
}

// plainText is the same for 80 and "80", since a field may change its type as it moves.
func plainText(value jsontext.Value) string {
	if value[0] == '"' {
		return string(unquote(value))
	}
	return string(value)
}

func isDefault(version *schema.Version, path fieldpath.Path, value jsontext.Value) bool {
	return version != nil && slices.ContainsFunc(version.Defaults(path), func(d jsontext.Value) bool { return bytes.Equal(d, value) })
}

// isZero reports whether a value is what a webhook in Go gives a field that it did not copy.
func isZero(value jsontext.Value) bool {
	return slices.Contains([]string{"0", `""`, "false", "null"}, string(value))
}
