package migration

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
)

var (
	crdRefused    = audit.Rule{ID: "crd-refused", Severity: report.Error, Raised: "`preflight` only: the API server would reject the CRD."}
	applyTooLarge = audit.Rule{ID: "apply-too-large", Severity: report.Error,
		Raised:      "`preflight` only: without `--server-side`, the copy that `kubectl apply` keeps in an annotation would pass the limit of 262,144 bytes.",
		BeforeApply: "Run preflight with --server-side, and then kubectl apply with --server-side --force-conflicts."}
	nothingServed = audit.Rule{ID: "nothing-served", Severity: report.Error,
		Raised:      "`preflight` only: the CRD would stop serving its last version while objects are stored.",
		BeforeApply: "Serve one of the versions, or delete the objects first."}
)

// PreflightRules describes the rules that only Preflight raises.
func PreflightRules() []audit.Rule {
	return []audit.Rule{crdRefused, applyTooLarge, nothingServed, typeChanged, lostByMigration, conversionFails, defaultChanged, invalidOnceMigrated}
}

func ruleOf(finding report.Finding) audit.Rule {
	for _, rule := range PreflightRules() {
		if rule.ID == finding.Rule {
			return rule
		}
	}
	return audit.RuleNamed(finding.Rule)
}

// Proposal is a set of CRDs and the way that they would be applied.
type Proposal struct {
	manifest.Input
	// Paths are what Input was read from.
	Paths      []string
	ServerSide bool
	// Webhook, if set, is the HOST:PORT at which to rehearse conversions.
	Webhook string
}

// candidate is one proposed CRD. current is nil if it is new or unreadable, next if it cannot be used.
type candidate struct {
	report.Candidate
	current, next *schema.CRD
	// unrehearsed is set where a webhook would convert objects, and was not heard on all of them.
	unrehearsed bool
}

// Preflight audits the cluster as it is and as it would be, and reports the difference.
func Preflight(ctx context.Context, c *cluster.Cluster, proposal Proposal) (doc report.Preflight, err error) {
	known, err := c.Known(ctx)
	if err != nil {
		return doc, err
	}
	var candidates []*candidate
	for _, document := range proposal.Documents {
		applied, err := apply(ctx, c, document, proposal.ServerSide)
		if err != nil {
			return doc, err
		}
		candidates = append(candidates, applied)
	}
	claimNames(known, candidates)
	slices.SortFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.Name, b.Name) })
	if err := auditObjects(ctx, c, candidates, proposal.Webhook); err != nil {
		return doc, err
	}
	doc = report.Preflight{Header: report.NewHeader("Preflight"), ServerSide: proposal.ServerSide, Result: report.Pass}
	if doc.Warnings, doc.Unread = proposal.Notes, proposal.Unread; len(doc.Unread) > 0 {
		doc.Result = report.Unknown
	}
	if doc.Source, err = c.Source(ctx); err != nil {
		return doc, err
	}
	info, err := c.View.Info(ctx)
	if err != nil {
		return doc, err
	}
	for _, d := range candidates {
		if info.NoSpace {
			d.raise(audit.RuleNamed(audit.NoSpace), "the NOSPACE alarm is raised, so etcd would refuse the apply", "no write that adds data succeeds until the alarm is disarmed")
		}
		if distrust := doc.Source.Distrust(); distrust != "" {
			d.Unread = "the store is " + distrust + ", so objects may be missing or altered"
		}
		switch d.Result = report.Pass; {
		case slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.FailsPreflight }):
			d.Result = report.Fail
		case d.Unread != "":
			d.Result = report.Unknown
		}
		d.Changes = d.changes()
		if d.Next, err = d.steps(c, doc.Source, proposal); err != nil {
			return doc, err
		}
		doc.Result, doc.CRDs = doc.Result.And(d.Result), append(doc.CRDs, d.Candidate)
	}
	return doc, nil
}

