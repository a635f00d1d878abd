package remedy

import (
	"cmp"
	"fmt"
	"net"
	"net/url"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const forwardedPort = "9443"

// HowToRehearse adds the steps that reach a CRD's conversion webhook, and run a gate with --webhook.
func (p *Plan) HowToRehearse(crd *schema.CRD, gate report.Command) {
	const why = "Rehearse the conversion. This sends each stale object to the webhook and back, and writes nothing."
	switch config := crd.WebhookClient(); {
	case config.Service != nil:
		service := config.Service
		if len(validation.IsDNS1123Label(service.Namespace))+len(validation.IsDNS1123Label(service.Name)) == 0 {
			p.Run(kubectl("port-forward", "-n", service.Namespace, "service/"+service.Name, fmt.Sprintf("%s:%d", forwardedPort, service.Port)),
				"In another terminal, open a way to the conversion webhook, and leave it open.")
			p.Run(gate.With("--webhook", "127.0.0.1:"+forwardedPort), why)
		}
	case config.URL != nil:
		if target, err := url.Parse(*config.URL); err == nil && target.Hostname() != "" {
			p.Run(gate.With("--webhook", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443"))), why+" The address is the one in the CRD.")
		}
	}
}
