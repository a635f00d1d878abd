package undo

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
)

// isControlPlane recognises the managers whose fields follow from others, such as a claim's volume or a Pod's node.
func isControlPlane(manager string) bool {
	return slices.Contains([]string{"kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "k3s"}, manager)
}

// verdict is a change, and why it is not taken back, if it is not.
type verdict struct {
	change
	stays string
	// others is set if the writer had no part in it, so that nothing is missing when it stays.
	others bool
}

// attribute returns an object's changes, or none if the writer made none of them.
func (p *planner) attribute(s subject, was, is state) (verdicts []verdict) {
	changes, managers := changesBetween(was.served.Object, is.served.Object), managersOf(is.served.Object)
	if p.By != "" && !hasManager(was, p.By) && !hasManager(is, p.By) {
		if len(managers) == 0 {
			return untracked(changes)
		}
		// Only a removal leaves no trace of its writer.
		changes = slices.DeleteFunc(changes, func(c change) bool { return c.Bad.Set })
	}
	if len(changes) == 0 {
		return nil
	}
	w := writer{name: p.By, states: []map[string]any{was.served.Object, is.served.Object}}
	if p.By != "" {
		w.follow(p, s, is)
	}
	goodManagers := managersOf(was.served.Object)
	for _, c := range changes {
		owners, goodOwners := ownersOf(managers, c.Path), ownersOf(goodManagers, c.Path)
		if !c.Bad.Set {
			owners = goodOwners
		}
		if len(owners) > 0 && !slices.ContainsFunc(owners, func(name string) bool { return name == p.By || !isControlPlane(name) }) {
			continue
		}
		v := verdict{change: c, stays: whyRisky(c, is)}
		if p.By == "" || w.judge(&v, owners, goodOwners) {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

const nobodysChange = "nothing tells who changed it; a plan without --by sets it back"

// untracked names the changes of an object with no managedFields, for which the API server records no update's manager.
func untracked(changes []change) (verdicts []verdict) {
	for _, c := range changes {
		verdicts = append(verdicts, verdict{change: c, stays: nobodysChange})
	}
	return verdicts
}

// judge says whose a change is, and reports whether the plan should name it.
func (w *writer) judge(v *verdict, owners, goodOwners []string) bool {
	managed := slices.Contains(owners, w.name) || slices.Contains(goodOwners, w.name)
	v.others = !w.mayHaveMade(v.change, managed)
	if !slices.Contains(w.wrote, true) {
		if v.Bad.Set {
			v.stays = nobodysChange
			return w.exact && len(owners) == 0 && !v.others
		}
		// An update that only removes leaves no trace in managedFields.
		v.stays = "it was removed, and nothing tells by whom; a plan without --by sets it back"
		isOwnersDoing := func(owner string) bool { return w.removed(owner, v.change) }
		return !v.others && (managed || !slices.ContainsFunc(goodOwners, isOwnersDoing))
	}
	v.stays = cmp.Or(v.stays, w.whyNotOwn(v.change, owners))
	return true
}

// removed reports whether a manager wrote when a field went.
func (w *writer) removed(name string, c change) bool {
	for i := 1; i < len(w.states); i++ {
		before, after := w.states[i-1], w.states[i]
		if c.Path.in(before).Set && !c.Path.in(after).Set && (wrote(name, before, after) || withdrew(name, before, after)) {
			return true
		}
	}
	return false
}

// mayHaveMade reports whether the writer may have changed a field, even if another has since.
func (w *writer) mayHaveMade(c change, managed bool) bool {
	if !w.exact {
		return managed || !c.Bad.Set
	}
	for i := 1; i < len(w.states); i++ {
		before, after := w.states[i-1], w.states[i]
		signed := func(m manager) bool { return wrote(m.Manager, before, after) }
		if !c.Path.in(before).equals(c.Path.in(after)) && (w.wrote[i] || !slices.ContainsFunc(managersOf(after), signed)) {
			return true
		}
	}
	return false
}

// writer tells one manager's changes of an object from those of others.
type writer struct {
	name string
	// states run from the good one to today's. exact is set if no write is missing between them.
	states []map[string]any
	exact  bool
	wrote  []bool // for each state, whether the writer had a part in it
}

// follow takes every state from history, if that reaches back to the good one.
func (w *writer) follow(p *planner, s subject, is state) {
	records := p.histories[s.key]
	isGood := func(e cluster.Entry) bool { return e.ModRevision == s.good.ModRevision && e.Origin == source.Origin{} }
	if start := slices.IndexFunc(records, isGood); start >= 0 {
		_, version := cluster.SplitAPIVersion(is.served.GetAPIVersion())
		var states []map[string]any
		for _, record := range records[start:] {
			if state, ok := p.read(record, version); ok {
				states = append(states, state.served.Object)
			}
		}
		if w.exact = len(states) == len(records)-start; w.exact {
			w.states = states
		}
	}
	w.wrote = make([]bool, len(w.states))
	for i := 1; i < len(w.states); i++ {
		w.wrote[i] = wrote(w.name, w.states[i-1], w.states[i]) || w.exact && withdrew(w.name, w.states[i-1], w.states[i])
	}
}

// withdrew recognises an apply that leaves its manager no field, and so no entry with a time.
func withdrew(name string, before, after map[string]any) bool {
	applies := func(m manager) bool { return m.Manager == name && m.Operation == metav1.ManagedFieldsOperationApply }
	sets := func(c change) bool { return c.Bad.Set }
	return slices.ContainsFunc(managersOf(before), applies) && !slices.ContainsFunc(managersOf(after), applies) &&
		!slices.ContainsFunc(changesBetween(before, after), sets)
}

// whyNotOwn takes the field's owners: today's, or for a removal those that it had.
func (w *writer) whyNotOwn(c change, owners []string) string {
	others := strings.Join(slices.DeleteFunc(slices.Clone(owners), func(name string) bool { return name == w.name }), " and ")
	switch {
	case c.Bad.Set && others != "":
		return "it was last set by " + others
	case w.exact:
		last := len(w.states) - 1
		for last > 1 && c.Path.in(w.states[last-1]).equals(c.Bad) {
			last--
		}
		if !w.wrote[last] {
			return "it was last changed by a write that does not bear this manager's name"
		}
	case others != "":
		return "it belonged to " + others + ", and nothing tells who removed it"
	}
	return ""
}
