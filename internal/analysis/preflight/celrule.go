package preflight

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"
	"k8s.io/apiserver/pkg/cel"
	"k8s.io/utils/ptr"
)

// ruleOnChanges is a CEL rule with oldSelf, which Kubernetes calls a transition rule.
type ruleOnChanges struct {
	// text is in one spelling, whatever spaces the CRD has.
	text string
	// optional is set if the rule also runs where there is no old value.
	optional bool
	// reads has each chain of fields that it follows from self or oldSelf. An empty one is the whole value.
	reads [][]selection
}

type selection struct {
	field string
	// optional is set where the rule asks whether the field is there, and onlyAsks where it does no more.
	optional, onlyAsks bool
}

// rulesOnChanges takes nil too.
func rulesOnChanges(s *props) (rules []ruleOnChanges) {
	if s == nil {
		return nil
	}
	for _, rule := range s.XValidations {
		if strings.Contains(rule.Rule, "oldSelf") {
			rules = append(rules, parseRule(rule.Rule, ptr.Deref(rule.OptionalOldSelf, false)))
		}
	}
	return rules
}

func parseRule(text string, optional bool) ruleOnChanges {
	unknown := ruleOnChanges{text, optional, [][]selection{nil}}
	reader, err := parser.NewParser(parser.Macros(parser.AllMacros...), parser.EnableOptionalSyntax(true), parser.PopulateMacroCalls(true))
	if err != nil {
		return unknown
	}
	parsed, faults := reader.Parse(common.NewTextSource(text))
	if len(faults.GetErrors()) > 0 {
		return unknown
	}
	rule, readsOld := ruleOnChanges{optional: optional}, false
	if rule.text, err = parser.Unparse(parsed.Expr(), parsed.SourceInfo()); err != nil {
		return unknown
	}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(parsed), ast.KindMatcher(ast.IdentKind)) {
		outer, _ := node.Parent()
		asksIfNew := outer != nil && outer.Kind() == ast.CallKind && outer.AsCall().FunctionName() == "hasValue"
		if name := node.AsIdent(); name == "self" || name == "oldSelf" && !asksIfNew {
			rule.reads, readsOld = append(rule.reads, chainFrom(node)), readsOld || name == "oldSelf"
		}
	}
	if !readsOld {
		rule.reads = nil // to an edit it is a rule like any other
	}
	return rule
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

func (r ruleOnChanges) equals(other ruleOnChanges) bool {
	return r.text == other.text && r.optional == other.optional
}

// isImmutability holds for the rule that refuses the same edits of any value.
func (r ruleOnChanges) isImmutability() bool {
	return r.text == "self == oldSelf" || r.text == "oldSelf == self"
}

// readsWithin reports whether a rule reads nothing but what some others do.
func (r ruleOnChanges) readsWithin(others []ruleOnChanges) bool {
	return !slices.ContainsFunc(r.reads, func(chain []selection) bool {
		isAround := func(outer []selection) bool {
			return len(outer) <= len(chain) && slices.EqualFunc(outer, chain[:len(outer)], func(a, b selection) bool { return a.field == b.field })
		}
		return !slices.ContainsFunc(others, func(other ruleOnChanges) bool { return slices.ContainsFunc(other.reads, isAround) })
	})
}

// names reports whether rules can reach a declared field inside a value that they read whole.
func names(rules, field string) bool {
	escaped, _ := cel.Escape(field)
	return strings.Contains(rules, field) || escaped != "" && strings.Contains(rules, escaped)
}
