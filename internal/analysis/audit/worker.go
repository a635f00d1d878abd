package audit

import (
	"bytes"
	"context"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const (
	annotationLimit = apivalidation.TotalAnnotationSizeLimitB
	requestLimit    = 1536 << 10 // etcd's default --max-request-bytes
)

// nearLimit reports whether a size has reached 80% of its limit.
func nearLimit[N int | int64](size, limit N) bool { return size*5 >= limit*4 }

// worker reduces objects to profiles. A sound, ordinary object costs it no allocation.
type worker struct {
	*pass
	decoder *decode.Decoder
	walker  schema.Walker
	helm    decode.HelmReader
	draft   Profile
	// exact has the paths of the latest object, if the draft's stand for more than those.
	exact     *Paths
	signature []byte
	owners    []ownerID // of the batch so far

	// What follows holds for the resource of the latest key.
	resource *cluster.Resource
	covered  bool
	crd      *schema.CRD
	seen     map[string]*Profile
}

func (s *pass) newWorker() *worker {
	w := &worker{pass: s, decoder: s.cluster.Decoder()}
	w.startResource(nil)
	return w
}

func (w *worker) startResource(resource *cluster.Resource) {
	w.resource, w.covered, w.crd, w.seen = resource, w.options.covers(resource), nil, map[string]*Profile{}
	if resource != nil && w.covered {
		// Without a readable CRD there is nothing to apply; the census calls the resource unknown.
		w.crd, _ = resource.CRD()
	}
}

func (w *worker) profileAll(ctx context.Context, entries []cluster.Entry) (batch, error) {
	b := batch{entries: entries, profiles: make([]*Profile, len(entries))}
	for i := range entries {
		if i%warmAtOnce == 0 {
			warm(entries[i:min(i+warmAtOnce, len(entries))])
		}
		entry := &entries[i]
		if entry.Resource != w.resource {
			w.startResource(entry.Resource)
		}
		w.examine(ctx, entry)
		if w.exact != nil {
			if b.exact == nil {
				b.exact = make([]*Paths, len(entries))
			}
			b.exact[i], w.exact = w.exact, nil
		}
		w.signature = w.draft.signature(w.signature[:0])
		if b.profiles[i] = w.seen[string(w.signature)]; b.profiles[i] == nil {
			signature := string(w.signature)
			b.profiles[i] = w.intern(&w.draft, signature)
			w.seen[signature] = b.profiles[i]
		}
	}
	b.owners, w.owners = slices.Clone(w.owners), w.owners[:0]
	return b, ctx.Err()
}

const warmAtOnce = 16

// warm brings records into the processor's cache. Their misses overlap here, and would come one by
// one while they are parsed. BenchmarkWarm shows the gain.
//
//go:noinline
func warm(entries []cluster.Entry) (sum byte) { //nolint:unparam // without a result the compiler drops the loads
	const cacheLine, most = 64, 2048
	for i := range entries {
		key, value := entries[i].Key, entries[i].Value
		sum += key[0]
		for at := 0; at < min(len(value), most); at += 2 * cacheLine {
			sum += value[at]
		}
	}
	return sum
}

// examine drafts an entry's profile.
func (w *worker) examine(ctx context.Context, entry *cluster.Entry) {
	p := &w.draft
	*p = Profile{Resource: w.resource, Encoding: decode.Unknown}
	if w.resource == nil {
		p.Listed = w.covered && w.options.Namespace == ""
		return
	}
	namespace, name := w.resource.Split(entry.Key)
	p.Listed = w.covered && (w.options.Namespace == "" || w.options.Namespace == string(namespace))
	read := w.decoder.Peek
	if w.covered {
		read = w.decoder.Read
	}
	value := read(entry.Key, w.leftToCheck(entry.Value, name))
	p.Describe(value)
	if w.covered && w.cluster.Keys != nil && p.Error == "" && w.resource.Type != report.Orphaned {
		_, p.Undecryptable = w.resource.KeyStatus(w.cluster.Keys, value.Opening())
	}
	if w.covered && w.resource.Name == cluster.CRDResource && !p.Unread() {
		p.Error = w.crdDamage(string(name))
	}
	if holdsRelease(w.resource, name) {
		w.examineRelease(value, namespace, name)
	}
	if w.covered {
		w.examineKey(entry, namespace, name)
	}
	if p.Unread() {
		return
	}
	p.Owners = value.Meta.Owners
	if w.options.CrossChecks && p.Listed {
		w.gatherOwners(namespace, &value.Meta)
	}
	if w.covered {
		w.examineMetadata(&value.Meta, namespace, name)
		w.examineBody(ctx, value)
	}
	if w.options.BuiltinDefaults && p.Listed && p.isBuiltin() {
		w.examineDefaults(entry, value)
	}
	if p.Deleted > 0 && w.resource.Name == "namespaces" {
		// A namespace is not inside itself, but whoever asks about one needs to hear this.
		p.Termination, p.Listed = readTermination(value, name), p.Listed || w.options.Namespace == string(name)
	}
}

// leftToCheck takes the schemas out of a CRD. They were checked when it was parsed, and are nearly all of its bytes.
func (w *worker) leftToCheck(stored, name []byte) []byte {
	if w.resource.Name != cluster.CRDResource || w.options.BuiltinDefaults {
		return stored
	}
	if defined := w.cluster.Named(string(name)); defined != nil && defined.Type == report.Custom {
		if crd, err := defined.CRD(); err == nil {
			return crd.Shortened(stored)
		}
	}
	return stored
}

// crdDamage asks the schema package, which alone decodes a CRD in full.
func (w *worker) crdDamage(name string) string {
	if defined := w.cluster.Named(name); defined != nil && defined.Type == report.Custom {
		if _, err := defined.CRD(); err != nil {
			return err.Error()
		}
	}
	return ""
}

func (w *worker) examineKey(entry *cluster.Entry, namespace, name []byte) {
	w.draft.WrongScope = w.crd != nil && len(name) > 0 && w.crd.Namespaced != (len(namespace) > 0)
	w.draft.NeverExpires = w.resource.Internal && !entry.Leased && strings.HasSuffix(w.resource.Name, "leases")
	if w.notes != nil {
		w.draft.Notes = w.notes[string(entry.Key)]
	}
	w.draft.Large = nearLimit(len(entry.Value), requestLimit)
	// A store with no namespace at all, such as one for events, says nothing about them.
	if _, exists := w.namespaces[string(namespace)]; !exists && len(namespace) > 0 && len(w.namespaces) > 0 && !w.cluster.Partial {
		w.draft.GoneNamespace = string(namespace)
	}
}

func (w *worker) examineMetadata(meta *decode.Meta, namespace, name []byte) {
	p := &w.draft
	p.KeyMismatch = !w.resource.Internal && (!bytes.Equal(meta.Name, name) || !bytes.Equal(meta.Namespace, namespace))
	if nearLimit(meta.AnnotationBytes, annotationLimit) {
		p.LargeAnnotation = string(meta.LargestAnnotation)
	}
	if meta.Deleted > 0 {
		p.Finalizers = finalizers(w.resource, meta)
	}
	if len(p.Finalizers) > 0 {
		p.Deleted = meta.Deleted
	}
	if w.crd != nil || w.options.UpgradeTo != 0 && p.isBuiltin() {
		p.Managers = meta.ManagerVersions
	}
}

func finalizers(resource *cluster.Resource, meta *decode.Meta) (names []string) {
	for _, finalizer := range meta.Finalizers {
		names = append(names, string(finalizer))
	}
	// A namespace keeps its own in spec.finalizers, and goes once no finalizer is left.
	if len(names) == 0 && resource.Name == "namespaces" {
		return []string{"kubernetes"}
	}
	return names
}

func (w *worker) examineBody(ctx context.Context, value *decode.Value) {
	p := &w.draft
	if w.crd == nil {
		p.UnknownFields = value.UnknownFields()
		return
	}
	version := w.crd.Version(p.Version())
	if version == nil {
		return
	}
	body := value.Body()
	var err error
	if p.Effect, err = w.walker.Effect(version, body); err == nil && !version.Storage {
		p.Lost, err = w.walker.LostOnRewrite(version, body)
	}
	if err == nil {
		p.LostOnWrite, err = w.walker.LostOnWrite(version, body)
	}
	if err == nil {
		w.examineManagers(version, body)
	}
	if err == nil && w.options.Validate {
		p.Violations, err = validate(ctx, version, value)
	}
	if err != nil {
		p.Error = "a read of it fails: " + err.Error()
	}
	if shared, differs := p.anyKey(version); differs {
		if w.options.Objects && !w.options.SharedPaths {
			w.exact = new(p.Paths)
		}
		p.Paths = shared
	}
}

// examineManagers types an object by its own version, and by each other one in its managedFields.
func (w *worker) examineManagers(stored *schema.Version, body []byte) {
	p := &w.draft
	note := func(version *schema.Version) {
		for _, path := range w.walker.Unfit(stored, version, body) {
			p.Unfit = append(p.Unfit, schema.Loss{Version: version.Name, Path: path})
		}
	}
	note(stored)
	for i, apiVersion := range p.Managers {
		_, name := cluster.SplitAPIVersion(apiVersion)
		if version := w.crd.Version(name); version != nil && version != stored && !slices.Contains(p.Managers[:i], apiVersion) {
			note(version)
		}
	}
}

func validate(ctx context.Context, version *schema.Version, value *decode.Value) ([]schema.Violation, error) {
	stored, _, err := value.Object()
	if err != nil {
		return nil, err
	}
	served, _, err := version.Read(stored)
	if err != nil {
		return nil, err
	}
	return version.Validate(ctx, served)
}
