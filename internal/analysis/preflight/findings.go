package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

const invalidObject = "invalid-object"

// wordings say what the objects of each rule would suffer, in the order of the report.
var wordings = []struct {
	rule, what string
	hint       report.Format
}{
	{conversionFails.ID, "would be harmed by the conversion webhook", "each was sent through every served version and back, and compared"},
	{typeChanged.ID, "would not fit a new type", "typed clients cannot decode such an object, or a list with it"},
	{lostByMigration.ID, "would lose a field in the migration that this CRD calls for",
		"the version that they would be rewritten at has no such field"},
	{valueLost.ID, "would lose or change a value", "the same request keeps it today"},
	{defaultChanged.ID, "would change with no write, because a default does",
		"etcd does not hold these values, so readers get whatever the CRD says"},
	{requestFails.ID, "would fail a request that works today", "the clients that send it break with the apply"},
	{uneditable.ID, "could no longer be edited", "the same write is taken today"},
	{newTransitionRule.ID, "would come under a new rule on changes", "it took the edits that were tried, and may refuse others that work today"},
	{applyRefused.ID, "would fail a server-side apply that works today", "GitOps tools, Helm 4 and many controllers write in this way"},
	{ownerLost.ID, "would lose a field manager in a write", "its next apply then meets conflicts, and leaves behind the fields that it drops"},
	{invalidObject, "would be invalid", "they can stay so, but cannot be created again, and an edit of such a value must repair it"},
	{invalidOnceMigrated.ID, "would be invalid at the storage version", "they can stay so, but an edit of such a value must repair it"},
}

// addTrial sends the everyday requests, and adds what they show.
func (d *candidate) addTrial(ctx context.Context, c *cluster.Cluster, census *audit.Census, webhook string) error {
	hooked := d.next.Webhook || d.current != nil && d.current.Webhook
	if webhook != "" && !hooked && !d.Untouched {
		d.Warnings = append(d.Warnings, "no webhook converts its objects, so none was called")
	}
	singly := hooked && webhook != ""
	if census.Objects == 0 || d.Untouched && !singly {
		return nil
	}
	change, err := newChange(c, census.Of, d.current, d.next)
	if err != nil {
		return err
	}
	results, err := change.tryAll(ctx, webhook, singly)
	if err != nil {
		return err
	}
	d.addHarms(results)
	for _, result := range results {
		if result.untried != "" {
			d.gaps.AddObjects(report.Gap{Cause: report.Untried, Resource: d.Name, Why: result.untried}, result.objects, result.keys...)
			d.unrehearsed = cmp.Or(d.unrehearsed, result.needs)
		}
	}
	if d.next.Webhook && webhook == "" && d.unrehearsed == nil && len(d.next.Versions) > 1 {
		d.Warnings = append(d.Warnings, "its conversion webhook has the same work as today, and was not called; --webhook tries it")
	}
	return nil
}

// tally gathers the harms of one rule.
type tally struct {
	objects  int
	keys     []string
	paths    map[fieldpath.Path]int
	details  []string
	requests []report.Request
}

// add counts a class with its harms of one rule.
func (t *tally) add(result tried, harms []harm, hidden bool) {
	const requestsShown, detailsKept = 3, 100
	t.objects += result.objects
	t.keys = append(t.keys, result.keys...)
	slices.Sort(t.keys)
	t.keys = t.keys[:min(len(t.keys), report.MaxKeys)]
	counted := map[fieldpath.Path]bool{"": true}
	for _, h := range harms {
		if !counted[h.path] {
			counted[h.path] = true
			t.paths[h.path] += result.objects
		}
		// A GET comes first, and may have said more of the same path.
		said := slices.ContainsFunc(t.details, func(detail string) bool {
			return detail == h.detail || strings.HasPrefix(detail, h.detail+" from ")
		})
		if !said && len(t.details) < detailsKept {
			t.details = append(t.details, h.detail)
		}
		request := h.request
		if request.Key = result.keys[0]; h.refusal.Refused() {
			request.Status, request.Answer = h.refusal.Code, h.refusal.Words(hidden)
		}
		same := func(r report.Request) bool {
			eachManager := h.refusal.Refused() && request.Manager != "" && r.Manager != request.Manager
			return r.Answer == request.Answer && !eachManager || r.Request == request.Request && r.Manager == request.Manager
		}
		if request.Request != "" && len(t.requests) < requestsShown && !slices.ContainsFunc(t.requests, same) {
			t.requests = append(t.requests, request)
		}
	}
}

