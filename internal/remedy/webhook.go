package remedy

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const forwardedPort = "9443"

// HowToRehearse adds the steps that reach a CRD's conversion webhook, and run a gate with --webhook.
func (p *Plan) HowToRehearse(crd *schema.CRD, gate report.Command) {
	const why = "Rehearse the conversion. This sends stored objects to the webhook and back, and writes nothing."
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

// VerifyObjectsAt gives verify the CRDs, and the objects of one as a version shows them.
func VerifyObjectsAt(crd *schema.CRD, version string) report.Command {
	return listAll("crd," + crd.Plural + "." + version + "." + crd.Group).Pipe(command.Store{}.File("-").Etcdscope("verify", crd.Name))
}

// reload is a patch of a CRD's status that makes every API server empty its cache of the objects. A write starts from that
// cache, which keeps what the webhook answered when it was filled; a dry run and a rehearsal ask the webhook anew.
// The cache goes with any change of the accepted names, and the API server puts those right at once.
func reload(crd *schema.CRD) []operation {
	var categories []string
	if stored, err := crd.Brief(); err == nil {
		categories = stored.Spec.Names.Categories
	}
	return []operation{add("/status/acceptedNames/categories", slices.Concat(categories, []string{"etcdscope-reload"}))}
}

// convertAnew comes before a write that a webhook may convert.
func (w *Writer) convertAnew() {
	crd, err := w.write.Resource.CRD()
	if err == nil && crd.Webhook && (len(w.write.StaleVersions) > 0 || w.plan.Cluster.NoBytes) {
		w.plan.Run(w.plan.patchCRD(crd, reload(crd), "--subresource=status"),
			"Make the API servers read %s again. A write starts from their cache, which may hold the answers of an older webhook. They undo this patch by themselves.", crd.Name)
	}
}
