package audit

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

// A release brings its webhook's Service and caBundle along with the CRD, so preflight cannot judge them.
var webhookRules = []Rule{{
	ID: "broken-webhook", Severity: report.Error, Section: report.BrokenNow,
	Raised:   "A conversion webhook that stored objects need, and that has no Service with its port, no ready Pod, or no valid caBundle.",
	Gates:    Gates{NotInPreflight: true},
	resource: func(s subject) bool { return len(s.WebhookFaults) > 0 && s.needsConversion() },
	explain:  explainWebhook("every request that needs a conversion fails"),
}, {
	ID: "broken-idle-webhook", Severity: report.Warning, Section: report.WorthALook,
	Raised: "The same, where the CRD has several versions and no stored object needs the webhook.",
	Gates:  Gates{NotInPreflight: true},
	resource: func(s subject) bool {
		return len(s.WebhookFaults) > 0 && !s.needsConversion() && len(s.CRD.Versions) > 1
	},
	explain: explainWebhook("no stored object needs it now"),
}}

func explainWebhook(effect string) func(subject, Selection) (string, report.Text) {
	return func(s subject, _ Selection) (string, report.Text) {
		return strings.Join(s.WebhookFaults, "; ") + "; " + effect,
			report.Textf("install the webhook again, or renew its certificate; setting the strategy to None can lose fields")
	}
}

// needsConversion reports whether reading or writing a stored object can take another version than its own.
func (c *Census) needsConversion() bool {
	return slices.ContainsFunc(c.profiles, func(p *Profile) bool {
		return slices.ContainsFunc(c.CRD.Versions, func(v *schema.Version) bool { return (v.Served || v.Storage) && v.Name != p.Version() })
	})
}

// checkWebhooks fills in each census's WebhookFaults.
func (r *Result) checkWebhooks(ctx context.Context) error {
	for _, c := range r.Resources {
		if c.CRD == nil || !c.CRD.Webhook {
			continue
		}
		config := c.CRD.WebhookClient()
		service, err := r.serviceFault(ctx, config.Service)
		if err != nil {
			return err
		}
		bundle, err := r.bundleFault(ctx, config.CABundle, c.CRD.AwaitsCA)
		if err != nil {
			return err
		}
		c.WebhookFaults = slices.DeleteFunc([]string{service, bundle}, func(fault string) bool { return fault == "" })
	}
	return nil
}

func (r *Result) serviceFault(ctx context.Context, service *apiextensions.ServiceReference) (string, error) {
	services := r.cluster.Named("services")
	// In a damaged store the Service may be on a page that cannot be read.
	if service == nil || services.Elsewhere || r.Source.Damaged() {
		return "", nil
	}
	subject := fmt.Sprintf("the conversion webhook's Service %s/%s", service.Namespace, service.Name)
	record, found, err := source.Get(ctx, r.cluster.View, services.Key(service.Namespace, service.Name))
	if err != nil || !found {
		return subject + " is gone", err
	}
	// A Service that cannot be read is a finding of its own.
	if stored, _, _ := r.cluster.Decoder().Read(record.Key, record.Value).Object(); lacksPort(stored, service.Port) {
		return fmt.Sprintf("%s has no port %d", subject, service.Port), nil
	}
	record, found, err = source.Get(ctx, r.cluster.View, r.cluster.Named("endpoints").Key(service.Namespace, service.Name))
	if err != nil || !found {
		return "", err
	}
	// Endpoints that cannot be read are a finding of their own.
	endpoints, _, _ := r.cluster.Decoder().Read(record.Key, record.Value).Object()
	subsets, _, _ := unstructured.NestedSlice(endpoints, "subsets")
	ready := func(subset any) bool {
		fields, _ := subset.(map[string]any)
		return fields["addresses"] != nil
	}
	if endpoints == nil || slices.ContainsFunc(subsets, ready) {
		return "", nil
	}
	return subject + " has no ready Pod", nil
}

// lacksPort leaves out an ExternalName, for which the API server dials the port that the CRD names.
func lacksPort(stored map[string]any, port int32) bool {
	var service corev1.Service
	if runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &service) != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return false
	}
	return len(service.Spec.Ports) > 0 && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
}

func (r *Result) bundleFault(ctx context.Context, bundle []byte, awaited bool) (string, error) {
	switch {
	case len(bundle) == 0 && awaited:
		return "the conversion webhook's caBundle is empty, though an annotation asks for one to be injected", nil
	case len(bundle) == 0: // the API server then trusts its system's roots
		return "", nil
	}
	certificates, _ := cert.ParseCertsPEM(bundle) // an error comes with no certificate, or with those before it
	if len(certificates) == 0 {
		return "the conversion webhook's caBundle holds no certificate", nil
	}
	expiry := slices.MaxFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	if err := r.readLeases(ctx); err != nil {
		return "", err
	}
	if now, known := r.clock.Now(); !known || !expiry.Before(now) {
		return "", nil
	}
	return "the conversion webhook's caBundle expired on " + expiry.UTC().Format(time.DateOnly), nil
}
