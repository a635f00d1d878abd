package migration

import (
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// offerPlan stands in for the steps that one printed command cannot do safely, or soon.
func (p *plan) offerPlan(what string) {
	folder := fmt.Sprintf("migrate-%s-%d", p.Of.Plural, p.audit.Source.Revision)
	plan := p.cluster.Flags.Newest().Etcdscope("migrate", folder, p.Name)
	if p.retire != "" {
		plan = plan.With("--retire", p.retire)
	}
	p.runPlan(plan, folder, what+" needs a plan, which keeps the fields of every field manager and patches alike objects together.")
}

func (p *plan) runPlan(plan report.Command, folder, why string) {
	if p.request.Webhook != "" {
		plan = plan.With("--webhook", p.request.Webhook)
	}
	if p.request.AcceptLoss {
		plan = plan.With("--allow", string(report.CheckFields))
	}
	p.Run(plan, "%s Write it, and read its summary.", why)
	p.Run(script.Command(folder), "Run it. It says what is left for you.")
}

// onePlan takes the place of each CRD's own commands, where those would be too many to paste.
type onePlan struct {
	crds int
	// under is the CRD in whose steps it is printed.
	under string
}

const fewCRDs = 10

func (r Request) shareOnePlan(subjects []*subject) {
	stale := slices.DeleteFunc(slices.Clone(subjects), func(s *subject) bool { return s.CRD == nil || s.Select(s.stale).Count == 0 })
	if r.byName() || len(stale) <= fewCRDs {
		return
	}
	shared := &onePlan{crds: len(stale)}
	for _, s := range stale {
		s.onePlan = shared
	}
}

func (p *plan) offerOnePlan() {
	if p.onePlan.under != "" {
		p.Say("The plan in the steps of %s migrates these objects too.", p.onePlan.under)
		return
	}
	p.onePlan.under = p.Name
	folder := fmt.Sprintf("migrate-%d", p.audit.Source.Revision)
	plan := p.request.withScope(p.cluster.Flags.Newest().Etcdscope("migrate", folder))
	p.runPlan(plan, folder, fmt.Sprintf("%d CRDs need a migration, and one plan tries and runs them together.", p.onePlan.crds))
}

// withScope adds the flags that choose the CRDs and their version.
func (r Request) withScope(command report.Command) report.Command {
	if r.All {
		command = command.With("--all")
	}
	if r.Group != "" {
		command = command.With("--group=" + r.Group)
	}
	if r.Retire != "" {
		command = command.With("--retire=" + r.Retire)
	}
	return command
}