// addHarms gives each harm to the audit's finding that explains it, or else to a finding of its own.
func (d *candidate) addHarms(results []tried) {
	// A webhook may repeat, in any answer, what it was sent before.
	anyHidden := slices.ContainsFunc(results, func(r tried) bool { return r.hidden })
	tallies := map[string]*tally{}
	for _, result := range results {
		byRule := map[string][]harm{}
		for _, h := range result.harms {
			rule := cmp.Or(d.explanation(h), h.rule)
			byRule[rule] = append(byRule[rule], h)
		}
		for rule, harms := range byRule {
			if tallies[rule] == nil {
				tallies[rule] = &tally{paths: map[fieldpath.Path]int{}}
			}
			tallies[rule].add(result, harms, result.hidden || anyHidden && rule == conversionFails.ID)
		}
	}
	for i, finding := range d.Findings {
		if t := tallies[finding.Rule]; t != nil && finding.Resource == d.Name {
			d.Findings[i].Requests = t.requests
		}
	}
	for _, wording := range wordings {
		t := tallies[wording.rule]
		if t == nil {
			continue
		}
		message := fmt.Sprintf("%d of %s %s: %s", t.objects, report.Count(d.Objects, "object"), wording.what, some(t.details))
		finding := ruleNamed(wording.rule).Finding(d.Name, message, report.Textf(wording.hint))
		finding.Count, finding.Keys, finding.Fields, finding.Requests = t.objects, t.keys, t.fields(), t.requests
		if wording.rule == defaultChanged.ID && t.allWithin(fieldpath.Status) {
			// Such a default only stands in until a controller reports, and nobody has asked for it.
			finding.FailsPreflight = false
		}
		d.Findings = append(d.Findings, finding)
	}
}

func (t *tally) allWithin(outer fieldpath.Path) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(t.paths)), func(path fieldpath.Path) bool { return !path.Within(outer) })
}

// fields returns the commonest paths.
func (t *tally) fields() (fields []report.Field) {
	paths := slices.SortedFunc(maps.Keys(t.paths), func(a, b fieldpath.Path) int {
		return cmp.Or(cmp.Compare(t.paths[b], t.paths[a]), cmp.Compare(a, b))
	})
	for _, path := range paths[:min(len(paths), report.MaxKeys)] {
		fields = append(fields, report.Field{Path: path, Count: t.paths[path]})
	}
	return fields
}

// explanation returns the rule of the finding that says why a harm comes about, if there is one.
func (d *candidate) explanation(h harm) string {
	versionGone := strings.Contains(h.refusal.Refusal, "invalid group/version")
	for _, finding := range d.Findings {
		var explains bool
		switch finding.Rule {
		case "removed-version":
			explains = versionGone && strings.Contains(h.refusal.Refusal, "convert CR from")
		case "removed-field-manager":
			explains = versionGone || h.rule == ownerLost.ID
		case "unfit-field-manager":
			explains = h.rule == ownerLost.ID || h.rule == applyRefused.ID && failsOnTheWay(h.refusal) && !versionGone
		case "set-of-objects":
			explains = strings.Contains(h.refusal.Refusal, "associative list without keys")
		case audit.PrunedOnRead, audit.LostOnRewrite, "lost-on-write":
			explains = h.rule == valueLost.ID && slices.ContainsFunc(finding.Fields, func(f report.Field) bool { return standsFor(h.path, f.Path) })
		}
		if explains && finding.Resource == d.Name {
			return finding.Rule
		}
	}
	return ""
}

// standsFor reports whether a general path has another among its places.
func standsFor(general, path fieldpath.Path) bool {
	return slices.EqualFunc(slices.Collect(general.Steps()), slices.Collect(path.Steps()), func(a, b fieldpath.Step) bool {
		return a == b || a.IsItem && a.Index == fieldpath.Any
	})
}
