package migration

import (
	"context"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// migrate plans the rewrite of every object.
func (p *plan) migrate(ctx context.Context) {
	switch {
	case p.Name == cluster.CRDResource:
		p.add("", "kube-apiserver stores every CRD as v1beta1, whatever is written. No rewrite changes that, and none is needed.")
		return
	case p.Select(kindIsGone).Count > 0:
		p.add("", "Kubernetes has removed this kind, and has no version to migrate it to.")
		return
	case !p.safeToWrite(p.Census, anyObject) || p.Select(undecodable).Count > 0:
		return
	case p.dropped && !p.request.AcceptLoss:
		p.add("", "Do not migrate the rest before the conversion is known to keep those fields. If they may go, --accept-loss prints the migration.")
		return
	case len(p.webhook) > 0:
		p.mendWebhook()
		p.verifyAgain("The migration is offered once the store shows no such fault.")
		return
	case p.CRD != nil && prunesOnTheWay(p.Census):
		p.serveTarget()
		p.verifyAgain("The migration is offered next.")
		return
	}
	if p.CRD != nil && p.CRD.Webhook && p.checks[report.CheckFields].Result == report.Skipped {
		p.keepCopy()
	}
	p.restoreNamespaces(anyObject)
	if group, apiVersion := p.migrationAPI(ctx); group != "" {
		p.startMigration(group, apiVersion)
	} else {
		p.add(rewriteCommand(p.Of), "Rewrite every object with an empty patch, which stores it as %s. kubectl may say \"no change\".", p.target)
	}
	if p.CRD != nil {
		p.verifyAgain("The trim of storedVersions and any repairs are offered once no object is stale.")
	} else {
		p.verifyAgain("If objects stay where they were, this API server stores them at that version.")
	}
}

// prunesOnTheWay reports whether writes must go through another version's schema, with no webhook to carry what it lacks.
func prunesOnTheWay(census *audit.Census) bool {
	return !census.Serves(census.StorageVersion) && !census.CRD.Webhook
}

func (p *plan) serveTarget() {
	p.add(p.patchCRD([]operation{{"replace", versionPath(p.CRD, p.target) + "/served", true}}),
		"Serve %s. A write through any other version is pruned by that version's schema too.", p.target)
}

func kindIsGone(p *audit.Profile) bool {
	removal, removed := catalog.Removal(p.APIVersion, p.Kind)
	return removed && removal.Replacement == ""
}

// safeToWrite reports whether writing these objects keeps every stored field, and says so first if not.
func (p *plan) safeToWrite(census *audit.Census, written func(*audit.Profile) bool) bool {
	unsafe := p.warnOfLoss(census, written)
	if unread := census.Select((*audit.Profile).Unread); unread.Count > 0 && census.CRD != nil {
		unsafe = true
		p.add("", "What a write does to the fields of %s cannot be told: %s. --accept-loss takes that risk.", census.Name, describeUnread(unread))
	}
	return !unsafe || p.request.AcceptLoss
}

// warnOfLoss names the fields that writing these objects is known to destroy, and reports whether there are any.
func (p *plan) warnOfLoss(census *audit.Census, written func(*audit.Profile) bool) bool {
	first := len(p.steps)
	for _, hazard := range []struct {
		rule, remedy string
		paths        func(*audit.Profile) []fieldpath.Path
	}{
		{"lost-on-rewrite", "Add them to the storage version's schema, or convert them with a webhook.", func(o *audit.Profile) []fieldpath.Path { return o.Lost }},
		{"pruned-on-read", "No reader sees them today; put them back in the schema.", func(o *audit.Profile) []fieldpath.Path { return o.Effect.Pruned }},
	} {
		objects := census.Select(func(o *audit.Profile) bool { return written(o) && len(hazard.paths(o)) > 0 })
		if objects.Count == 0 {
			continue
		}
		fields := objects.Distinct(func(o *audit.Profile) (texts []string) {
			for _, path := range hazard.paths(o) {
				texts = append(texts, path.AnyItem().String())
			}
			return texts
		})
		remedy := hazard.remedy + " If they may go, --accept-loss prints the write."
		if p.request.AcceptLoss {
			remedy = "Keep a snapshot, for --accept-loss was given."
		}
		p.add(etcdscope(p.request.SourceFlags, "ls", census.Name, "--finding", hazard.rule), "A write would destroy fields in %s of %s: %s. %s This lists the objects.",
			report.Count(objects.Count, "object"), census.Name, some(fields), remedy)
	}
	return len(p.steps) > first
}

func (p *plan) mendWebhook() {
	p.add("", "Mend the webhook, which every rewrite needs: %s.", strings.Join(p.webhook, "; "))
}

func (p *plan) keepCopy() {
	const why = "What the conversion webhook does to fields cannot be foreseen. "
	if p.audit.Source.Type == "etcd" {
		path := fmt.Sprintf("before-%s-%d.db", p.Name, p.audit.Source.Revision)
		p.add(etcdscope(p.request.SourceFlags, "snapshot", path), why+"Save a snapshot, and give it to the next verify as --before.")
	} else {
		p.add("", why+"Keep a fresh snapshot, and give it to the next verify as --before.")
	}
}

func (p *plan) restoreNamespaces(written func(*audit.Profile) bool) {
	names := p.Select(written).Distinct(goneNamespace)
	if len(names) == 0 {
		return
	}
	var namespaces []object
	for _, name := range names {
		namespaces = append(namespaces, object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": name}})
	}
	p.add(applyCommand(object{"apiVersion": "v1", "kind": "List", "items": namespaces}),
		"Create namespace %s again: objects outlived it, and cannot be written without it. Deleting it later deletes them.", some(names))
}
