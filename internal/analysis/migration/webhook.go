package migration

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"

	"github.com/etcdscope/etcdscope/internal/source"
)

// webhookFaults says why the API server cannot call the conversion webhook, as far as the store shows.
func (s *subject) webhookFaults(ctx context.Context) (faults []string, err error) {
	if s.CRD == nil || !s.CRD.Webhook {
		return nil, nil
	}
	crd, err := s.CRD.V1()
	if err != nil || crd.Spec.Conversion.Webhook == nil || crd.Spec.Conversion.Webhook.ClientConfig == nil {
		return nil, err
	}
	config := crd.Spec.Conversion.Webhook.ClientConfig
	if services := s.cluster.Named("services"); config.Service != nil && !services.Elsewhere {
		_, found, err := source.Get(ctx, s.cluster.View, services.Key(config.Service.Namespace, config.Service.Name))
		if err != nil {
			return nil, err
		}
		if !found {
			faults = append(faults, fmt.Sprintf("the conversion webhook's Service %s/%s is gone", config.Service.Namespace, config.Service.Name))
		}
	}
	if len(config.CABundle) == 0 {
		return faults, nil
	}
	now, err := s.storeTime(ctx)
	if expiry, ok := lastExpiry(config.CABundle); !ok {
		faults = append(faults, "the conversion webhook's caBundle holds no certificate")
	} else if expiry.Before(now) {
		faults = append(faults, "the conversion webhook's caBundle expired on "+expiry.UTC().Format(time.DateOnly))
	}
	return faults, err
}

func lastExpiry(bundle []byte) (time.Time, bool) {
	certificates, err := cert.ParseCertsPEM(bundle)
	if err != nil {
		return time.Time{}, false
	}
	return slices.MaxFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter, true
}

// storeTime is the latest moment at which the cluster is known to have run, so that an old
// snapshot gives the same answer every day. The control plane renews its leases every few seconds.
func (s *subject) storeTime(ctx context.Context) (time.Time, error) {
	var latest int64
	for _, m := range s.audit.Migrations.All {
		latest = max(latest, m.Created)
	}
	decoder, folder := s.cluster.Decoder(), s.cluster.Named("leases.coordination.k8s.io").FolderOf("kube-system")
	err := s.cluster.View.Scan(ctx, source.Query{Prefix: folder}, source.Each(func(record source.Record) error {
		lease, _, _ := decoder.Read(record.Key, record.Value).Object() // one that is unreadable tells no time
		renewed, _, _ := unstructured.NestedString(lease, "spec", "renewTime")
		if at, err := time.Parse(time.RFC3339, renewed); err == nil {
			latest = max(latest, at.Unix())
		}
		return nil
	}))
	return time.Unix(latest, 0), err
}
