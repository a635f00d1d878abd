package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// migratedPair is an object under judgement whose stored version changed.
type migratedPair struct {
	*worker
	before, after  side
	sameGeneration bool
	hidden         bool
	// plain has the deltas with no mask, since a stand-in equals no default. Only verdicts on them are kept.
	plain []delta
	// owners is nil where managedFields are as they were.
	owners *owners
	// away is nil unless the webhook converted the object back. It has the paths that did not come back.
	away map[fieldpath.Path]bool
	// backReordered has the lists that came back in another order.
	backReordered []fieldpath.Path
}

// judgeMigrated says what each delta means, and notes the values that may have moved.
func (w *worker) judgeMigrated(d *draft, before, after side, sameGeneration bool) (err error) {
	p := &migratedPair{worker: w, before: before, after: after, sameGeneration: sameGeneration, plain: d.deltas}
	if p.hidden = w.secrecy != object.Public; p.hidden {
		open := worker{differ: differ{listKeys: w.conversion.listKeys}}
		if p.plain, _, err = open.objectDeltas(before, after, object.Public); err != nil {
			return err
		}
	}
	managersDiffer := func(d delta) bool { return fieldpath.Path(d.path) == fieldpath.ManagedFields }
	if after.resource.Type == report.Custom && slices.ContainsFunc(p.plain, managersDiffer) {
		p.owners = readOwners(before, after)
	}
	var judged []int
	for i := range p.plain {
		if effect := p.judge(p.plain[i]); effect != "" {
			p.plain[i].effect, judged = effect, append(judged, i)
			p.plain[i].rule = w.conversion.pruningRule(fieldpath.Path(p.plain[i].path))
		}
	}
	fields := judged
	if p.hidden {
		fields = p.carryOver(judged, d)
	}
	var reordered []fieldpath.Path
	if w.conversion.hadWebhook {
		reordered = p.reordered(judged)
	}
	// Under conversion None nothing moves.
	if w.conversion.webhook || w.conversion.to == nil {
		if len(judged)+len(reordered) > 0 {
			d.Unread = cmp.Or(d.Unread, p.convertBack())
		}
		d.ledger = p.ledger(judged, fields)
	}
	p.judgeOrder(d, reordered)
	if p.owners != nil {
		d.LostOwners = p.owners.lost(d.ledger)
	}
	return nil
}

// judge returns the effect of a delta that took a value away, or "" if it took none or an edit explains it.
// A null holds no data, and most are dropped by any read. It counts only where a default takes its place.
func (p *migratedPair) judge(d delta) report.Effect {
	path, c := fieldpath.Path(d.path), &p.conversion
	gone := d.effect == report.FieldRemoved
	switch {
	case d.old == nil || isNull(d.old) && (gone || !p.isReset(d)) || path == fieldpath.APIVersion:
		return ""
	case path.Within(fieldpath.Metadata):
		// A request that removes a label takes it from its owner too. A webhook does not.
		if gone && c.webhook && isLabelOrAnnotation(path) && !p.owners.gaveUp(path) {
			return report.FieldSuspect
		}
		if !gone && c.hadWebhook && isLabelOrAnnotation(path) && !p.allOwners().maySet(path) {
			return report.FieldUnmapped
		}
		return ""
	case gone:
		return p.judgeGone(path)
	case !path.Within(fieldpath.Status) && p.isReset(d):
		return report.FieldSuspect
	case c.hadWebhook && (changesShape(d) || !p.clientSet(path)):
		return report.FieldUnmapped
	}
	return ""
}

func (p *migratedPair) judgeGone(path fieldpath.Path) report.Effect {
	c, inStatus := &p.conversion, path.Within(fieldpath.Status)
	switch {
	case c.prunes(path):
		return report.FieldLost
	case inStatus && !c.webhook:
		return ""
	case !c.keeps(path):
		return report.FieldUnmapped
	case inStatus && path != fieldpath.Status && p.edited(path):
		// A controller changes the fields of a status, and does not take all of it away.
		return ""
	case p.sameGeneration && !inStatus:
		return report.FieldLost
	}
	return report.FieldSuspect
}

// changesShape reports whether a list or an object took the place of something else, which no edit can do.
func changesShape(d delta) bool {
	return d.old[0] != d.new[0] && strings.ContainsAny(string(d.old[:1])+string(d.new[:1]), "[{")
}

