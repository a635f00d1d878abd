package audit

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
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
// A write takes each version in managedFields, served or not.
func (c *Census) needsConversion() bool {
	return slices.ContainsFunc(c.profiles, func(p *Profile) bool {
		return slices.ContainsFunc(c.CRD.Versions, func(v *schema.Version) bool {
			return v.Name != p.Version() && (v.Served || v.Storage || slices.Contains(p.ManagerVersions(), v.Name))
		})
	})
}

// checkWebhooks fills in each census's WebhookFaults.
func (r *Result) checkWebhooks(ctx context.Context) (err error) {
	for _, c := range r.Resources {
		if c.CRD == nil || !c.CRD.Webhook {
			continue
		}
		config := c.CRD.WebhookClient()
		var service string
		if s := config.Service; s != nil {
			if service, err = r.serviceFault(ctx, s.Namespace, s.Name, s.Port); err != nil {
				return err
			}
		}
		bundle, err := r.bundleFault(ctx, config.CABundle, c.CRD.AwaitsCA)
		if err != nil {
			return err
		}
		for _, fault := range []string{service, bundle} {
			if fault != "" {
				c.WebhookFaults = append(c.WebhookFaults, "the conversion webhook's "+fault)
			}
		}
	}
	return nil
}

func (r *Result) bundleFault(ctx context.Context, bundle []byte, awaited bool) (string, error) {
	switch {
	case len(bundle) == 0 && awaited:
		return "caBundle is empty, though an annotation asks for one to be injected", nil
	case len(bundle) == 0: // the API server then trusts its system's roots
		return "", nil
	}
	certificates, _ := cert.ParseCertsPEM(bundle) // an error comes with no certificate, or with those before it
	if len(certificates) == 0 {
		return "caBundle holds no certificate", nil
	}
	expiry := slices.MaxFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	clock, err := r.cluster.Clock(ctx)
	if err != nil {
		return "", err
	}
	if now, known := clock.Now(); !known || !expiry.Before(now) {
		return "", nil
	}
	return "caBundle expired on " + expiry.UTC().Format(time.DateOnly), nil
}
