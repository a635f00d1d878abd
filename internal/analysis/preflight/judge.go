package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// harm is one difference for the worse.
type harm struct {
	rule string
	// path is general, and empty for a refusal. detail words the harm for the finding's message.
	path   fieldpath.Path
	detail string
	// request is empty if no request shows the harm. Its key is filled in later, and so are the words of refusal.
	request report.Request
	refusal sandbox.Answer
}

func (p probe) report() report.Request {
	return report.Request{Request: p.String(), Manager: p.next.Manager}
}

// failedConversion knows upstream's words for a webhook's refusal, and for an answer that it will not take.
func failedConversion(a sandbox.Answer) bool {
	return a.Converted && a.Code == sandbox.StatusFailed && strings.Contains(a.Refusal, "conversion webhook")
}

// judge compares what comes of one request. A webhook is held to the stored object, and not to what it does today:
// the one at --webhook answers for both CRDs, and may be the next release's.
func (t *trial) judge(p probe, today, next outcome) {
	switch {
	case next.Unheard != "" || next.afterwards.Unheard != "":
		if t.next.options.Webhook != "" || t.needsWebhookAnew(p, t.version) {
			t.needs = t.next.crd
			t.untried = "requests need the conversion webhook, which was not heard: " + cmp.Or(next.Unheard, next.afterwards.Unheard)
		}
	case failedConversion(next.Answer):
		t.refuse(conversionFails, p, next.Answer)
	case today.Refused() && !failedConversion(today.Answer):
		t.masked = t.masked || p.kind != edit
	case next.Refused():
		t.refuse(ruleOfRefusal(p, next.Answer), p, next.Answer)
	case p.kind == read:
		t.judgeRead(p, today.Answer, next.Answer)
	case failedConversion(next.afterwards):
		// Only we read at a version that is not served. Where it is served, this write spoils the next GET.
		if t.next.crd.Version(t.version).Served {
			t.refuse(conversionFails, p, next.afterwards)
		} else {
			t.untried = "the webhook does not convert back to " + t.version + ", so nothing can be compared"
		}
	default:
		t.judgeWrite(p, today, next)
	}
}

func ruleOfRefusal(p probe, answer sandbox.Answer) audit.Rule {
	switch {
	case p.kind == serverSideApply:
		return applyRefused
	case answer.Code == sandbox.StatusInvalid:
		return uneditable
	}
	return requestFails
}

func (t *trial) refuse(rule audit.Rule, p probe, answer sandbox.Answer) {
	h := harm{rule: rule.ID, detail: p.what + " through " + p.next.Version, request: p.report(), refusal: answer}
	if rule.ID == applyRefused.ID {
		h.detail = "by " + cmp.Or(p.next.Manager, "any other manager") + t.managersElsewhere(p, answer)
	}
	t.harms = append(t.harms, h)
}

// failsOnTheWay reports whether an apply fails where the object is converted to another manager's version.
func failsOnTheWay(a sandbox.Answer) bool {
	return a.Code == sandbox.StatusFailed && !strings.HasPrefix(a.Refusal, "failed to create typed")
}

// managersElsewhere names those managers, which the server does not.
func (t *trial) managersElsewhere(p probe, answer sandbox.Answer) string {
	var others []string
	for _, m := range managersOf(t.stored) {
		if m.version != p.next.Version {
			others = append(others, m.name+" is at "+m.version)
		}
	}
	if others == nil || !failsOnTheWay(answer) {
		return ""
	}
	return " (while " + some(others) + ")"
}

func (t *trial) judgeRead(p probe, today, next sandbox.Answer) {
	switch isScale := p.next.Subresource == "scale"; {
	case today.Unheard != "" && !t.next.crd.Webhook:
		t.needs = t.today.crd
		t.untried = "the conversion webhook goes, and what it makes of them today was not heard: " + today.Unheard
	case !today.OK():
	case p.next.Verb == sandbox.List:
		if was, is := today.Object["kind"], next.Object["kind"]; was != is {
			request := p.report()
			request.Status, request.Answer = next.Code, fmt.Sprintf("its kind is %s and not %s, so typed clients cannot decode it", is, was)
			t.harms = append(t.harms, harm{rule: requestFails.ID, detail: "LIST through " + p.next.Version, request: request})
		}
	case isScale:
		for _, path := range compare.Answers(today.Object, next.Object, t.next.crd.Version(p.next.Version)).Paths() {
			t.lose(valueLost, p, "/scale"+path)
		}
	case p.today.Version == p.next.Version || !t.next.crd.Webhook:
		t.judgeValues(p, today, next)
	}
}

