package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/warning"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Verdict is what admission control says to one request. Denials and Warnings are in the API server's words.
type Verdict struct {
	Denials, Warnings []string
	// Unasked names the webhooks and mutating policies that the request would meet.
	Unasked  []string
	Coverage report.Coverage
}

// AddWarning implements warning.Recorder.
func (v *Verdict) AddWarning(_, text string) { v.Warnings = append(v.Warnings, text) }

// validatingPolicy is a stored policy with its bindings.
type validatingPolicy struct {
	*admissionv1.ValidatingAdmissionPolicy
	bindings []*admissionv1.ValidatingAdmissionPolicyBinding

	// These are made when a request matches.
	evaluator *evaluator
	params    map[string]*params // by binding
}

// judging is one request before upstream's dispatcher.
type judging struct {
	*Set
	Verdict
	request admission.Attributes
	objects admission.ObjectInterfaces
	matcher generic.PolicyMatcher
}

// JudgeCRD judges the request by which a field manager writes a CRD. old is nil for a new one.
func (s *Set) JudgeCRD(ctx context.Context, old, next *schema.CRD, manager string) (Verdict, error) {
	j := &judging{Set: s, objects: admission.NewObjectInterfacesFromScheme(builtin.Scheme())}
	j.Verdict.Coverage = slices.Clone(s.Coverage)
	// A CRD has no namespace, so the matcher never looks one up.
	j.matcher = generic.NewPolicyMatcher(matching.NewMatcher(nil, nil))
	if !slices.ContainsFunc(s.matchers, (*matcher).mayMatchCRDs) {
		return j.Verdict, nil
	}
	var err error
	if j.request, err = crdRequest(old, next, manager); err != nil {
		return Verdict{}, err
	}
	for _, p := range s.policies {
		for _, binding := range p.bindings {
			if err := j.judge(ctx, p, binding); err != nil {
				return Verdict{}, err
			}
		}
	}
	for _, m := range s.matchers {
		if m.unasked && j.meets(ctx, m) {
			j.Unasked = append(j.Unasked, m.name)
		}
	}
	return j.Verdict, ctx.Err()
}

// mayMatchCRDs spares most clusters the decoding of whole CRDs.
func (m *matcher) mayMatchCRDs() bool {
	return slices.ContainsFunc(m.resources.ResourceRules, func(rule admissionv1.NamedRuleWithOperations) bool {
		return slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, apiextensionsv1.GroupName)
	})
}

func crdRequest(old, next *schema.CRD, manager string) (admission.Attributes, error) {
	written, err := next.V1()
	if err != nil {
		return nil, err
	}
	var stored runtime.Object
	operation, options := admission.Create, runtime.Object(&metav1.CreateOptions{FieldManager: manager})
	if old != nil {
		operation, options = admission.Update, &metav1.UpdateOptions{FieldManager: manager}
		if stored, err = old.V1(); err != nil {
			return nil, err
		}
	}
	resource := apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	return admission.NewAttributesRecord(written, stored, written.GroupVersionKind(), "", written.Name, resource, "",
		operation, options, false, &user.DefaultInfo{}), nil
}

// judge dispatches one binding alone, since upstream reports only the first denial.
func (j *judging) judge(ctx context.Context, p *validatingPolicy, binding *admissionv1.ValidatingAdmissionPolicyBinding) error {
	if !j.matches(p, binding) {
		return nil
	}
	params, err := j.paramsOf(ctx, p, binding)
	if err != nil {
		return err
	}
	if len(params.coverage) > 0 {
		j.Verdict.Coverage.Add(params.coverage...)
		return nil
	}
	denial, doubt := j.dispatch(warning.WithWarningRecorder(ctx, &j.Verdict), p, binding, params)
	switch {
	case denial != "":
		j.Denials = append(j.Denials, denial)
	case doubt != "" && slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny):
		why := fmt.Sprintf("ValidatingAdmissionPolicy %s may deny the apply: %s", p.Name, doubt)
		j.Verdict.Coverage.Add(report.Gap{Cause: report.Untried, Why: why})
	}
	return nil
}

// matches is true after an error too, which the dispatcher then meets and reports.
func (j *judging) matches(p *validatingPolicy, binding *admissionv1.ValidatingAdmissionPolicyBinding) bool {
	definition := validating.NewValidatingAdmissionPolicyAccessor(p.ValidatingAdmissionPolicy)
	matches, _, _, err := j.matcher.DefinitionMatches(j.request, j.objects, definition)
	if err != nil || !matches {
		return err != nil
	}
	matches, err = j.matcher.BindingMatches(j.request, j.objects, validating.NewValidatingAdmissionPolicyBindingAccessor(binding))
	return matches || err != nil
}

// dispatch returns a denial that is sure, and otherwise why there may be one.
func (j *judging) dispatch(ctx context.Context, p *validatingPolicy, binding *validating.PolicyBinding,
	params *params) (denial, doubt string) {
	if p.evaluator == nil {
		p.evaluator = compile(p.ValidatingAdmissionPolicy)
	}
	p.evaluator.doubt, p.evaluator.secret = "", params.secret
	hook := validating.PolicyHook{
		Policy: p.ValidatingAdmissionPolicy, Bindings: []*validating.PolicyBinding{binding}, Evaluator: p.evaluator,
		ParamInformer: params, ParamScope: params.scope, ConfigurationError: params.unknownKind,
	}
	// No expression reaches the authorizer: see withoutUser.
	nobody := authorizer.AuthorizerFunc(func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
		return authorizer.DecisionNoOpinion, "", nil
	})
	err := validating.NewDispatcher(nobody, j.matcher).Dispatch(ctx, j.request, j.objects, []validating.PolicyHook{hook})
	if status, denied := errors.AsType[*apierrors.StatusError](err); denied {
		return status.ErrStatus.Details.Causes[0].Message, ""
	} else if err != nil {
		return "", err.Error()
	}
	return "", p.evaluator.doubt
}

// meets reports whether the request may reach a webhook or a mutating policy. They match as a validating policy does.
func (j *judging) meets(ctx context.Context, m *matcher) bool {
	binding := &validating.PolicyBinding{}
	binding.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Deny}
	if m.probe == nil {
		m.probe = &validatingPolicy{ValidatingAdmissionPolicy: &validating.Policy{Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &m.resources, MatchConditions: m.conditions, Validations: []admissionv1.Validation{{Expression: "false"}},
		}}}
	}
	if !j.matches(m.probe, binding) {
		return false
	}
	denial, doubt := j.dispatch(ctx, m.probe, binding, &params{})
	return denial != "" || doubt != ""
}
