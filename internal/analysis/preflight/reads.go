package preflight

import (
	"reflect"
	"slices"

	"k8s.io/apiserver/pkg/cel"
)

// markRules marks what the rules on changes read: that tells objects apart, and is what to edit.
// An older rule, such as a lock, counts only above a change.
func (b *treeBuilder) markRules(p *place, sides []side) {
	hasRules := func(s side) bool { return s.schema != nil && len(s.schema.XValidations) > 0 }
	if p.alike || !slices.ContainsFunc(sides, hasRules) || !p.anywhere(func(p *place) bool { return p.alters }) {
		return
	}
	for _, pair := range b.pairs {
		today, next := sides[pair.today].schema, sides[pair.next].schema
		if today != nil && next != nil && reflect.DeepEqual(today.XValidations, next.XValidations) {
			continue
		}
		old, now := rulesOnChanges(today), rulesOnChanges(next)
		isIn := func(rules []ruleOnChanges) func(ruleOnChanges) bool {
			return func(rule ruleOnChanges) bool { return slices.ContainsFunc(rules, rule.equals) }
		}
		gone := slices.DeleteFunc(slices.Clone(old), isIn(now))
		for _, rule := range slices.DeleteFunc(now, isIn(old)) {
			reaches := b.markReads(p, rule, rule.text+" ")
			p.toggles = p.toggles || rule.optional
			// One that takes another's place may be looser, and an optional one may only tighten a bound.
			p.restricts = p.restricts || reaches && !rule.optional && !rule.readsWithin(gone)
		}
	}
	for _, s := range sides {
		for _, rule := range rulesOnChanges(s.schema) {
			if !rule.isImmutability() {
				b.markReads(p, rule, "")
			}
		}
	}
}

// markReads takes as guard the text of a new rule, and "" for an older one. It reports whether clients can change what it reads.
func (b *treeBuilder) markReads(p *place, rule ruleOnChanges, guard string) (reaches bool) {
	for _, chain := range rule.reads {
		if p == b.top && len(chain) > 0 && slices.Contains([]string{"apiVersion", "kind", "metadata"}, chain[0].field) {
			p.readsName = true
		} else {
			reaches = p.markRead(chain, guard) || reaches
		}
	}
	return reaches
}

func (p *place) markRead(chain []selection, guard string) (reaches bool) {
	for _, step := range chain {
		name, _ := cel.Unescape(step.field)
		field := p.fields[name]
		if field == nil {
			break // the key of a map
		}
		p.alike, field.alike = false, false
		field.toggles = field.toggles || step.optional && guard != ""
		if p = field; step.onlyAsks {
			return !p.isNew
		}
	}
	p.alike, p.exact, p.guards = false, true, p.guards+guard
	return !p.isNew && len(choicesOf(p)) != 1
}
