package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
)

var (
	crdRefused    = audit.Rule{ID: "crd-refused", Severity: report.Error, Raised: "`preflight` only: the API server would reject the CRD."}
	applyTooLarge = audit.Rule{ID: "apply-too-large", Severity: report.Error,
		Raised:      "`preflight` only: the copy that a client-side `kubectl apply` keeps in an annotation would pass the limit of 262,144 bytes.",
		BeforeApply: "Run preflight with --server-side, and then kubectl apply with --server-side --force-conflicts."}
	heldField = audit.Rule{ID: "held-field", Severity: report.Error,
		Raised: "`preflight` only: another manager holds a field that the manifest omits, and the API server would reject the CRD with it.",
		BeforeApply: "The manifest is sound. If a controller sets those fields, stop it. " +
			"When nothing else is found, remove them from the live CRD with kubectl edit, and apply at once."}
	applyConflict = audit.Rule{ID: "apply-conflict", Severity: report.Error,
		Raised:      "`preflight` only: Helm's server-side apply would fail on a field that another manager holds.",
		BeforeApply: "If the chart's values are the right ones, upgrade with helm's --force-conflicts. The other findings are for that case."}
)

// applyRules are about the apply itself, and not about the objects.
func applyRules() []audit.Rule {
	return []audit.Rule{crdRefused, applyTooLarge, heldField, applyConflict, helmDeletesCRD, helmCannotAdopt, policyDenies, admissionLapses}
}

// Proposal is a set of CRDs and the way that they would be applied.
type Proposal struct {
	manifest.Input
	// Paths are what Input was read from.
	Paths   []string
	Applier Choice
	// Webhook, if set, is the HOST:PORT at which to rehearse conversions.
	Webhook string
}

// applying is the apply of one proposal to one cluster.
type applying struct {
	*Proposal
	cluster   *cluster.Cluster
	releases  releases
	admission *admission
	// newCRDs is the applier of a CRD that nobody holds yet.
	newCRDs schema.Applier
	// gaps are those of the input and the releases, which concern no one CRD.
	gaps report.Coverage
}

// applyAll says, for each proposed CRD, whether the API server would take it, and what the CRD is afterwards.
// A CRD that Helm would delete is a candidate too. What concerns no one CRD is added to the proposal's notes.
func (a *applying) applyAll(ctx context.Context) (candidates []*candidate, err error) {
	known, err := a.cluster.Known(ctx)
	if err != nil {
		return nil, err
	}
	for _, why := range a.Unread {
		a.gaps.Add(report.Gap{Cause: report.Unreadable, Why: why})
	}
	if a.admission, err = readAdmission(ctx, a.cluster); err != nil {
		return nil, err
	}
	for _, document := range a.Documents {
		candidates = append(candidates, newCandidate(a.cluster, document))
	}
	if err := a.readReleases(ctx, candidates, known); err != nil {
		return nil, err
	}
	a.newCRDs = commonApplier(candidates)
	for i, document := range a.Documents {
		if err := a.apply(ctx, candidates[i], document); err != nil {
			return nil, err
		}
	}
	claimNames(known, candidates)
	a.Notes = append(a.Notes, a.admission.unaskedNotes()...)
	if candidates, err = a.addDeletions(ctx, candidates); err == nil && len(candidates) == 0 {
		err = a.nothingToJudge()
	}
	return candidates, err
}

func (a *applying) nothingToJudge() error {
	if len(a.gaps) > 0 {
		return fault.Errorf(a.gaps[0].Why, "no CustomResourceDefinition in %s", strings.Join(a.Paths, ", "))
	}
	return manifest.NoCRD(a.Paths)
}

// newCandidate finds today's CRD for a document.
func newCandidate(c *cluster.Cluster, document manifest.Document) *candidate {
	d := &candidate{Candidate: report.Candidate{Name: document.Name(), Line: document.Line}}
	if document.File != manifest.Stdin {
		d.File = document.File
	}
	switch resource := c.Named(d.Name); {
	case c.Named(cluster.CRDResource).Elsewhere:
		d.cannotTell(report.Elsewhere, "the API server keeps CRDs in another etcd")
	case resource == nil || resource.Type != report.Custom:
		d.New = true
	default:
		var err error
		if d.current, err = resource.CRD(); err != nil {
			d.cannotTell(report.Unreadable, fmt.Sprintf("today's CRD cannot be read: %v", err))
		}
	}
	return d
}

