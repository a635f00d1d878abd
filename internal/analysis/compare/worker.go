package compare

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// outcome is what became of an object. Objects with the same changes share one.
type outcome struct {
	report.Change // without its key
	folder        string
	signature     string
	// fields has the values of the first such object, until the summary has taken them.
	fields []report.FieldChange
	counts []*report.FieldDiff
	// ledger is nil once it is settled. objects counts those that share the outcome.
	ledger       ledger
	objects      int
	mayBeCleared bool
}

// batch is a run of changed keys, less their resource's folder, with their outcomes.
type batch struct {
	names    []byte
	ends     []uint32
	outcomes []*outcome
	// sameUID and older count the pairs that are one object, and those whose generation fell.
	sameUID, older int
	// unchanged counts the pairs that were left out, since only their status or their spelling differs.
	unchanged int
}

func (b *batch) key(i int) string {
	var start uint32
	if i > 0 {
		start = b.ends[i-1]
	}
	return b.outcomes[i].folder + string(b.names[start:b.ends[i]])
}

// worker compares pairs. Each goroutine needs its own.
type worker struct {
	before, after *decode.Decoder
	walker        schema.Walker
	narrower      decode.Narrower
	differ        differ
	signature     []byte
	masking       masking
	readBack      readBack
	// secrecy is that of the pair whose deltas were found last.
	secrecy object.Secrecy
	// whole keeps each object's own values, uncut.
	whole bool

	noStatus, noPaths, onlyKeys bool
	// noBytes is set if a source has only objects, whose spelling says nothing of a write.
	noBytes bool
	// mixed is set if the other is etcd. A shown version and a stored one then tell of no migration.
	mixed bool

	route      route
	conversion conversion
}

// route is what a conversion depends on. Neighbouring keys nearly always share it.
type route struct {
	resource *cluster.Resource
	from, to string
}

func newWorker(before, after *cluster.Cluster) *worker {
	w := &worker{before: before.Decoder(), after: after.Decoder()}
	w.noBytes, w.mixed = before.NoBytes || after.NoBytes, before.NoBytes != after.NoBytes
	w.differ.listKeys = w.conversion.listKeys
	return w
}

// draft is an outcome in the worker's memory.
type draft struct {
	report.Change
	deltas         []delta
	ledger         ledger
	sameUID, older bool
	// mayBeCleared is set if its owners may have been given up on purpose.
	mayBeCleared bool
}

func (w *worker) compareAll(pairs []pair) *batch {
	b := &batch{ends: make([]uint32, 0, len(pairs)), outcomes: make([]*outcome, 0, len(pairs))}
	seen := map[string]*outcome{}
	for _, p := range pairs {
		entry, folder := p.latest(), ""
		d := w.compare(p)
		if w.noBytes && d.Change.Change == report.Rewritten && d.To == "" && len(d.deltas) == 0 {
			b.unchanged, b.sameUID = b.unchanged+1, b.sameUID+1
			continue
		}
		if w.noStatus && d.dropStatus() {
			b.unchanged++
			continue
		}
		if entry.Resource != nil {
			d.Resource, folder = entry.Resource.Name, entry.Resource.Folder
		}
		w.signature = d.sign(append(w.signature[:0], folder...))
		if w.whole {
			w.signature = d.signValues(w.signature)
		}
		o := seen[string(w.signature)]
		if o == nil {
			o = d.detach(w.whole, !w.noPaths)
			sum := sha256.Sum256(w.signature) // the signature of a large object has thousands of paths
			o.folder, o.signature = folder, string(sum[:])
			seen[string(w.signature)] = o
		}
		b.names = append(b.names, entry.Key[len(folder):]...)
		b.ends, b.outcomes = append(b.ends, uint32(len(b.names))), append(b.outcomes, o)
		// The API server's own records have no UID, and a generation that means nothing.
		if entry.Resource == nil || entry.Resource.Internal {
			continue
		}
		if d.sameUID {
			b.sameUID++
		}
		if d.older {
			b.older++
		}
	}
	b.names = slices.Clone(b.names)
	return b
}

func (w *worker) compare(p pair) (d draft) {
	switch {
	case p.before.Key == nil:
		d.Change.Change = report.Added
	case p.after.Key == nil:
		d.Change.Change = report.Removed
	case p.before.Resource == nil && p.after.Resource == nil, w.onlyKeys && !w.noBytes:
		d.Change.Change = report.Edited
	default:
		p.before.Resource, p.after.Resource = cmp.Or(p.before.Resource, p.after.Resource), cmp.Or(p.after.Resource, p.before.Resource)
		before, after := readSide(w.before, p.before), readSide(w.after, p.after)
		if before.unread != "" || after.unread != "" {
			return unreadPair(before, after)
		}
		if w.mixed && before.APIVersion != after.APIVersion {
			d.Change.Change, d.Unread = report.Edited, "etcd holds one version, and the other source shows another"
			return d
		}
		d = w.compareObjects(before, after)
		d.mayBeCleared = d.LostOwners != nil && onlyLeftVersions(before, after)
	}
	return d
}