// apply asks whether the API server would take a CRD.
func apply(ctx context.Context, c *cluster.Cluster, document manifest.Document, serverSide bool) (_ *candidate, err error) {
	d := &candidate{Candidate: report.Candidate{Name: document.Name(), Line: document.Line}}
	if document.File != manifest.Stdin {
		d.File = document.File
	}
	switch resource := c.Named(d.Name); {
	case c.Named(cluster.CRDResource).Elsewhere:
		d.Unread = "the API server keeps CRDs in another etcd"
		return d, nil
	case resource == nil || resource.Type != report.Custom:
		d.New = true
	default:
		if d.current, err = resource.CRD(); err != nil {
			d.Unread = fmt.Sprintf("today's CRD cannot be read: %v", err)
			return d, nil
		}
	}
	outcome, err := schema.Apply(ctx, d.current, document.Object, serverSide)
	if err != nil {
		d.Unread = "what the apply does is unknown: " + err.Error()
		return d, ctx.Err()
	}
	size := fmt.Sprintf("its annotations would hold %d bytes, and the limit is %d", outcome.AnnotationBytes, schema.AnnotationLimit)
	if outcome.TooLarge && serverSide {
		outcome.Refusals = append(outcome.Refusals, size)
	}
	if len(outcome.Refusals) > 0 {
		d.raise(crdRefused, "the API server would refuse it: "+strings.Join(outcome.Refusals, "; "), "the apply would leave today's CRD in place")
	}
	if outcome.TooLarge && !serverSide {
		d.raise(applyTooLarge, "kubectl apply would be refused: with its copy of the manifest "+size, "use kubectl apply --server-side, which keeps no such copy")
	}
	if usable(outcome.Next) {
		d.next = outcome.Next
	} else if len(outcome.Refusals) == 0 {
		d.Unread = "its schemas cannot be compiled"
	}
	return d, nil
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

func (d *candidate) raise(rule audit.Rule, message string, hint report.Format) {
	d.Findings = append(d.Findings, rule.Finding(d.Name, message, report.Textf(hint)))
}

// usable reports whether objects can be read by a CRD. One that is refused often can, and then
// shows what forcing it through would do.
func usable(crd *schema.CRD) bool {
	return crd != nil && crd.StorageVersion != "" && crd.Name == crd.Plural+"."+crd.Group &&
		!slices.ContainsFunc(crd.Versions, func(v *schema.Version) bool { return v.Check() != nil })
}

// auditObjects adds what the usable candidates would do to stored objects.
func auditObjects(ctx context.Context, c *cluster.Cluster, candidates []*candidate, webhook string) (err error) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(d *candidate) bool { return d.next == nil })
	var crds []*schema.CRD
	for _, d := range candidates {
		crds = append(crds, d.next)
	}
	changed := c.With(crds)
	if _, err := changed.Known(ctx); err != nil || len(crds) == 0 {
		return err
	}
	today := audit.Options{Validate: true, Objects: true, SkipReferences: true}
	then := today
	for _, d := range candidates {
		if d.current != nil {
			today.Resources = append(today.Resources, c.Named(d.Name))
		}
		if resource := changed.Named(d.Name); resource != nil {
			then.Resources = append(then.Resources, resource)
		}
		// References can only break where a version is not served afterwards that may be named now.
		then.SkipReferences = then.SkipReferences && d.current != nil && len(d.unserved()) == 0
	}
	before := &audit.Result{Objects: &audit.Index{}}
	if len(today.Resources) > 0 {
		if before, err = audit.Run(ctx, c, today); err != nil {
			return err
		}
	}
	after, err := audit.Run(ctx, changed, then)
	if err != nil {
		return err
	}
	for _, d := range candidates {
		census := after.Census(d.Name)
		if census == nil || census.CRD == nil {
			d.Unread = "its name is that of a resource which no CRD defines"
			continue
		}
		d.addFindings(before, after, census)
		if err := d.addShifts(ctx, changed, census); err != nil {
			return err
		}
		if err := d.addRehearsal(ctx, changed, census, webhook); err != nil {
			return err
		}
	}
	return nil
}

func (d *candidate) addFindings(before, after *audit.Result, census *audit.Census) {
	d.Objects, d.Findings = census.Objects, append(d.Findings, audit.Introduced(before, after, d.Name)...)
	if unread := census.Select((*audit.Profile).Unread); unread.Count > 0 {
		d.Unread = describeUnread(unread)
	} else if census.Of.Elsewhere {
		d.Unread = "the API server keeps its objects in another etcd"
	}
	d.warnOfWhatStays(before, after)
	if len(d.unserved()) == 0 {
		return
	}
	if census.Objects > 0 && !slices.ContainsFunc(d.next.Versions, func(v *schema.Version) bool { return v.Served }) {
		d.raise(nothingServed, "no version would be served, so no request could reach "+report.Count(census.Objects, "stored object"),
			"LIST fails, and a namespace's deletion leaves them behind")
	}
	d.Warnings = append(d.Warnings, unreadReleases(after)...)
	if others := after.Select(func(p *audit.Profile) bool { return p.Unread() && p.Resource != census.Of }); others.Count > 0 {
		d.Unread = cmp.Or(d.Unread, describeUnread(others)+" in other resources, and might name an owner at "+some(d.unserved()))
	}
}

// warnOfWhatStays keeps a pass, which is about what the CRD adds, from hiding the harm that it leaves in place.
func (d *candidate) warnOfWhatStays(before, after *audit.Result) {
	for _, rule := range audit.Rules() {
		harms := rule.FailsPreflight() || rule.Section == report.BrokenNow || rule.Section == report.BeingDeleted
		if !harms || rule.NamesUnread() || slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.Rule == rule.ID }) {
			continue
		}
		_, today := before.Finding(rule.ID, d.Name)
		if finding, then := after.Finding(rule.ID, d.Name); today && then {
			d.Warnings = append(d.Warnings, fmt.Sprintf("%s holds today, and would stay: %s", rule.ID, finding.Message))
		}
	}
}