func (t *trial) judgeWrite(p probe, today, next outcome) {
	home := t.today.views[t.version]
	if !next.afterwards.OK() || !home.OK() {
		return // a GET has shown why
	}
	converted := next.Converted || next.afterwards.Converted
	switch sameRequest := p.kind != edit || p.next.Subresource == "scale"; {
	case converted && p.kind == touch:
		for _, path := range compare.Answers(home.Object, next.afterwards.Object, t.today.crd.Version(t.version)).OfRoundTrip(t.stored).Paths() {
			t.lose(conversionFails, p, path)
		}
	case sameRequest && today.afterwards.OK() && !converted && !today.Converted:
		t.judgeValues(p, today.afterwards, next.afterwards)
	case p.kind != edit && !converted:
		t.judgeValues(p, home, next.afterwards)
	}
	if p.kind == edit {
		t.judgeEdit(p, today.Answer, next.Answer)
		return // it takes what it edits from its owner
	}
	stored := managersOf(t.stored)
	kept := stored
	if today.OK() {
		kept = managersOf(today.Object)
		t.masked = t.masked || len(dispossessed(stored, stored, kept, p.next.Manager)) > 0
	}
	for _, name := range dispossessed(stored, kept, managersOf(next.Object), p.next.Manager) {
		request := p.report()
		request.Manager, request.Status, request.Answer = name, next.Code, name+" loses its fields in managedFields"
		t.harms = append(t.harms, harm{rule: ownerLost.ID, detail: name, request: request})
	}
}

// judgeEdit finds an edit that the server takes and ignores, as it does with one of the status once that is a subresource.
func (t *trial) judgeEdit(p probe, today, next sandbox.Answer) {
	if p.edits == "" || !today.OK() || next.Converted && p.today.Version != p.next.Version {
		return
	}
	old, _ := p.edits.In(t.next.views[p.next.Version].Object)
	was, _ := p.edits.In(t.today.views[p.today.Version].Object)
	wanted, _ := p.edits.In(today.Object)
	if got, _ := p.edits.In(next.Object); reflect.DeepEqual(got, old) && !reflect.DeepEqual(wanted, was) {
		t.lose(valueLost, p, p.edits)
		t.harms[len(t.harms)-1].request.Answer = "the edit is ignored"
	}
}

func (t *trial) judgeValues(p probe, today, next sandbox.Answer) {
	_, version, _ := strings.Cut(fmt.Sprint(today.Object["apiVersion"]), "/")
	for _, path := range compare.Answers(today.Object, next.Object, t.today.crd.Version(version)).Paths() {
		stored, isStored := path.In(t.stored)
		old, _ := path.In(today.Object)
		switch {
		case today.Converted || next.Converted || isStored && (stored != nil || old == nil):
			t.lose(valueLost, p, path)
		case p.kind != read:
			t.lose(defaultChanged, p, path)
		default:
			// Neither value is stored, so both come from a CRD, and may be shown.
			t.lose(defaultChanged, p, path)
			t.harms[len(t.harms)-1].detail += fmt.Sprintf(" from %s to %s", t.defaultAt(path, today), t.defaultAt(path, next))
		}
	}
}

// defaultAt masks the whole default that a path lies in, since a part of a Secret does not look like one.
func (t *trial) defaultAt(path fieldpath.Path, answer sandbox.Answer) string {
	outer := path
	for _, stored := outer.Parent().In(t.stored); !stored; _, stored = outer.Parent().In(t.stored) {
		outer = outer.Parent()
	}
	if _, found := path.In(answer.Object); !found {
		return "nothing"
	}
	whole, _ := outer.In(answer.Object)
	text, _ := json.Marshal(whole) // it was JSON a moment ago
	var masked any
	_ = utiljson.Unmarshal(object.MaskDefault(text), &masked) // if it fails, nothing is shown
	part, found := path[len(outer):].In(masked)
	if !found {
		return "a hidden value"
	}
	text, _ = json.Marshal(part)
	return string(text)
}