func unreadPair(before, after side) (d draft) {
	d.Change.Change = report.Edited
	if before.label() != after.label() {
		d.Change.Change = report.Rewritten
	}
	// The core group has only ever had v1, so a sealed Secret or ConfigMap was not converted.
	oneVersion := after.resource.Type == report.Builtin && after.resource.Group == ""
	for _, s := range []side{before, after} {
		if s.Sealed != "" && oneVersion {
			d.Partial = s.unread
		} else {
			d.Unread = cmp.Or(s.unread, d.Unread)
		}
	}
	return d
}

func (w *worker) compareObjects(before, after side) (d draft) {
	if next := (route{after.resource, before.APIVersion, after.APIVersion}); next != w.route {
		w.route, w.conversion = next, newConversion(before, after)
	}
	d.sameUID = bytes.Equal(before.Meta.UID, after.Meta.UID)
	var err error
	if d.deltas, d.Partial, err = w.deltas(before, after); err != nil {
		d.Unread = "undecodable: " + err.Error()
	}
	if !d.sameUID {
		d.Change.Change = report.Recreated
		return d
	}
	// A read turns generation 0 into 1, and a rewrite stores that.
	was, is := max(before.Meta.Generation, 1), max(after.Meta.Generation, 1)
	d.older, d.Unread = is < was, cmp.Or(d.Unread, w.conversion.unread)
	migrated := before.APIVersion != after.APIVersion
	repacked := before.Encoding != after.Encoding || before.label() != after.label()
	// Where no generation is kept, as in a Secret, only the content can tell an edit.
	editedToo := after.Meta.Generation == 0 && slices.ContainsFunc(d.deltas, func(d delta) bool { return !fieldpath.Path(d.path).Within(fieldpath.Metadata) })
	// The bytes can differ by a fresh nonce, or by how another release encodes the same fields.
	sameContent := err == nil && len(d.deltas) == 0 && d.Partial == ""
	d.Change.Change = report.Edited
	if was == is && (migrated || repacked && !editedToo && !w.noBytes || sameContent) {
		d.Change.Change = report.Rewritten
	}
	if !migrated {
		if after.resource.Type == report.Custom && !slices.Equal(before.Meta.ManagerVersions, after.Meta.ManagerVersions) {
			d.LostOwners = readOwners(before, after).lost(nil)
		}
		return d
	}
	d.From, d.To = before.APIVersion, after.APIVersion
	d.Unread, d.Partial = cmp.Or(d.Unread, d.Partial), ""
	if w.conversion.unread == "" {
		if err := w.judgeMigrated(&d, before, after, was == is); err != nil {
			d.Unread = cmp.Or(d.Unread, "undecodable: "+err.Error())
		}
	}
	d.deltas = w.withDefaults(d.deltas, before, after)
	return d
}

// sign appends bytes that are equal for equal outcomes.
func (d *draft) sign(signature []byte) []byte {
	for _, text := range []string{string(d.Change.Change), d.From, d.To, d.Unread, d.Partial} {
		signature = append(append(signature, 0), text...)
	}
	for _, delta := range d.deltas {
		// "~~" is in no path.
		signature = append(append(append(append(signature, "~~"...), delta.effect...), delta.rule...), delta.path...)
		if delta.order {
			signature = append(signature, "~~order"...)
		}
	}
	for _, name := range d.LostOwners {
		signature = append(append(signature, 0), name...)
	}
	return d.ledger.sign(strconv.AppendBool(signature, d.mayBeCleared))
}

func (d *draft) signValues(signature []byte) []byte {
	for _, delta := range d.deltas {
		signature = append(append(append(append(signature, 0), delta.old...), 0), delta.new...)
	}
	return signature
}

func (d *draft) detach(whole, withPaths bool) *outcome {
	o := &outcome{Change: d.Change, ledger: d.ledger, mayBeCleared: d.mayBeCleared}
	seen := map[fieldID]bool{}
	for _, delta := range d.deltas {
		path := fieldpath.Path(delta.path)
		if withPaths {
			o.Changed = append(o.Changed, path)
		}
		// The summary takes only the first of a list's items. A ledger knows each change by its index.
		if !whole && d.ledger == nil && delta.isPlainEdit() {
			id := fieldID{path: path.AnyItem(), effect: delta.effect}
			if seen[id] {
				continue
			}
			seen[id] = true
		}
		change := delta.report()
		if !whole {
			change = change.Short()
		}
		o.fields = append(o.fields, change)
	}
	slices.Sort(o.Changed)
	o.Changed = slices.Compact(o.Changed)
	if whole {
		o.Fields = o.fields
	}
	o.list()
	return o
}

// isPlainEdit reports whether a delta is in none of an outcome's lists by effect.
func (d delta) isPlainEdit() bool {
	return d.effect == report.FieldAdded || d.effect == report.FieldRemoved || d.effect == report.FieldChanged
}

// list sorts the paths of the fields by their effect.
func (o *outcome) list() {
	lists := map[report.Effect]*[]fieldpath.Path{
		report.FieldLost: &o.Lost, report.FieldSuspect: &o.Suspect, report.FieldUnmapped: &o.Unmapped,
		report.FieldMoved: &o.Moved, report.FieldConverted: &o.Moved,
	}
	o.Lost, o.Suspect, o.Unmapped, o.Moved = nil, nil, nil, nil
	for _, change := range o.fields {
		if list := lists[change.Effect]; list != nil {
			*list = append(*list, change.Path)
		}
	}
	for _, list := range lists {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	if o.Fields != nil {
		o.Fields = o.fields
	}
}
