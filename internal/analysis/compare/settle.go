package compare

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// move is the way of a value from its place in one version to its place in another.
type move struct{ from, to fieldpath.Path }

// siblings are the objects of one resource that went between the same two versions. In one object, two values
// can be equal by chance. Together they show which moves the conversion makes.
type siblings struct {
	outcomes []*outcome
	// agree counts the objects in which both ends of a move have the same value, and differ those with another.
	agree, differ map[move]int
	// shown has the moves for which that value was not just a default or a zero.
	shown map[move]bool
	// filled counts the objects in which a place got a value of its own.
	filled map[fieldpath.Path]int
}

// fate is what became of one value. to is where it went, or where it should have gone.
type fate struct {
	departure
	effect report.Effect
	to     fieldpath.Path
}

// settle gives each value in the outcomes' ledgers its fate.
func settle(outcomes []*outcome) {
	s := siblings{outcomes, map[move]int{}, map[move]int{}, map[move]bool{}, map[fieldpath.Path]int{}}
	s.countAgreement()
	s.countDifference()
	fates, spare := make([][]fate, len(outcomes)), make([]map[fieldpath.Path]bool, len(outcomes))
	places := map[fieldpath.Path][]fieldpath.Path{}
	for i, o := range outcomes {
		fates[i], spare[i] = s.match(o.ledger)
		for _, f := range fates[i] {
			if f.effect == report.FieldMoved && s.shown[move{f.from, f.to}] && !slices.Contains(places[f.from], f.to) {
				places[f.from] = append(places[f.from], f.to)
			}
		}
	}
	for i, o := range outcomes {
		for j := range fates[i] {
			fates[i][j].conclude(places[fates[i][j].from], spare[i])
		}
		o.record(fates[i])
	}
}

// pairs yields the indexes of each departure with each arrival. Where those are too many, it pairs them in order.
func (e entry) pairs() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := range e.left {
			first, end := 0, len(e.arrived)
			if len(e.left)*len(e.arrived) > mostLikenesses {
				first, end = i, min(i+1, end)
			}
			for j := first; j < end; j++ {
				if !yield(i, j) {
					return
				}
			}
		}
	}
}

func (l ledger) moves() map[move]bool {
	moves := map[move]bool{}
	for _, e := range l {
		for i, j := range e.pairs() {
			m := move{e.left[i].from, e.arrived[j].at}
			moves[m] = moves[m] || e.arrived[j].kind == ownValue || e.arrived[j].kind == fieldName
		}
	}
	return moves
}

func (l ledger) places() (left, filled map[fieldpath.Path]bool) {
	left, filled = map[fieldpath.Path]bool{}, map[fieldpath.Path]bool{}
	for _, e := range l {
		for _, d := range e.left {
			left[d.from] = true
		}
		for _, a := range e.arrived {
			if a.kind == ownValue {
				filled[a.at] = true
			}
		}
	}
	return left, filled
}

func (s *siblings) countAgreement() {
	for _, o := range s.outcomes {
		for m, shown := range o.ledger.moves() {
			s.agree[m] += o.objects
			s.shown[m] = s.shown[m] || shown
		}
	}
}

func (s *siblings) countDifference() {
	targets := map[fieldpath.Path][]fieldpath.Path{}
	for m := range s.agree {
		targets[m.from] = append(targets[m.from], m.to)
	}
	for _, o := range s.outcomes {
		moves := o.ledger.moves()
		left, filled := o.ledger.places()
		for to := range filled {
			s.filled[to] += o.objects
		}
		for from := range left {
			for _, to := range targets[from] {
				if _, agrees := moves[move{from, to}]; !agrees && filled[to] {
					s.differ[move{from, to}] += o.objects
				}
			}
		}
	}
}

// believes reports whether an equal value is more than chance. Two places that trade their values are no move.
func (s *siblings) believes(d departure, a arrival) bool {
	m := move{d.from, a.at}
	switch {
	case s.agree[move{m.to, m.from}] > 0, s.agree[m] < s.differ[m], d.common && 2*s.agree[m] < s.filled[a.at]:
		return false
	case s.shown[m]:
		return true
	}
	return d.otherwise == report.FieldUnmapped && (a.kind == zeroValue || d.usual || d.from.Last() == a.at.Last())
}

// match lets each arrival account for one departure, the likeliest first. spare has the places
// that hold a value of their own which accounts for none.
func (s *siblings) match(l ledger) (fates []fate, spare map[fieldpath.Path]bool) {
	type candidate struct{ left, arrived, support, sameName int }
	spare = map[fieldpath.Path]bool{}
	for _, e := range l {
		var candidates []candidate
		for i, j := range e.pairs() {
			d, a := e.left[i], e.arrived[j]
			if !s.believes(d, a) {
				continue
			}
			c := candidate{left: i, arrived: j, support: s.agree[move{d.from, a.at}] - s.differ[move{d.from, a.at}]}
			if d.from.Last() == a.at.Last() {
				c.sameName = 1
			}
			candidates = append(candidates, c)
		}
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(b.support-a.support, b.sameName-a.sameName) })
		first, taken := len(fates), make([]bool, len(e.arrived))
		for _, d := range e.left {
			fates = append(fates, fate{departure: d, effect: d.otherwise})
		}
		for _, c := range candidates {
			if f := &fates[first+c.left]; f.effect != report.FieldMoved && !taken[c.arrived] {
				f.effect, f.to = report.FieldMoved, e.arrived[c.arrived].at
				taken[c.arrived] = true
			}
		}
		for j, a := range e.arrived {
			spare[a.at] = spare[a.at] || !taken[j] && a.kind == ownValue
		}
	}
	return fates, spare
}

// conclude weighs the webhook's way back, and the places that the siblings' values reached.
func (f *fate) conclude(places []fieldpath.Path, spare map[fieldpath.Path]bool) {
	// A place with another value in it may hold this one in another form.
	missed := len(places) > 0 && !slices.ContainsFunc(places, func(to fieldpath.Path) bool { return spare[to] })
	switch moved := f.effect == report.FieldMoved; {
	case f.back == cameBack && !moved:
		f.effect = report.FieldConverted
	case missed && !moved && !f.volatile:
		f.effect, f.to = report.FieldLost, places[0]
	case f.back == stayedAway && !f.edited:
		f.effect, f.to = report.FieldLost, ""
	}
}

// record rewrites the changes that the values were part of. One whose values fared differently is taken apart.
func (o *outcome) record(fates []fate) {
	parts := map[int][]report.FieldChange{}
	seen := map[fate]bool{}
	for _, f := range fates {
		if brief := (fate{departure{field: f.field, from: f.from}, f.effect, f.to}); !seen[brief] {
			seen[brief] = true
			parts[f.field] = append(parts[f.field], report.FieldChange{Path: f.from, Effect: f.effect, To: f.to})
		}
	}
	for _, i := range slices.Sorted(maps.Keys(parts)) {
		whole, first := o.fields[i], parts[i][0]
		whole.Effect, whole.To = first.Effect, first.To
		alike := !slices.ContainsFunc(parts[i], func(p report.FieldChange) bool { return p.Effect != first.Effect || p.To != "" })
		if alike || len(parts[i]) == 1 && first.Path == whole.Path.AnyItem() {
			o.fields[i] = whole
			continue
		}
		o.fields[i] = first
		o.fields = append(o.fields, parts[i][1:]...)
	}
	o.ledger = nil
	o.list()
}