// apply asks whether the API server would take a CRD.
func (a *applying) apply(ctx context.Context, d *candidate, document manifest.Document) error {
	if d.current == nil && !d.New {
		return nil
	}
	by := a.applierOf(d, document)
	d.Applier = describeApplier(by)
	outcome, err := schema.Apply(ctx, d.current, document.Object, by)
	if err != nil {
		d.cannotTell(report.Untried, "what the apply does is unknown: "+err.Error())
		return ctx.Err()
	}
	d.addRefusals(outcome, by)
	d.addOtherManagers(outcome, by)
	if !usable(outcome.Next) {
		if len(outcome.Refusals) == 0 {
			d.cannotTell(report.Unreadable, "its schemas cannot be compiled")
		}
		return nil
	}
	d.next = outcome.Next
	a.checkUnreadRelease(ctx, d, document, by)
	d.addLapses(a.admission.stored)
	if outcome.NoRequest {
		return nil
	}
	// A refusal may be allowed, so the policies are asked all the same.
	return a.admission.judge(ctx, d, by)
}

func (d *candidate) addRefusals(outcome schema.Outcome, by schema.Applier) {
	size := fmt.Sprintf("its annotations would hold %d bytes, and the limit is %d", outcome.AnnotationBytes, schema.AnnotationLimit)
	keepsCopy := !by.ServerSide && by.Helm == nil
	if outcome.TooLarge && !keepsCopy {
		outcome.Refusals = append(outcome.Refusals, size)
	}
	refusal := "the API server would refuse it: " + strings.Join(outcome.Refusals, "; ")
	switch {
	case outcome.HeldRefused:
		d.raise(heldField, describeHeld(outcome.Held)+", so "+refusal, "the live CRD needs a change, and not the manifest")
	case len(outcome.Refusals) > 0:
		d.raise(crdRefused, refusal, "the apply would leave today's CRD in place")
	}
	if outcome.TooLarge && keepsCopy {
		d.raise(applyTooLarge, "kubectl apply would be refused: with its copy of the manifest "+size,
			"use kubectl apply --server-side, which keeps no such copy")
	}
}

// addOtherManagers tells of the fields of the live CRD that the apply must take from others, or leaves with them.
func (d *candidate) addOtherManagers(outcome schema.Outcome, by schema.Applier) {
	// The API server makes up this manager for a CRD that has no managedFields.
	taken := slices.DeleteFunc(slices.Clone(outcome.Conflicts), func(c string) bool { return strings.Contains(c, `"before-first-apply"`) })
	switch {
	case by.Helm != nil && len(outcome.Conflicts) > 0:
		d.raise(applyConflict, "helm upgrade would fail: "+strings.Join(outcome.Conflicts, "; "),
			"another manager has changed the live CRD since Helm applied it")
	case len(taken) > 0:
		d.Warnings = append(d.Warnings, "the apply has to force its conflicts: "+strings.Join(taken, "; "))
	}
	// An injected caBundle is meant to stay.
	held := slices.DeleteFunc(slices.Clone(outcome.Held), func(f schema.HeldField) bool { return strings.HasSuffix(f.Path, ".caBundle") })
	if len(held) > 0 && !outcome.HeldRefused {
		d.Warnings = append(d.Warnings, describeHeld(held))
	}
}

func describeHeld(held []schema.HeldField) string {
	var fields []string
	for _, field := range held {
		fields = append(fields, fmt.Sprintf("%s (manager %s)", field.Path, field.Manager))
	}
	return "the live CRD keeps what the manifest omits and another manager holds: " + some(fields)
}

// claimNames settles which CRD gets a name that two ask for. candidates are in the order of the apply.
func claimNames(known []*cluster.Resource, candidates []*candidate) {
	groups, replaced := map[string][]*schema.CRD{}, map[string]bool{}
	for _, d := range candidates {
		if d.next != nil {
			groups[d.next.Group], replaced[d.Name] = append(groups[d.next.Group], d.next), true
		}
	}
	for _, resource := range known {
		if groups[resource.Group] == nil || replaced[resource.Name] {
			continue
		}
		if crd, err := resource.CRD(); err == nil {
			groups[crd.Group] = append(groups[crd.Group], crd)
		}
	}
	for _, d := range candidates {
		if d.next == nil {
			continue
		}
		if d.next.ClaimNames(groups[d.next.Group]); d.next.Established && d.next.NameConflict != "" {
			d.Warnings = append(d.Warnings, "it would stay under today's names: "+d.next.NameConflict)
		}
	}
}

// usable reports whether objects can be read by a CRD. One that is refused often can, and then
// shows what forcing it through would do.
func usable(crd *schema.CRD) bool {
	return crd != nil && crd.StorageVersion != "" && crd.Name == crd.Plural+"."+crd.Group &&
		!slices.ContainsFunc(crd.Versions, func(v *schema.Version) bool { return v.Check() != nil })
}
