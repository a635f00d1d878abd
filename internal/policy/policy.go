// Package policy reads a cluster's stored admission control: its policies, their bindings, and its webhooks.
// It runs the validating policies by the API server's own code, and never calls a webhook.
package policy

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Set is all that a cluster stores of admission control. It is for one goroutine.
type Set struct {
	// Coverage has what could not be read of it.
	Coverage report.Coverage

	cluster  *cluster.Cluster
	policies []*validatingPolicy
	// matchers has every policy, binding and webhook, reduced to what it matches.
	matchers []*matcher
}

// matcher is a policy, a binding or a webhook.
type matcher struct {
	name       string // with its kind
	resources  admissionv1.MatchResources
	conditions []admissionv1.MatchCondition
	paramKind  *admissionv1.ParamKind
	// unasked is set for one that the API server asks, and we cannot.
	unasked bool
	// probe denies each request that this one matches. It is made when it is needed.
	probe *validatingPolicy
}

// Read reads a cluster's admission control.
func Read(ctx context.Context, c *cluster.Cluster) (*Set, error) {
	r := reader{Set: &Set{cluster: c}}
	r.readValidating(ctx)
	r.readMutating(ctx)
	for _, configuration := range list[*admissionv1.ValidatingWebhookConfiguration](ctx, &r, "validatingwebhookconfigurations") {
		for _, hook := range configuration.Webhooks {
			r.addWebhook(configuration.Name, hook)
		}
	}
	for _, configuration := range list[*admissionv1.MutatingWebhookConfiguration](ctx, &r, "mutatingwebhookconfigurations") {
		for _, hook := range configuration.Webhooks {
			r.addWebhook(configuration.Name, admissionv1.ValidatingWebhook{
				Name: hook.Name, Rules: hook.Rules, MatchPolicy: hook.MatchPolicy, MatchConditions: hook.MatchConditions,
				NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector,
			})
		}
	}
	return r.Set, r.err
}

// reader keeps the first error of the store.
type reader struct {
	*Set
	err error
}

func (r *reader) readValidating(ctx context.Context) {
	byName := map[string]*validatingPolicy{}
	for _, stored := range list[*admissionv1.ValidatingAdmissionPolicy](ctx, r, "validatingadmissionpolicies") {
		byName[stored.Name] = &validatingPolicy{ValidatingAdmissionPolicy: stored}
		r.policies = append(r.policies, byName[stored.Name])
		r.add(&matcher{name: "ValidatingAdmissionPolicy " + stored.Name, paramKind: stored.Spec.ParamKind}, stored.Spec.MatchConstraints)
	}
	for _, binding := range list[*admissionv1.ValidatingAdmissionPolicyBinding](ctx, r, "validatingadmissionpolicybindings") {
		if bound := byName[binding.Spec.PolicyName]; bound != nil {
			bound.bindings = append(bound.bindings, binding)
		}
		r.add(&matcher{name: "ValidatingAdmissionPolicyBinding " + binding.Name}, binding.Spec.MatchResources)
	}
}

func (r *reader) readMutating(ctx context.Context) {
	bound := map[string]bool{}
	for _, binding := range list[*admissionv1.MutatingAdmissionPolicyBinding](ctx, r, "mutatingadmissionpolicybindings") {
		bound[binding.Spec.PolicyName] = true
		r.add(&matcher{name: "MutatingAdmissionPolicyBinding " + binding.Name}, binding.Spec.MatchResources)
	}
	for _, stored := range list[*admissionv1.MutatingAdmissionPolicy](ctx, r, "mutatingadmissionpolicies") {
		m := &matcher{name: "MutatingAdmissionPolicy " + stored.Name, paramKind: stored.Spec.ParamKind, unasked: bound[stored.Name]}
		r.add(m, stored.Spec.MatchConstraints)
	}
}

func (r *reader) addWebhook(configuration string, hook admissionv1.ValidatingWebhook) {
	resources := admissionv1.MatchResources{
		NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector, MatchPolicy: hook.MatchPolicy,
	}
	for _, rule := range hook.Rules {
		resources.ResourceRules = append(resources.ResourceRules, admissionv1.NamedRuleWithOperations{RuleWithOperations: rule})
	}
	// With no rule, a webhook matches nothing, where a binding matches all.
	if len(hook.Rules) > 0 {
		name := "admission webhook " + hook.Name + " of " + configuration
		r.add(&matcher{name: name, conditions: hook.MatchConditions, unasked: true}, &resources)
	}
}

func (r *reader) add(m *matcher, resources *admissionv1.MatchResources) {
	if resources != nil {
		m.resources = *resources
		r.matchers = append(r.matchers, m)
	}
}

// list returns the objects of one resource of the admission group, as the API server serves them.
func list[T object.Item](ctx context.Context, r *reader, plural string) (objects []T) {
	if r.err != nil {
		return nil
	}
	items, coverage, err := r.served(ctx, r.cluster.Named(plural+"."+admissionv1.GroupName), admissionv1.SchemeGroupVersion.String(), "")
	r.Coverage.Add(coverage...)
	r.err = err
	for _, item := range items {
		objects = append(objects, item.Item.(T))
	}
	return objects
}

// item is an object with all its values, which must not be shown if it is secret.
type item struct {
	object.Item
	secret bool
}

// served reads the objects of a resource whose keys go on with prefix.
func (s *Set) served(ctx context.Context, resource *cluster.Resource, apiVersion, prefix string,
) (items []item, gaps report.Coverage, err error) {
	if resource.Elsewhere {
		return nil, report.Coverage{report.InAnotherEtcd(resource.Name)}, nil
	}
	decoder := s.cluster.Decoder()
	err = s.cluster.View.Scan(ctx, source.Query{Prefix: resource.Folder + prefix}, source.Each(func(record source.Record) error {
		entry := cluster.Entry{Record: record, Resource: resource}
		value := decoder.Read(record.Key, record.Value)
		gap := report.Gap{Cause: report.Unreadable, Resource: resource.Name, Why: "admission control needs it, and it cannot be read"}
		if value.Sealed != "" {
			gap.Cause, gap.Why = report.Sealed, "admission control needs it, and it is encrypted"
		}
		secret := object.SecrecyOf(resource, value) != object.Public
		if served, err := object.Serve(decoder, entry, apiVersion, true); err != nil || served.Unconverted != "" {
			gaps.AddObjects(gap, 1, string(record.Key))
		} else {
			items = append(items, item{served.Item, secret})
		}
		return nil
	}))
	return items, append(gaps, s.cluster.Refused(resource)...), err
}