func (t *trial) lose(rule audit.Rule, p probe, path fieldpath.Path) {
	h := harm{rule: rule.ID, path: t.shown(path), request: p.report()}
	h.detail = h.path.String()
	h.request.Status, h.request.Answer = sandbox.StatusOK, "it loses or changes "+t.own(path).String()
	t.harms = append(t.harms, h)
}

// own returns a path for a request of this very object.
func (t *trial) own(path fieldpath.Path) fieldpath.Path {
	if t.hidden {
		return t.shown(path)
	}
	return path
}

// shown returns a path for a finding. It has no name that an object chose, since its whole class is meant, and a name may be secret.
func (t *trial) shown(path fieldpath.Path) fieldpath.Path {
	if path.Within(fieldpath.Metadata) && !t.hidden || path.Within("/scale") {
		return path
	}
	return t.root.general(path)
}

var wrongType = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^must be of type (string|integer|number|boolean|object|array|integer,string)$`)
})

// ratchets is the first release that lets a write keep a value which is invalid.
const ratchets catalog.Release = 30

// judgeValidity asks the schemas, since no request tells of an invalid value that is allowed to stay.
func (t *trial) judgeValidity(ctx context.Context) {
	t.violations = map[string][]schema.Violation{}
	for _, v := range t.next.crd.Versions {
		view := t.next.views[v.Name]
		if !view.OK() {
			continue
		}
		violations, err := validate(ctx, v, view.Object)
		t.violations[v.Name], t.failure = violations, cmp.Or(t.failure, err)
		if len(violations) == 0 || !v.Served && !v.Storage {
			continue
		}
		if baseline := t.baseline(v); baseline != nil && t.today.views[baseline.Name].OK() {
			if view.Converted && v.Storage && t.today.views[t.version].OK() {
				baseline = t.today.crd.Version(t.version)
			}
			already, _ := validate(ctx, baseline, t.today.views[baseline.Name].Object) // after an error, all are new
			violations = without(violations, already)
		}
		for _, violation := range violations {
			path := t.shown(violation.Path)
			detail := fmt.Sprintf("%s %s in %s", path, violation.Message, v.Name)
			t.harms = append(t.harms, harm{rule: t.ruleOfViolation(v, violation), path: path, detail: detail})
		}
	}
}

func (t *trial) ruleOfViolation(v *schema.Version, violation schema.Violation) string {
	oldest := t.cluster.Release().From
	switch {
	case t.next.views[v.Name].Converted && v.Storage:
		return conversionFails.ID
	case wrongType().MatchString(violation.Message):
		return typeChanged.ID
	case oldest != 0 && oldest < ratchets && v.Served:
		return uneditable.ID
	case v.Storage && v.Name != t.version:
		return invalidOnceMigrated.ID
	}
	return invalidObject
}

// judgeMigration tries the migration that the next CRD calls for. Where it drops the object's version, that runs under today's.
func (t *trial) judgeMigration(ctx context.Context) {
	today, next, home := t.today.crd, t.next.crd, t.today.views[t.version]
	dropped := next.Version(t.version) == nil
	if !home.OK() || !dropped && (today.StorageVersion == next.StorageVersion || t.version == next.StorageVersion) {
		return
	}
	p := probe{what: "the migration's empty patch", next: rewrite(today)}
	store := t.store.Fork()
	t.request(ctx, t.today, store, p.next)
	migrated := t.get(ctx, t.today, store, t.version)
	if dropped && !next.Webhook && !migrated.Converted {
		if later := t.get(ctx, t.next, store, next.StorageVersion); later.OK() {
			migrated = later
		}
	}
	if !migrated.OK() {
		return
	}
	lost := compare.Answers(home.Object, migrated.Object, today.Version(t.version)).OfRoundTrip(t.stored).Lost
	if !dropped {
		// What only the next CRD would lose, the other requests have shown.
		store, p.next = t.store.Fork(), rewrite(next)
		t.request(ctx, t.next, store, p.next)
		migrated = t.get(ctx, t.next, store, t.version)
	}
	for _, path := range lost {
		if _, kept := path.In(migrated.Object); migrated.OK() && (dropped || !kept) {
			t.lose(lostByMigration, p, path)
		}
	}
}