// isReset reports whether a value gave way to a default of the new version. That is how one looks that a webhook dropped.
func (p *migratedPair) isReset(d delta) bool {
	if p.conversion.to == nil {
		return false
	}
	isNow := func(value jsontext.Value) bool { return !p.after.addsOtherThan(d, value) }
	return p.conversion.webhook && isZero(d.new) && !isZero(d.old) || slices.ContainsFunc(p.conversion.to.Defaults(fieldpath.Path(d.path)), isNow)
}

// edited reports whether a client may have changed a path since BEFORE.
func (p *migratedPair) edited(path fieldpath.Path) bool {
	return !p.sameGeneration || path.Within(fieldpath.Metadata) || path.Within(fieldpath.Status) && p.owners.wroteStatus()
}

// clientSet reports whether an edit explains what a path holds now.
func (p *migratedPair) clientSet(path fieldpath.Path) bool {
	return p.edited(path) && !p.nobodySet(path)
}

// nobodySet reports whether nothing shows that a client gave a path its new value. The generation alone does not:
// a migration raises it too, where the new version adds a default of its own.
func (p *migratedPair) nobodySet(path fieldpath.Path) bool {
	o := p.allOwners()
	if len(o.before)+len(o.after) == 0 {
		isNew := func(d delta) bool { return d.old == nil && !fieldpath.Path(d.path).Within(fieldpath.Metadata) }
		return p.conversion.to != nil && p.conversion.to.HasDefaults() && slices.ContainsFunc(p.plain, isNew)
	}
	return !o.maySet(path)
}

func (p *migratedPair) allOwners() *owners {
	if p.owners == nil {
		return readOwners(p.before, p.after)
	}
	return p.owners
}

// maySet reports whether an owner of a path has written since BEFORE.
func (o *owners) maySet(path fieldpath.Path) bool {
	return slices.ContainsFunc(o.after, func(m manager) bool {
		switch {
		case m.Time == "":
			// An entry of /scale never has a time. Any other is of an apply that changed nothing.
			return m.Subresource == "scale" && m.owns(path)
		case path == fieldpath.LastApplied && m.Manager == "kubectl":
			// The API server renews that copy for this manager, and gives it no owner.
			return o.wrote(m)
		}
		return m.Manager != anonymous && m.owns(path) && o.wrote(m)
	})
}

func isLabelOrAnnotation(path fieldpath.Path) bool {
	return path.Within("/metadata/labels") || path.Within(fieldpath.Annotations)
}

// carryOver gives the verdicts to the masked deltas, and returns their indexes. What is masked as a whole has one, further out.
func (p *migratedPair) carryOver(judged []int, d *draft) (fields []int) {
	masked := map[fieldpath.Path]int{}
	for i, delta := range d.deltas {
		masked[fieldpath.Path(delta.path)] = i
	}
	for _, i := range judged {
		path := fieldpath.Path(p.plain[i].path)
		at, found := masked[path]
		for !found && path != "" {
			path = path.Parent()
			at, found = masked[path]
		}
		if !found {
			at = len(d.deltas)
			masked[""], d.deltas = at, append(d.deltas, delta{})
		}
		// A rule holds for the whole only if it does for each part.
		if rule := p.plain[i].rule; !d.deltas[at].effect.Judged() {
			d.deltas[at].rule = rule
		} else if d.deltas[at].rule != rule {
			d.deltas[at].rule = ""
		}
		if d.deltas[at].effect != report.FieldLost {
			d.deltas[at].effect = p.plain[i].effect
		}
		fields = append(fields, at)
	}
	return fields
}

func (p *migratedPair) ledger(judged, fields []int) ledger {
	b := bookkeeper{migratedPair: p, byValue: map[string]int{}}
	for n, i := range judged {
		d := p.plain[i]
		path := fieldpath.Path(d.path)
		like := departure{field: fields[n], otherwise: d.effect, common: d.effect != report.FieldUnmapped, edited: p.edited(path)}
		like.volatile = like.edited && path.Within(fieldpath.Status)
		b.depart(d, like)
	}
	for _, d := range p.plain {
		path := fieldpath.Path(d.path)
		if path != fieldpath.APIVersion && (!path.Within(fieldpath.Metadata) || isLabelOrAnnotation(path)) {
			b.arrive(path, d.new, false)
		}
	}
	for _, d := range p.defaults(p.conversion.to, p.after) {
		b.arrive(d.Path, d.Value, true)
	}
	return b.values
}
