package remedy

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Recovery is the purpose of a script that creates objects again.
func Recovery(clusterUID string) script.Purpose {
	return script.Purpose{
		About: "It creates what is missing, never overwrites an object, and can be run again.\n" +
			"To change an object, edit its manifest. To leave it out, delete its manifest.",
		Statuses:   "0 all is back, 1 it stopped, 3 it finished and something is missing or empty.",
		Options:    []script.Option{createVolumes, emptyVolumes},
		Incomplete: "NOT everything comes back as it was",
		ClusterUID: clusterUID,
		Detail:     bindingDetail,
	}
}

// RunScript returns the steps that run a recovery's script in a folder.
func RunScript(folder string, from command.Store) []report.Step {
	run := script.Command(folder).With(from.ContextFlags()...)
	return []report.Step{
		{Why: "Read the manifests. Edit or delete any of them. Then see what would happen:", Command: run.With("--dry-run")},
		{Why: "Create what is missing. It overwrites nothing, and can be run again:", Command: run},
	}
}

// NeedCRD stops the script if a CRD that was looked up is missing, and one of its objects is still in the plan.
func NeedCRD(crd *script.Object, objects []*script.Object) script.Step {
	advice := ". Nothing was changed. Install its operator, or delete the manifests of its objects, such as " + script.Found
	return script.If(script.All(script.Not(script.Alive(crd)), script.AnyKept(objects...)), script.First(
		script.When(script.Deleting(crd), script.Stop(crd.ID+" is being deleted"+advice)),
		script.Otherwise(script.Stop(crd.ID+" is missing"+advice)),
	))
}

// pending holds if the script created an object, and has not yet put back one part of it.
func pending(o *script.Object, part string) script.Condition {
	return script.All(script.Made(o), script.Not(script.Marked(o, part)))
}

// RestoreStatus sets the status of an object, if the script created it.
func RestoreStatus(s *script.Script, o *script.Object, status func() object) script.Step {
	// A merge patch would drop its nulls, and keep the defaults of the new object.
	body := func() []script.Operation { return []script.Operation{{Op: "add", Path: "/status", Value: status()}} }
	patch := script.Patch{What: "restore status", Body: body, Flags: []string{"--subresource=status"}}
	return script.If(pending(o, "status"), s.Patch(o, patch), script.Mark(o, "status"))
}

// RestoreManagers sets the managedFields of an object, if the script created it.
func RestoreManagers(s *script.Script, o *script.Object, managers func() []any) script.Step {
	// An entry from an earlier recovery would look as if the patch had failed.
	isOurs := func(item any) bool {
		entry, _ := item.(object)
		return entry["manager"] == script.Manager
	}
	patch := script.Patch{What: "restore managedFields", Body: script.Later(func() any {
		return object{"metadata": object{"managedFields": slices.DeleteFunc(slices.Clone(managers()), isOurs)}}
	})}
	// The API server ignores managedFields that it cannot convert, and reports no error.
	return script.If(pending(o, "managedFields"), s.Patch(o, patch), script.First(
		script.When(script.All(script.Managed(o), script.Not(script.DryRun())), script.Warn(o.ID+
			" did not take its managedFields, so a server-side apply may conflict. Run this again when its conversion webhook answers")),
		script.Otherwise(script.Mark(o, "managedFields")),
	))
}

// RestoreDefaultAccount gives the ServiceAccount "default" its settings, if the script created its namespace.
// A controller makes that account as soon as the namespace is there.
func RestoreDefaultAccount(s *script.Script, account, namespace *script.Object) script.Step {
	ours := script.All(script.Exists(account), script.Made(account))
	return script.If(script.All(pending(namespace, "account"), script.Kept(account)),
		script.If(script.Not(ours), s.Patch(account, script.Patch{What: "restore settings"})),
		script.Mark(namespace, "account"))
}

// Owner is an ownerReference, and the object that it now means. The reference's UID is not used.
type Owner struct {
	Object    *script.Object
	Reference metav1.OwnerReference
}

// RestoreOwners gives an object its owners, if the script created it. It is tried again in each run until they all exist.
func RestoreOwners(s *script.Script, o *script.Object, owners []Owner) script.Step {
	var a script.Arguments
	o = a.Object("owned", o)
	var links []script.Owner
	for i, owner := range owners {
		r, name := owner.Reference, "owner"+strconv.Itoa(i+1)
		reference := compactJSON(referenceWithoutUID{r.APIVersion, r.Kind, r.Name, r.Controller, r.BlockOwnerDeletion})
		links = append(links, script.Owner{Object: a.Object(name, owner.Object), Members: a.Text(name+"_members", reference[1:len(reference)-1])})
	}
	return s.Call("restore_owners_"+strconv.Itoa(len(owners)), a, func() script.Step { return linkOwners(o, links) })
}

type referenceWithoutUID struct {
	APIVersion         string `json:"apiVersion"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	Controller         *bool  `json:"controller,omitzero"`
	BlockOwnerDeletion *bool  `json:"blockOwnerDeletion,omitzero"`
}

func linkOwners(o *script.Object, links []script.Owner) script.Step {
	var alive []script.Condition
	var warnings script.Step
	for _, owner := range links {
		alive = append(alive, script.Alive(owner.Object))
		warnings = script.Steps(warnings, script.If(script.Not(script.Any(script.DryRun(), script.Alive(owner.Object))),
			script.Warn(o.ID+" is not linked to its owner "+owner.Object.ID+", which is missing")))
	}
	return script.If(pending(o, "owners"),
		warnings,
		script.If(script.Any(append(alive, script.DryRun())...), script.Link(o, links)),
		script.If(script.All(alive...), script.Mark(o, "owners")))
}
