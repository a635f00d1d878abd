package remedy

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Loss is what the user has said about writes that may destroy fields.
type Loss int

// The answers.
const (
	LossRefused  Loss = iota // and the command has no flag to accept it
	LossNotAsked             // --accept-loss was not given
	LossAccepted
)

// Write is what an audit knows of some objects that the API server would write again.
type Write struct {
	Resource *cluster.Resource

	// These are about the objects that would be written.
	Lost           Fields // the storage version's schema lacks them
	Pruned         Fields // their own version's schema lacks them
	Converted      int    // the objects that a webhook would convert, or may
	Strays         int    // the objects that have another scope or kind than their CRD
	GoneNamespaces []string
	Bytes          int64
	Room           Room // of the whole store

	// These are about all objects of the resource, because each command lists them all.
	Sealed, Undecodable int
	Undecryptable       int      // by an API server with the given configuration
	StaleVersions       []string // objects are stored at them, and the CRD defines them, but stores another
	MissingType         Objects  // built-ins that the cluster's release has no type for
	RemovedVersions     []string // objects are stored at them, and the CRD no longer defines them
	UnfitManagers       []string // the versions in the managedFields of objects that one of them cannot type, now or once rewritten
	OldManagers         int      // the objects whose managedFields name a version that the CRD no longer defines
}

// Fields are stored fields that a write would destroy.
type Fields struct {
	Objects int
	Paths   []string
	Rule    string // the rule that finds the objects
}

// Writer prints the commands that write the objects of one resource.
type Writer struct {
	plan  *Plan
	write Write
}

// Check is the one check that a write loses nothing. It returns a Writer if that is so, or if the
// user accepts the loss. Otherwise it adds the steps that come first, and returns nil.
func (p *Plan) Check(w Write) *Writer {
	name := w.Resource.Name
	verify := p.Cluster.Flags.Etcdscope("verify", name)
	crd, err := w.Resource.CRD()
	switch custom := w.Resource.Type == report.Custom; {
	case !Reachable(w.Resource):
		p.Say("There is no command for the objects of %s: kubectl cannot reach them. If their CRD is gone, create it again.", name)
	case custom && err != nil || len(w.RemovedVersions) > 0:
		p.Run(verify, "The objects of %s cannot be listed, or their CRD cannot be read. Repair that first.", name)
	case w.MissingType.Count > 0:
		p.Run(p.Cluster.Flags.Etcdscope("audit", name), "The API server has no type for %s of %s, so LIST and any rewrite fail. Repair that first.",
			report.Count(w.MissingType.Count, "object"), name)
	case w.Undecodable > 0:
		p.WarnOfLoss(w)
		p.ListUndecodable(w.Resource)
	case w.Undecryptable > 0:
		p.Run(p.Cluster.Flags.Etcdscope("ls", name).With("--finding", "undecryptable"),
			"Put back the key or provider of %s of %s. An API server with this configuration cannot read them, so LIST and any rewrite fail.",
			report.Count(w.Undecryptable, "object"), name)
	case w.Strays > 0:
		p.Run(verify, "A write fails for %s of %s, left from a CRD of another scope or kind. Repair that first.", report.Count(w.Strays, "object"), name)
	case !p.keepsFields(w):
	case custom && !crd.Version(crd.StorageVersion).Served && !crd.Webhook:
		p.ServeStorageVersion(crd)
	case w.Converted > 0:
		p.Run(verify, "A write would send %s of %s through the conversion webhook, which may drop fields. Migrate them first, by these steps.",
			report.Count(w.Converted, "object"), name)
	default:
		return &Writer{p, w}
	}
	return nil
}

// ListUndecodable adds the step that names the objects which make LIST fail.
func (p *Plan) ListUndecodable(resource *cluster.Resource) {
	p.Run(p.Cluster.Flags.Etcdscope("ls", resource.Name).With("--finding", "undecodable"),
		"Some objects of %s cannot be decoded, so LIST and any rewrite fail. Their history or a backup may hold good copies.", resource.Name)
}

