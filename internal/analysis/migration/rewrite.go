package migration

import (
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
)

// migrate plans the rewrite of every object.
func (p *plan) migrate(ctx context.Context) {
	switch {
	case p.Name == cluster.CRDResource:
		p.Say("kube-apiserver stores every CRD as v1beta1, whatever is written. No rewrite changes that, and none is needed.")
		return
	case p.Select(kindIsGone).Count > 0:
		p.Say("Kubernetes has removed this kind, and has no version to migrate it to.")
		return
	}
	write := p.Write(anyObject)
	write.Converted = 0 // converting them is the purpose here, and a rehearsal or a plan guards it
	writer := p.Check(write)
	switch {
	case writer == nil:
		p.verifyAgain("The migration is offered once it is known to lose no field.")
		return
	case p.dropped && !p.request.AcceptLoss:
		p.Say("Do not migrate the rest before the conversion is known to keep those fields. If they may go, --accept-loss prints the migration.")
		return
	case len(p.webhook) > 0:
		p.repairWebhook()
		p.verifyAgain("The migration is offered once the store shows no such fault.")
		return
	case p.heldByRehearsal():
		return
	case p.onePlan != nil:
		p.offerOnePlan()
		return
	case p.CRD != nil && p.CRD.Webhook && p.rehearsal == nil:
		p.tryWebhookFirst(write)
		return
	case p.heldBySandbox(ctx, write):
		return
	}
	writer.Rewrite(p.target, "as "+p.target)
	if p.CRD != nil {
		p.verifyAgain("Any trim of storedVersions and any repairs are offered once no object is stale.")
	} else {
		p.verifyAgain("If objects stay where they were, this API server stores them at that version.")
	}
}

// follow plans for a migration that has not ended.
func (p *plan) follow(m cluster.Migration, write remedy.Write) {
	if old, blocked := p.migrator.Blocker(); blocked {
		p.Say("No migration starts while %s is in etcd, and kubectl cannot delete it. Take a backup and remove that key, or verify with --skip migrator for a rewrite by kubectl.", old.Record.Key)
		return
	}
	p.WarnOfLoss(write)
	if len(p.webhook) > 0 {
		p.repairWebhook()
	}
	more := " On a live etcd, verify with --wait 10m shows its progress."
	if m.Pending() {
		more += " If it never starts, no controller runs it: switch that on, or verify with --skip migrator for other steps."
	}
	p.Await(m, write, more)
	p.verifyAgain("What follows depends on how it ends.")
}

func kindIsGone(p *audit.Profile) bool {
	removal, removed := catalog.Removal(p.APIVersion, p.Kind)
	return removed && removal.Replacement == ""
}

func (p *plan) repairWebhook() {
	p.Say("Repair the webhook, which every rewrite needs: %s.", strings.Join(p.webhook, "; "))
}

// tryWebhookFirst stands in for a rewrite through a webhook that nobody has tried. A plan can try it only at a served version.
func (p *plan) tryWebhookFirst(write remedy.Write) {
	p.HowToRehearse(p.CRD, p.again())
	if !p.request.AcceptLoss && slices.ContainsFunc(write.StaleVersions, func(version string) bool { return !p.Serves(version) }) {
		p.Say("The migration is offered once the conversion webhook has passed a rehearsal with --webhook.")
		return
	}
	p.offerPlan("The conversion webhook may drop fields, so every object must be tried first. That")
}
