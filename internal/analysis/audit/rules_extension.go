package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/policy"
	"github.com/etcdscope/etcdscope/internal/report"
)

const apiServices = "apiservices.apiregistration.k8s.io"

// These are warnings because the store does not show how many requests meet them.
var extensionRules = []Rule{{
	ID: "broken-admission-webhook", Severity: report.Warning, Section: report.BrokenNow,
	Raised:   "An admission webhook with `failurePolicy: Fail` that has no Service with its port, no ready Pod, or no valid caBundle.",
	resource: func(s subject) bool { return len(s.outages) > 0 && s.Name != apiServices },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return "each request that these webhooks match is refused: " + s.some(s.outages),
			report.Textf("bring the webhook back; if its program was uninstalled, delete its configuration, which also ends the checks that it made")
	},
}, {
	ID: "lapsed-admission-rule", Severity: report.Warning, Section: report.BrokenNow,
	Raised:   "An admission policy, its `paramKind` or a webhook's rule that names only a version which the CRD lacks or does not serve.",
	Gates:    Gates{NotInPreflight: true},
	resource: func(s subject) bool { return len(s.lapses) > 0 },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return "admission control needs a version that is gone: " + strings.Join(s.lapses, "; "),
			report.Textf("make them name a served version, and check that their expressions fit its fields")
	},
}, {
	ID: "unavailable-api", Severity: report.Warning, Section: report.BrokenNow,
	Raised:   "An APIService of an aggregated API whose `Available` condition is false.",
	resource: func(s subject) bool { return len(s.outages) > 0 && s.Name == apiServices },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return "discovery fails, and no namespace's deletion ends, while these APIs do not answer: " + s.some(s.outages),
			report.Textf("bring its server back; if that was uninstalled, delete the APIService")
	},
}}

// checkAdmission fills in the lapses of each custom resource.
func (r *Result) checkAdmission(ctx context.Context) (err error) {
	for _, c := range r.Resources {
		if c.CRD == nil {
			continue
		}
		if r.Admission == nil {
			if r.Admission, err = policy.Read(ctx, r.cluster); err != nil {
				return err
			}
		}
		c.lapses = r.Admission.Lapsed(c.CRD)
	}
	return nil
}

// checkExtensions fills in the outages of the resources that send the API server to another server.
func (r *Result) checkExtensions(ctx context.Context) (err error) {
	for _, name := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
		if c := r.Census(name + "." + admissionv1.GroupName); c != nil {
			if c.outages, err = r.brokenAdmission(ctx, c.Of.Folder); err != nil {
				return err
			}
		}
	}
	if c := r.Census(apiServices); c != nil {
		c.outages, err = r.unavailableAPIs(ctx, c.Of.Folder)
	}
	return err
}

func (r *Result) brokenAdmission(ctx context.Context, folder string) (outages []string, err error) {
	// A mutating configuration has all the fields of a validating one.
	var configurations []*admissionv1.ValidatingWebhookConfiguration
	err = eachTyped(ctx, r, folder, func(c *admissionv1.ValidatingWebhookConfiguration) {
		if c != nil {
			configurations = append(configurations, c)
		}
	})
	if err != nil {
		return nil, err
	}
	for _, configuration := range configurations {
		for _, hook := range configuration.Webhooks {
			if len(hook.Rules) == 0 || ptr.Deref(hook.FailurePolicy, admissionv1.Ignore) != admissionv1.Fail {
				continue
			}
			fault, err := r.admissionFault(ctx, hook.ClientConfig)
			if err != nil {
				return nil, err
			}
			if outage := fmt.Sprintf("%s (%s)", configuration.Name, fault); fault != "" && !slices.Contains(outages, outage) {
				outages = append(outages, outage)
			}
		}
	}
	return outages, nil
}

func (r *Result) admissionFault(ctx context.Context, client admissionv1.WebhookClientConfig) (string, error) {
	if s := client.Service; s != nil {
		if fault, err := r.serviceFault(ctx, s.Namespace, s.Name, ptr.Deref(s.Port, 443)); fault != "" || err != nil {
			return fault, err
		}
	}
	return r.bundleFault(ctx, client.CABundle, false)
}

// apiService is the part of an APIService that tells whether it answers.
type apiService struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (r *Result) unavailableAPIs(ctx context.Context, folder string) (outages []string, err error) {
	err = eachTyped(ctx, r, folder, func(api *apiService) {
		if api == nil {
			return
		}
		for _, condition := range api.Status.Conditions {
			if condition.Type == "Available" && condition.Status == metav1.ConditionFalse {
				outages = append(outages, fmt.Sprintf("%s (%s)", api.Metadata.Name, cmp.Or(condition.Message, condition.Reason)))
			}
		}
	})
	return outages, err
}
