package policy

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
)

const whoApplies = "it depends on who applies"

var baseEnvironment = sync.OnceValue(func() *environment.EnvSet {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
})

// tokens matches CEL's comments and strings, and each name with the field that follows it.
var tokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`//.*|(?s:""".*?"""|'''.*?''')|[rR]"[^"]*"|[rR]'[^']*'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` +
		`(?:\.\??\s*)?\w+(?:\s*\.\s*\w+)?`)
})

// withoutUser turns each look at the user into an error of the same type. CEL's && and || pass over an
// error where the other side decides, so the error comes out only if the answer does depend on the user.
func withoutUser(expression string) string {
	return tokens().ReplaceAllStringFunc(expression, func(token string) string {
		name, field, _ := strings.Cut(token, ".")
		name, field = strings.TrimSpace(name), strings.TrimSpace(field)
		if name != "authorizer" && (name != "request" || field != "" && field != "userInfo") {
			return token
		}
		return `{"": ` + name + `}["` + whoApplies + `"]` + token[len(name):]
	})
}

// doubtIn says why an error is ours, and not one that the API server would meet. It is "" for any other.
func doubtIn(message string) string {
	switch {
	case strings.Contains(message, "no such key: "+whoApplies):
		return whoApplies
	case strings.Contains(message, "compilation error"), strings.Contains(message, "fails to compile"):
		return "one of its expressions cannot be compiled here"
	}
	return ""
}

// evaluator is upstream's validator for one policy, made to keep what is in doubt apart from what is denied.
type evaluator struct {
	validating.Validator
	conditions matchconditions.Matcher
	ignores    bool // failurePolicy: Ignore

	// doubt is why the latest request may be denied, and matchDoubt why it may not be matched.
	doubt, matchDoubt string
	// secret keeps messages, which can quote a parameter, from being shown.
	secret bool
}

// compile puts upstream's parts together as its own compilePolicy does, which is not exported.
func compile(policy *validating.Policy) *evaluator {
	spec := policy.Spec
	e := &evaluator{ignores: spec.FailurePolicy != nil && *spec.FailurePolicy == admissionv1.Ignore}
	compiler, err := cel.NewCompositedCompiler(baseEnvironment())
	if err != nil {
		e.Validator = validating.NewValidator(nil, nil, nil, nil, spec.FailurePolicy, err)
		return e
	}
	declared := cel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	for _, variable := range spec.Variables {
		compiler.CompileAndStoreVariable(&validating.Variable{Name: variable.Name, Expression: withoutUser(variable.Expression)},
			declared, environment.StoredExpressions)
	}
	var conditions, validations, annotations []cel.ExpressionAccessor
	messages := make([]cel.ExpressionAccessor, len(spec.Validations))
	for _, condition := range spec.MatchConditions {
		condition.Expression = withoutUser(condition.Expression)
		conditions = append(conditions, (*matchconditions.MatchCondition)(&condition))
	}
	for i, v := range spec.Validations {
		message := cmp.Or(v.Message, "failed expression: "+strings.TrimSpace(v.Expression))
		validations = append(validations, &validating.ValidationCondition{Expression: withoutUser(v.Expression), Message: message})
		if v.MessageExpression != "" {
			messages[i] = &validating.MessageExpressionCondition{MessageExpression: withoutUser(v.MessageExpression)}
		}
	}
	// An annotation is for the audit log, but its error denies. Who is logged does not matter.
	for _, annotation := range spec.AuditAnnotations {
		value := withoutUser(annotation.ValueExpression)
		annotations = append(annotations, &validating.AuditAnnotationCondition{Key: annotation.Key, ValueExpression: value})
	}
	build := func(expressions []cel.ExpressionAccessor) cel.ConditionEvaluator {
		return compiler.CompileCondition(expressions, declared, environment.StoredExpressions)
	}
	e.conditions = matchconditions.NewMatcher(build(conditions), new(admissionv1.Fail), "policy", "validate", policy.Name)
	e.Validator = validating.NewValidator(build(validations), e, build(annotations), build(messages), spec.FailurePolicy, nil)
	return e
}

// Match takes a condition that is in doubt as met: if every validation then passes, the doubt does not matter.
func (e *evaluator) Match(ctx context.Context, request *admission.VersionedAttributes, params runtime.Object,
	authz authorizer.UnconditionalAuthorizer) matchconditions.MatchResult {
	result := e.conditions.Match(ctx, request, params, authz)
	if result.Error == nil {
		return result
	}
	if e.matchDoubt = doubtIn(result.Error.Error()); e.matchDoubt != "" || e.ignores {
		return matchconditions.MatchResult{Matches: e.matchDoubt != ""}
	}
	return result
}

// Validate implements validating.Validator. It admits what is in doubt, and notes the doubt.
func (e *evaluator) Validate(ctx context.Context, resource kubeschema.GroupVersionResource, request *admission.VersionedAttributes,
	params runtime.Object, namespace *corev1.Namespace, budget int64, authz authorizer.UnconditionalAuthorizer) validating.ValidateResult {
	const hidden = "its message is not shown, since its parameter is secret"
	e.matchDoubt = ""
	result := e.Validator.Validate(ctx, resource, request, params, namespace, budget, authz)
	for i := range result.Decisions {
		decision, doubt := &result.Decisions[i], ""
		if decision.Evaluation == validating.EvalError {
			doubt = doubtIn(decision.Message)
		}
		if decision.Action == validating.ActionDeny {
			doubt = cmp.Or(doubt, e.matchDoubt)
		}
		if doubt != "" {
			e.doubt, decision.Action = doubt, validating.ActionAdmit
		}
		if e.secret {
			decision.Message = hidden
		}
	}
	for i := range result.AuditAnnotations {
		annotation := &result.AuditAnnotations[i]
		if annotation.Action == validating.AuditAnnotationActionError && cmp.Or(doubtIn(annotation.Error), e.matchDoubt) != "" {
			annotation.Action = validating.AuditAnnotationActionExclude
		}
		if e.secret {
			annotation.Error = hidden
		}
	}
	return result
}
