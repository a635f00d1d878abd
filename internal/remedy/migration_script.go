package remedy

import (
	"slices"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// SnapshotName is the backup that a migration's script saves in its folder.
const SnapshotName = "before.db"

// RemoveOption makes a migration's script take the retired version out of the CRDs.
var RemoveOption = script.Option{Flag: "--remove-version", Help: "at the end, remove the retired version from each CRD that no applier holds"}

// Migration is the whole way of some CRDs, as one script.
type Migration struct {
	ClusterUID string
	Migrator   Migrator
	// Live is set if the script can read the store as it is then, with Store.
	Live  bool
	Store command.Store
	CRDs  []*CRDMigration
	// LeftOut names the resources for which no step is safe.
	LeftOut []string
	// Verify is the last step. Retire may be empty.
	Verify report.Command
	Retire string
}

// CRDMigration is what one CRD needs. Its writes come from Plan.Check.
type CRDMigration struct {
	CRD *schema.CRD
	// Writer is nil if no object is written. Job repairs managedFields.
	Writer *Writer
	Job    Job
	// Trips are the versions whose objects must come back whole from the webhook, before any is written.
	Trips []string
	// Pin rewrites objects that are at the storage version too.
	Pin        bool
	Dependents []Dependents
	Trim       bool
	Remove     bool

	object, started *script.Object
}

// Dependents are the objects of one resource whose ownerReferences need a repair.
type Dependents struct {
	Writer *Writer
	Job    Job
}

// Words that the script keeps with a CRD.
const (
	leftOut    = "left-out"
	handedOver = "handed-over"
	rewritten  = "rewritten"
	finished   = "finished"
)

// The states of a StorageVersionMigration. It has none before it starts.
const (
	running   = "Running"
	succeeded = "Succeeded"
	failed    = "Failed"
)

// detail prints a CRD's generation, and a migration's state.
func (m Migration) detail() string {
	ended := `or (eq .type "Succeeded") (eq .type "Failed")`
	wins := `and (eq .type "Running") (not $state)`
	if m.Migrator.group == builtinGroup && m.Migrator.surely(trimsByItself) {
		// Running outlasts the controller's own trim of storedVersions.
		ended, wins = "and ("+ended+") (not $state)", `eq .type "Running"`
	}
	return `{{if eq .kind "CustomResourceDefinition"}}{{.metadata.generation}}{{else}}{{$state := ""}}{{with .status}}{{range .conditions}}` +
		`{{if eq .status "True"}}{{if or (` + ended + `) (` + wins + `)}}{{$state = .type}}{{end}}{{end}}{{end}}{{end}}{{$state}}{{end}}`
}

// Script writes the steps. They go stage by stage, so that all migrations run together.
func (m Migration) Script() (*script.Script, error) {
	purpose := script.Purpose{
		About:      "It takes a migration to its end, and can be run again. It needs kubectl and etcdscope.",
		Statuses:   "0 the migration is complete, 1 it stopped, 3 it finished and something is left to do.",
		Incomplete: "the migration is NOT complete",
		ClusterUID: m.ClusterUID,
		Detail:     m.detail(),
	}
	if m.Retire != "" {
		purpose.Options = []script.Option{RemoveOption}
	}
	s := script.New(purpose)
	if err := m.check(s); err != nil {
		return nil, err
	}
	m.prepare(s)
	m.stage(s, "conversion webhooks", (*CRDMigration).tryWebhook)
	m.stage(s, "field managers", (*CRDMigration).repairManagers)
	m.start(s)
	m.stage(s, "objects", m.rewrite)
	m.stage(s, "owner references", m.repairOwners)
	m.stage(s, "stored versions", m.trim)
	m.prove(s)
	return s, nil
}

func (m Migration) stage(s *script.Script, name string, stepOf func(*CRDMigration, *script.Script) script.Step) {
	for _, c := range m.CRDs {
		if step := stepOf(c, s); len(step) > 0 {
			if name != "" {
				s.Do(script.Begin(name))
			}
			name = ""
			s.Do(script.If(c.goesOn(), step))
		}
	}
}

func (c *CRDMigration) goesOn() script.Condition { return script.Not(script.Noted(c.object, leftOut)) }

// giveUp leaves this CRD for a later run. The others go on.
func (c *CRDMigration) giveUp(why string) script.Step {
	return script.Steps(script.Warn(c.CRD.Name+": "+why), script.Note(c.object, leftOut))
}

func (c *CRDMigration) must(done script.Condition, what string) script.Step {
	return script.If(script.Not(done), c.giveUp("cannot "+what+". Mend the cause above, and run this again"))
}

// check stops before any change if the plan does not fit the cluster.
func (m Migration) check(s *script.Script) error {
	s.Do(script.If(script.Not(script.Quietly(script.Succeeds(command.New("command", "-v", "etcdscope")))), script.Stop("etcdscope is not in the PATH")))
	if m.Live && m.ClusterUID != "" {
		uid := m.Store.Etcdscope("get", "namespaces", "kube-system").With("-o", "jsonpath={.metadata.uid}")
		s.Do(script.If(script.Not(script.Prints(uid, m.ClusterUID)),
			script.Stop("etcdscope cannot read this cluster's etcd. Nothing was changed. Run this in the folder and with the variables that the plan was made with")))
	}
	var objects []*script.Object
	for _, c := range m.CRDs {
		c.object = s.Mention(CRDName(c.CRD.Name), nil)
		objects = append(objects, c.object)
	}
	s.Do(script.Look(objects...))
	for _, c := range m.CRDs {
		stored, err := c.CRD.Brief()
		if err != nil {
			return err
		}
		s.Do(script.First(
			script.When(script.All(script.HasUID(c.object, string(stored.UID)), script.Shows(c.object, strconv.FormatInt(stored.Generation, 10)))),
			script.When(script.Marked(c.object, finished), script.Say("skipped, it was finished and has changed since: "+c.CRD.Name), script.Note(c.object, leftOut)),
			script.Otherwise(script.Stop("CRD "+c.CRD.Name+" has changed since the plan was made. Make a new plan")),
		))
	}
	for _, name := range m.LeftOut {
		s.Do(script.Warn(script.Escape("", name) + " is left out of this plan; see summary.txt"))
	}
	return nil
}

// prepare saves a backup, and mends what would make a write fail or a version go.
func (m Migration) prepare(s *script.Script) {
	if m.Live {
		s.Do(script.Begin("snapshot"), script.First(
			script.When(script.HasFile(SnapshotName), script.Say("skipped, it exists: "+SnapshotName)),
			script.When(script.DryRun(), script.Say("would save: "+SnapshotName)),
			script.When(script.Succeeds(m.Store.Etcdscope("snapshot"), script.Path{File: SnapshotName})),
			script.Otherwise(script.Stop("cannot save a snapshot. Nothing was changed. Mend the cause above, or put one into the folder as "+SnapshotName)),
		))
	}
	var namespaces []*script.Object
	for _, name := range m.GoneNamespaces() {
		namespaces = append(namespaces, s.Add(namespaceNamed(name), nil))
	}
	if len(namespaces) > 0 {
		s.Do(script.Begin("namespaces"), script.Create(namespaces...))
	}
	m.stage(s, "versions in use", func(c *CRDMigration, s *script.Script) script.Step {
		if c.Writer == nil {
			return nil
		}
		// A migration may have failed, and trimmed, after an earlier run was cut off.
		mayBeTrimmed := script.Any(script.Known(len(c.Writer.write.unlisted(c.CRD)) > 0),
			script.All(script.Known(m.ByMigrator(c) && m.Migrator.mayTrim(m.Migrator.group)), script.Marked(c.object, handedOver)))
		return script.If(script.All(mayBeTrimmed, script.Not(script.Marked(c.object, rewritten))), c.listOldVersions(s))
	})
}

// GoneNamespaces returns those that the script creates again, because objects in them could not be written.
func (m Migration) GoneNamespaces() (names []string) {
	for _, c := range m.CRDs {
		if c.Writer != nil {
			names = append(names, c.Writer.write.GoneNamespaces...)
		}
		for _, d := range c.Dependents {
			names = append(names, d.Writer.write.GoneNamespaces...)
		}
	}
	if m.Migrator.surely(needsNoNamespace) {
		return nil
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *CRDMigration) patch(s *script.Script, what string, change []operation, flags ...string) script.Step {
	guards, _ := guardsOf(c.CRD) // check has read the CRD
	return s.Patch(c.object, script.Patch{What: what, Body: append(guards, change...), Flags: flags})
}

func (c *CRDMigration) setStoredVersions(s *script.Script, what string, names ...string) script.Step {
	return c.patch(s, what, []operation{replace("/status/storedVersions", names)}, "--subresource=status")
}

// listOldVersions undoes a trim that came too early. Only that list keeps the API server from letting a version go.
func (c *CRDMigration) listOldVersions(s *script.Script) script.Step {
	if !c.Stale() {
		return nil
	}
	return c.setStoredVersions(s, "keep the old versions in storedVersions", slices.Concat(c.Writer.write.unlisted(c.CRD), c.CRD.StoredVersions)...)
}

// Stale reports whether objects are stored at another version than the storage version.
func (c *CRDMigration) Stale() bool { return c.Writer != nil && len(c.Writer.write.StaleVersions) > 0 }

// tryWebhook shows that the webhook, as it is now, loses nothing. Only then may the caches be filled by it.
func (c *CRDMigration) tryWebhook(s *script.Script) script.Step {
	if !c.CRD.Webhook || !c.Stale() {
		return nil
	}
	var try script.Step
	if len(c.Trips) > 0 && !c.Job.AllowLoss {
		try = c.must(tryTrips(s, c.CRD, c.Trips), "convert its objects safely")
	}
	empty := c.patch(s, "empty the API servers' caches", reload(c.CRD), "--subresource=status")
	return script.If(script.Not(script.Marked(c.object, rewritten)), try, script.If(c.goesOn(), empty))
}

// repairManagers comes before any other write, which up to 1.36 could erase managedFields. It also tries that write.
func (c *CRDMigration) repairManagers(s *script.Script) script.Step {
	if c.Writer == nil {
		return nil
	}
	return c.must(runJob(s, "repair the managedFields of", c.Writer.write.Resource, c.Job), "write its objects safely")
}

// ByMigrator reports whether a StorageVersionMigration rewrites a CRD's objects. One that trims storedVersions by itself
// is used only where etcd can check that afterwards, and not a second time, when it would trim as it starts.
func (m Migration) ByMigrator(c *CRDMigration) bool {
	if !c.Stale() || c.Pin || m.Migrator.mayTrim(m.Migrator.group) && (!m.Live || c.CRD.Migrating.Reason != "") {
		return false
	}
	write := c.Writer.write
	write.OldManagers = 0 // they have been repaired by then
	return m.Migrator.suits(write)
}

// start creates all migrations in one call, and waits. If none starts soon, no controller runs them.
func (m Migration) start(s *script.Script) {
	const secondsToStart, secondsToEnd = 30, 3600
	var all []*script.Object
	var choose script.Step
	var begun, ended []script.Condition
	for _, c := range m.CRDs {
		if m.ByMigrator(c) {
			_, manifest := m.Migrator.newMigration(c.Writer.write.Resource, c.CRD.StorageVersion)
			c.started = s.Add(manifest, nil)
			unwanted := script.Any(script.Not(c.goesOn()), script.Marked(c.object, rewritten))
			all = append(all, c.started)
			choose = script.Steps(choose, script.First(script.When(unwanted, script.Omit(c.started)), script.Otherwise(script.Mark(c.object, handedOver))))
			begun = append(begun, script.Not(script.Shows(c.started, "")))
			ended = append(ended, script.Any(script.Not(script.Exists(c.started)), hasEnded(c.started)))
		}
	}
	if len(all) > 0 {
		s.Do(script.Begin("migrations"), choose, script.Create(all...), script.If(script.Not(script.DryRun()),
			script.Until(script.Any(script.All(ended...), script.Any(begun...)), secondsToStart, script.Look(all...)),
			script.If(script.Any(begun...), script.Until(script.All(ended...), secondsToEnd, script.Look(all...)))))
	}
}

func hasEnded(migration *script.Object) script.Condition {
	return script.Any(script.Shows(migration, succeeded), script.Shows(migration, failed))
}

// rewrite takes the result of a CRD's migration, and uses kubectl where there was none.
func (m Migration) rewrite(c *CRDMigration, s *script.Script) script.Step {
	if !c.Stale() && !c.Pin {
		return nil
	}
	// It repairs managedFields too: a dry run has not, and a client may have written at the old version since.
	job, done := c.Job, script.Mark(c.object, rewritten)
	job.Rewrite = true
	byKubectl := script.Steps(c.must(runJob(s, "rewrite", c.Writer.write.Resource, job), "rewrite its objects"), script.If(c.goesOn(), done))
	if c.started == nil {
		return script.If(script.Not(script.Marked(c.object, rewritten)), byKubectl)
	}
	step := script.First(
		script.When(script.Marked(c.object, rewritten)),
		script.When(script.Shows(c.started, succeeded), script.Say("succeeded: "+c.started.ID), done),
		script.When(script.All(script.DryRun(), script.Not(script.Shows(c.started, failed)))),
		script.When(script.Shows(c.started, running), c.giveUp("its migration is still running. Run this again to wait for it")),
		// Somebody may have stopped it on purpose, so kubectl takes over only in the next run.
		script.When(script.All(script.Shows(c.started, failed), script.Not(script.Marked(c.started, "told"))),
			c.listOldVersions(s), script.Mark(c.started, "told"),
			c.giveUp("its migration has failed. Run this again, and kubectl writes the rest and names each object that it cannot")),
		script.When(script.All(script.Exists(c.started), script.Shows(c.started, "")),
			script.Say("no controller has started it: "+c.started.ID), script.Delete(c.started), byKubectl),
		script.Otherwise(byKubectl),
	)
	// Later releases cannot decode a v1alpha1 migration, and then start no other.
	isAlpha := script.Known(m.Migrator.group == builtinGroup && m.Migrator.version == alpha)
	return script.Steps(step, script.If(script.All(isAlpha, hasEnded(c.started), script.Marked(c.object, rewritten)), script.Delete(c.started)))
}

// repairOwners comes after every migration, since a dependent may be one of their objects.
func (m Migration) repairOwners(c *CRDMigration, s *script.Script) (step script.Step) {
	for _, d := range c.Dependents {
		resource := d.Writer.write.Resource
		done := runJob(s, "repair the ownerReferences of", resource, d.Job)
		// A CRD that is skipped has had its warning, or was finished. The last verify finds any reference that is left.
		step = script.Steps(step, script.If(m.hasNotGivenUp(resource), c.must(done, "repair the ownerReferences of "+resource.Name)))
	}
	return step
}

func (m Migration) hasNotGivenUp(resource *cluster.Resource) script.Condition {
	for _, c := range m.CRDs {
		if c.CRD.Name == resource.Name {
			return c.goesOn()
		}
	}
	return script.Known(true)
}

// trim needs proof from etcd. A file is that only if it had no stale object: the patch tests that the CRD is as it was then.
func (m Migration) trim(c *CRDMigration, s *script.Script) script.Step {
	if !c.Trim {
		return nil
	}
	trim := c.setStoredVersions(s, "trim storedVersions", c.CRD.StorageVersion)
	switch {
	case !m.Live && c.Stale():
		return script.First(
			script.When(script.DryRun(), script.Say("would stop for a new snapshot, before the trim: "+c.CRD.Name)),
			script.Otherwise(c.giveUp("only etcd can show that every object has moved. Save a new snapshot, and make a new plan from it")))
	case !m.Live:
		return trim
	}
	proof := m.Store.Etcdscope("verify", c.CRD.Name).With("--skip", "migrator,stored-versions,field-managers,owner-references")
	return script.First(
		script.When(script.Any(script.DryRun(), script.Quietly(script.Succeeds(proof))), trim),
		script.Otherwise(c.listOldVersions(s), script.Unmark(c.object, rewritten),
			c.giveUp("etcd does not show every object at "+c.CRD.StorageVersion+", so storedVersions is not trimmed")),
	)
}

// prove ends with the verdict of verify. A version is removed only after a pass.
func (m Migration) prove(s *script.Script) {
	var finish, remove script.Step
	var anyLeft []script.Condition
	for _, c := range m.CRDs {
		finish = script.Steps(finish, script.If(c.goesOn(), script.Mark(c.object, finished)))
		anyLeft = append(anyLeft, script.Any(c.goesOn(), script.Not(script.Marked(c.object, finished))))
		if c.Remove {
			remove = script.Steps(remove, script.If(c.goesOn(), c.patch(s, "remove "+m.Retire, removal(c.CRD, m.Retire))))
		}
	}
	asked := script.All(script.Known(m.Retire != ""), script.Given(RemoveOption))
	if !m.Live {
		s.Do(finish, script.Say("For the proof, save a new snapshot and run etcdscope verify on it"),
			script.If(asked, script.Warn("no version was removed, because only the live etcd can show that none is in use")))
		return
	}
	passes := script.Any(script.DryRun(), script.Succeeds(m.Verify, script.Path{Prefix: "--before=", File: SnapshotName}))
	s.Do(script.Begin("verify"), script.First(
		script.When(script.All(script.Known(len(m.CRDs) > 0), script.Not(script.Any(anyLeft...)))),
		script.When(passes, finish, script.If(asked, remove)),
		script.Otherwise(script.Warn("verify does not pass; its reasons and the next steps are above")),
	))
}
