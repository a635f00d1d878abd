package recovery

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// warnOfWebhooks finds, in the newest state known, the webhooks that must answer a create while their Service is gone.
func (p *planner) warnOfWebhooks(ctx context.Context) error {
	created := sets.New[*cluster.Resource]()
	for _, it := range p.chosen {
		if it.comeback != nil {
			created.Insert(it.entry.Resource)
			if it.runsPods {
				created.Insert(p.past.Named(pods))
			}
		}
	}
	var configurations []*item
	for _, resource := range []string{mutatingWebhooks, validatingWebhooks} {
		found, err := p.allNow(ctx, resource)
		if err != nil {
			return err
		}
		configurations = append(configurations, found...)
	}
	for _, configuration := range configurations {
		if configuration.object().Err != nil {
			p.warn(configuration.ObjectName, "it cannot be read, and may block the recovery")
		}
		for _, stored := range objectsAt(configuration.stored().Object, "webhooks") {
			if err := p.warnOfWebhook(ctx, configuration, stored, created); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *planner) warnOfWebhook(ctx context.Context, configuration *item, stored map[string]any, created sets.Set[*cluster.Resource]) error {
	var webhook admissionv1.ValidatingWebhook // a mutating one has the same fields
	decoded := runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &webhook) == nil
	service := webhook.ClientConfig.Service
	if !decoded || service == nil || webhook.FailurePolicy != nil && *webhook.FailurePolicy == admissionv1.Ignore {
		return nil
	}
	blocked := sets.New[string]()
	for resource := range created {
		if slices.ContainsFunc(webhook.Rules, func(rule admissionv1.RuleWithOperations) bool { return matchesCreate(rule, resource) }) {
			blocked.Insert(resource.Name)
		}
	}
	now, err := p.now(ctx, p.past.Named(services), service.Namespace, service.Name)
	inPlan := p.byKey[p.past.Named(services).Key(service.Namespace, service.Name)]
	if err == nil && blocked.Len() > 0 && (now == nil || inPlan != nil && inPlan.comeback != nil && p.ToNamespace == "") {
		p.warn(configuration.ObjectName, fmt.Sprintf("webhook %s may block creating %s, because its Service %s/%s is not running; set its failurePolicy to Ignore until that is back",
			webhook.Name, report.Some(sets.List(blocked), 5), service.Namespace, service.Name))
	}
	return err
}

func matchesCreate(rule admissionv1.RuleWithOperations, resource *cluster.Resource) bool {
	return sets.New(rule.Operations...).HasAny(admissionv1.Create, admissionv1.OperationAll) &&
		sets.New(rule.APIGroups...).HasAny(resource.Group, "*") && sets.New(rule.Resources...).HasAny(resource.Plural, "*", "*/*")
}
