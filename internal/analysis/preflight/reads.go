package preflight

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiserver/pkg/cel"
	"k8s.io/utils/ptr"
)

// A rule on changes (oldSelf) refuses edits by what an object holds. So what it reads tells objects apart, and is what to edit.

// selection is one step from self or oldSelf to a field.
type selection struct {
	field string
	// optional is set where the rule asks whether the field is there, and onlyAsks where it does no more.
	optional, onlyAsks bool
}

// readsOf returns each chain of fields that a rule follows. An empty one is the whole value.
func readsOf(rule string) (chains [][]selection) {
	reader, err := parser.NewParser(parser.Macros(parser.AllMacros...), parser.EnableOptionalSyntax(true))
	if err != nil {
		return [][]selection{nil}
	}
	parsed, faults := reader.Parse(common.NewTextSource(rule))
	if len(faults.GetErrors()) > 0 {
		return [][]selection{nil}
	}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(parsed), ast.KindMatcher(ast.IdentKind)) {
		if node.AsIdent() == "self" || node.AsIdent() == "oldSelf" {
			chains = append(chains, chainFrom(node))
		}
	}
	return chains
}

func chainFrom(node ast.NavigableExpr) (chain []selection) {
	for outer, ok := node.Parent(); ok; outer, ok = outer.Parent() {
		switch {
		case outer.Kind() == ast.SelectKind:
			asks := outer.AsSelect().IsTestOnly()
			chain = append(chain, selection{outer.AsSelect().FieldName(), asks, asks})
		case outer.Kind() == ast.CallKind && outer.AsCall().FunctionName() == operators.OptSelect:
			field, _ := outer.AsCall().Args()[1].AsLiteral().Value().(string)
			chain = append(chain, selection{field: field, optional: true})
		default:
			return chain
		}
	}
	return chain
}

// names reports whether rules can reach a declared field inside a value that they read whole.
func names(rules, field string) bool {
	escaped, _ := cel.Escape(field)
	return strings.Contains(rules, field) || escaped != "" && strings.Contains(rules, escaped)
}

// rulesOnChanges returns those that a schema has, and another has not. Either may be nil.
func rulesOnChanges(s, other *props) (rules []string) {
	for _, rule := range ptr.Deref(s, props{}).XValidations {
		same := func(old apiextensionsv1.ValidationRule) bool {
			return old.Rule == rule.Rule && ptr.Equal(old.OptionalOldSelf, rule.OptionalOldSelf)
		}
		if strings.Contains(rule.Rule, "oldSelf") && (other == nil || !slices.ContainsFunc(other.XValidations, same)) {
			rules = append(rules, rule.Rule)
		}
	}
	return rules
}

// markRules takes the rules that are new at a place. An older one, such as a lock, counts only above a change.
func (b *treeBuilder) markRules(p *place, sides []side, newRules []string) {
	var all []string
	for _, s := range sides {
		if s.schema != nil && len(s.schema.XValidations) > 0 {
			all = append(all, rulesOnChanges(s.schema, nil)...)
		}
	}
	if all == nil || newRules == nil && !p.anywhere(func(p *place) bool { return p.alters }) {
		return
	}
	for _, rule := range slices.Compact(slices.Sorted(slices.Values(all))) {
		guard := ""
		if words := strings.Join(strings.Fields(rule), ""); slices.Contains(newRules, rule) {
			guard = rule + " "
		} else if words == "self==oldSelf" || words == "oldSelf==self" {
			continue // it refuses the same edits of any value
		}
		for _, chain := range readsOf(rule) {
			if p == b.top && len(chain) > 0 && slices.Contains([]string{"apiVersion", "kind", "metadata"}, chain[0].field) {
				p.readsName = true
			} else {
				p.markRead(chain, guard)
			}
		}
	}
}

// markRead takes as guard the text of a new rule, and "" for an older one.
func (p *place) markRead(chain []selection, guard string) {
	for _, step := range chain {
		name, _ := cel.Unescape(step.field)
		field := p.fields[name]
		if field == nil {
			break // the key of a map
		}
		p.alike, field.alike = false, false
		field.toggles = field.toggles || step.optional && guard != ""
		if p = field; step.onlyAsks {
			return
		}
	}
	p.alike, p.exact, p.guards = false, true, p.guards+guard
}