func (p *Plan) keepsFields(w Write) bool {
	risky := p.WarnOfLoss(w)
	if w.Sealed > 0 && w.Resource.Type == report.Custom {
		risky = true
		p.Say("A write to %s may destroy fields: %s could not be read (encrypted). Give an --encryption-provider-config that opens them, and --kms for a KMS.%s",
			w.Resource.Name, report.Count(w.Sealed, "object"), p.howToAccept())
	}
	return !risky || p.Loss == LossAccepted
}

// WarnOfLoss names the fields that a write is known to destroy, and reports whether there are any.
func (p *Plan) WarnOfLoss(w Write) bool {
	warn := func(fields Fields, advice string) {
		if fields.Objects == 0 {
			return
		}
		if p.Loss == LossAccepted {
			advice = "--accept-loss was given, so keep a snapshot."
		}
		p.Run(p.Cluster.Flags.Etcdscope("ls", w.Resource.Name).With("--finding", fields.Rule),
			"A write would destroy fields in %s of %s: %s. %s%s This lists the objects.",
			report.Count(fields.Objects, "object"), w.Resource.Name, some(fields.Paths), advice, p.howToAccept())
	}
	warn(w.Lost, "Add them to the schema of every version, or convert them with a webhook.")
	warn(w.Pruned, "No reader sees them today; put them back in the schema of every version.")
	return w.Destroys()
}

// Destroys reports whether the write is known to destroy a field.
func (w Write) Destroys() bool { return w.Lost.Objects+w.Pruned.Objects > 0 }

func (p *Plan) howToAccept() string {
	if p.Loss == LossNotAsked {
		return " If the fields may go, --accept-loss prints the write."
	}
	return ""
}

// RestoreNamespaces adds the step that lets the API server write objects whose namespace is gone.
func (p *Plan) RestoreNamespaces(w Write) {
	var namespaces []object
	for _, name := range w.GoneNamespaces {
		namespaces = append(namespaces, namespaceNamed(name))
	}
	if len(namespaces) > 0 && !p.Migrator.surely(needsNoNamespace) {
		p.Run(apply(namespaces...),
			"Create namespace %s again: objects are left in it, and cannot be written without it. Deleting it later deletes them.", some(w.GoneNamespaces))
	}
}

func namespaceNamed(name string) object {
	return object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": name}}
}

// prepare adds the steps without which a write would fail, or lose a value or an owner.
func (w *Writer) prepare() {
	w.plan.RestoreNamespaces(w.write)
	w.convertAnew()
	w.keepManagers()
}

// PatchAll has the API server encode and encrypt each object again. goal ends the sentence "Rewrite every object ...".
// It is no `kubectl replace`: that puts the whole object into the last-applied annotation, and the
// next apply then deletes the fields of other writers.
func (w *Writer) PatchAll(goal string) {
	w.plan.makeRoom(w.write)
	w.prepare()
	w.plan.Run(patchAll(w.write.Resource),
		"Rewrite every object of %s %s, by an empty patch. kubectl may say \"no change\".", w.write.Resource.Name, goal)
}

// RewriteAndTrim is for a source that cannot show that a rewrite is complete. So it is one command, which trims storedVersions
// only if every patch has succeeded. With no object there is nothing to patch, and kubectl would call that an error.
func (w *Writer) RewriteAndTrim(version string, noObjects bool) {
	resource := w.write.Resource
	crd, err := resource.CRD()
	switch trimmed := err != nil || slices.Equal(crd.StoredVersions, []string{version}); {
	case trimmed && noObjects:
		w.plan.Say("There is no object, so nothing needs a rewrite.")
	case trimmed:
		w.PatchAll("as " + version)
	case noObjects:
		w.plan.Run(w.plan.SetStoredVersions(crd, version), "There is no object, so trim storedVersions.")
	default:
		w.prepare()
		// If a later page fails, kubectl prints the earlier ones, and the pipe hides its status. One page is all or nothing.
		w.plan.Run(patchAll(resource, "--chunk-size=0").And(w.plan.SetStoredVersions(crd, version)),
			"Migrate every object of %s to %s, by an empty patch, and then trim storedVersions. The trim runs only if every patch succeeds.",
			resource.Name, version)
	}
}

func patchAll(resource *cluster.Resource, listFlags ...string) report.Command {
	list := kubectl("get", endpoint(resource), "-A", "-o", "json").With(listFlags...)
	return list.Pipe(kubectl("patch", "-f", "-", "--type=merge", "-p", "{}"))
}
