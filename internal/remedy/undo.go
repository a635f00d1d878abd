package remedy

import (
	"cmp"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// UndoManager is the field manager under which an undo writes.
const UndoManager = "etcdscope-undo"

var deleteCreated = script.Option{Flag: "--delete-created", Help: "also delete the objects that were created since the good state"}

// Undo builds the script that takes changes back.
type Undo struct {
	script                     *script.Script
	changed, created           []*script.Object
	setBack, deletes, warnings script.Step
}

// NewUndo starts one.
func NewUndo(clusterUID string) *Undo {
	return &Undo{script: script.New(script.Purpose{
		About: "It sets each field back that still has the bad value, leaves every other, and can be run again.\n" +
			"Pause the writer first. To leave an object out, delete its file in lookups. It needs etcdscope on the PATH.",
		Statuses:   "0 all is taken back, 1 it stopped, 3 it finished and something was left.",
		Options:    []script.Option{deleteCreated},
		Incomplete: "NOT everything is taken back",
		ClusterUID: clusterUID,
	})}
}

// SetBack adds an object, with the changes that `recover --undo-step` reads. It returns their file too.
func (u *Undo) SetBack(name script.Name, changes []byte) (o *script.Object, file string) {
	o = u.script.Mention(name, nil)
	amend, file := u.script.Amend(o, script.Amendment{What: "set back", Manager: UndoManager, Changes: changes})
	u.changed = append(u.changed, o)
	u.setBack = append(u.setBack, script.First(
		script.When(script.Not(script.Kept(o)), script.Say("left out, its file is deleted: "+o.ID), script.Note(o, script.NotAmended)),
		script.When(script.Not(script.Alive(o)), script.Warn(o.ID+" is gone, or being deleted")),
		script.Otherwise(amend),
	)...)
	return o, file
}

// Deletion says how a new object goes.
type Deletion struct {
	UID string
	// Users name it until they are set back.
	Users []*script.Object
	// Orphan spares its dependents.
	Orphan bool
}

// Delete adds an object that is new. It is deleted only on request, and only if it is still that same object.
func (u *Undo) Delete(name script.Name, d Deletion) {
	o := u.script.Mention(name, nil)
	var inUse []script.Condition
	for _, user := range d.Users {
		inUse = append(inUse, script.Noted(user, script.NotAmended))
	}
	var flags []string
	if d.Orphan {
		flags = []string{"--cascade=orphan"}
	}
	u.created = append(u.created, o)
	u.deletes = append(u.deletes, script.If(script.All(script.Kept(o), script.Alive(o)), script.First(
		script.When(script.Not(script.Given(deleteCreated)), script.Say("kept, it is new; "+deleteCreated.Flag+" deletes it: "+o.ID)),
		script.When(script.Any(inUse...), script.Warn(o.ID+" is not deleted: an object that was not wholly set back may use it")),
		script.Otherwise(script.Look(o), script.First(
			script.When(script.HasUID(o, d.UID), script.Delete(o, flags...)),
			script.Otherwise(script.Say("kept, it is no longer the object that the plan saw: "+o.ID)),
		)),
	))...)
}

// Keep adds a new object that is never deleted. That is a loss only to one who asks for deletions.
func (u *Undo) Keep(name script.Name, why string) {
	u.warnings = append(u.warnings, script.If(script.Given(deleteCreated), script.Warn(name.ID()+" is not deleted: "+why))...)
}

// Leave says that an object does not go back, for a reason in our own words.
func (u *Undo) Leave(name script.Name, why string) {
	u.Warn(name.ID() + " is not set back: " + why)
}

// Warn adds a loss, in our own words.
func (u *Undo) Warn(text string) { u.warnings = append(u.warnings, script.Warn(text)...) }

// Finish deletes last, since the changed objects may use the new ones until they are set back.
func (u *Undo) Finish() *script.Script {
	u.script.Do(u.warnings)
	if u.changed != nil {
		u.script.Do(script.Begin("set fields back"), script.Look(u.changed...), u.setBack)
	}
	if u.created != nil {
		u.script.Do(script.Begin("objects that were created"), script.Look(u.created...), u.deletes)
	}
	return u.script
}

// UndoSteps says how to go on from a plan. recoverFromGood lacks only the keys of the deleted objects.
func UndoSteps(plan report.Undo, now command.Store, recoverFromGood report.Command, deleted []string) (steps []report.Step) {
	if len(plan.Changed)+len(plan.Created)+len(deleted) > 0 {
		steps = append(steps, report.Step{Why: "First pause " + cmp.Or(plan.By, "whatever made these changes") +
			", or mend what it syncs from. Otherwise it makes them again."})
	}
	const mostKeys = 50
	if len(deleted) > mostKeys {
		steps = append(steps, report.Step{Why: "For the deleted objects, run `etcdscope recover` on the good state, with --present."})
	} else if len(deleted) > 0 {
		bringBack := recoverFromGood.With(deleted...)
		steps = append(steps, report.Step{Why: "Plan the return of the deleted objects, and run that plan:", Command: bringBack})
	}
	if len(plan.Changed)+len(plan.Created) == 0 {
		return steps
	}
	run := script.Command(plan.Path).With(now.ContextFlags()...)
	steps = append(steps,
		report.Step{Why: "See what would happen:", Command: run.With("--dry-run")},
		report.Step{Why: "Set the fields back. One that has changed again stays, and is named:", Command: run})
	if len(plan.Created) > 0 {
		steps = append(steps, report.Step{Why: "Only if the new objects should go too:", Command: run.With(deleteCreated.Flag)})
	}
	return steps
}
