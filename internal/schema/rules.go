package schema

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// rules is a schema's CEL rules, as they apply to an object at rest.
type rules struct {
	validator *cel.Validator
	// messages holds the text by which upstream names each rule, longest first.
	messages []string
}

func newRules(schema *structuralschema.Structural) *rules {
	r := &rules{}
	if schema == nil {
		return r
	}
	schema = schema.DeepCopy()
	visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) bool {
		s.XValidations = r.atRest(s.XValidations)
		return true
	}}
	visitor.Visit(schema)
	slices.SortFunc(r.messages, func(a, b string) int { return len(b) - len(a) })
	r.validator = cel.NewValidator(schema, true, celconfig.PerCallLimit)
	return r
}

func (r *rules) atRest(all apiextensionsv1.ValidationRules) apiextensionsv1.ValidationRules {
	var kept apiextensionsv1.ValidationRules
	for _, rule := range all {
		// Upstream skips other transition rules itself, but would take this object for a new one.
		if rule.OptionalOldSelf != nil && *rule.OptionalOldSelf {
			continue
		}
		// An expression may quote the object, and some reasons drop the message.
		rule.MessageExpression, rule.Reason = "", nil
		rule.Message = cmp.Or(strings.TrimSpace(rule.Message), "failed rule: "+strings.Join(strings.Fields(rule.Rule), " "))
		kept, r.messages = append(kept, rule), append(r.messages, rule.Message)
	}
	return kept
}

func (r *rules) evaluate(ctx context.Context, served map[string]any) (field.ErrorList, error) {
	failed, budget := r.validator.Validate(ctx, nil, nil, served, nil, celconfig.RuntimeCELCostBudget)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(failed, func(e *field.Error) bool { return strings.HasPrefix(e.Detail, "rule compile") }) {
		return nil, errors.New("a CEL rule does not compile")
	}
	if budget < 0 {
		// Which rules ran before the budget ended depends on the order of a Go map.
		return field.ErrorList{field.Invalid(nil, nil, "")}, nil
	}
	return failed, nil
}

// describe keeps only the rule's own message: an error in evaluation quotes its operands.
func (r *rules) describe(e *field.Error) (path, message string) {
	for _, message := range r.messages {
		if e.Detail == message {
			return e.Field, message
		}
		if strings.HasSuffix(e.Detail, " rule: "+message) {
			return e.Field, "a rule could not be evaluated: " + message
		}
	}
	return e.Field, "the rules could not be evaluated within the API server's cost limit"
}
