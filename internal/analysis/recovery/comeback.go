package recovery

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/safetext"
)

// comeback is the form in which an object is created again.
type comeback struct {
	name                            script.Name
	owners                          []metav1.OwnerReference
	isToken, hasStatus, hasManagers bool
	copyWarnings, warnings          []string
	// volume is the one that a claim had.
	volume string
	// kept is nil past keptBytes. The documents are then made again when they are written.
	kept *documents
}

// documents are what the plan's files hold of an object.
type documents struct {
	manifest, status map[string]any
	managers         []any
	// written takes the place of manifest. Text is a fraction of its size, and no work for the garbage collector.
	written script.Written
}

// keptBytes bounds the memory of the documents that wait to be written.
var keptBytes = 64 << 20

// newComeback takes the recreation over.
func (p *planner) newComeback(it *item, r *object.Recreation) *comeback {
	c := &comeback{owners: r.Owners, isToken: r.TokenOf() != "", volume: volumeOf(it)}
	if p.ToNamespace != "" {
		c.copyWarnings = p.copy(it, r)
	}
	c.warnings = slices.Concat(p.adjust(it, r), r.Warnings, r.Hazards(), it.entry.Origin.Doubts.Words())
	c.name, c.hasStatus, c.hasManagers = script.NameOf(r.Manifest.Object), len(r.Status) > 0, r.Managers != nil
	c.kept = &documents{manifest: r.Manifest.Object, status: r.Status, managers: r.Managers}
	return c
}

// keepOrDrop lets an object's documents go if there is no room for them.
func (p *planner) keepOrDrop(it *item) {
	c := it.comeback
	// A claim's manifest still waits for its volume.
	if it.Resource != claims && len(it.entry.Value) <= p.room {
		if text, err := p.written(c.kept.manifest); err == nil {
			c.kept.manifest, c.kept.written = nil, text
		}
	}
	if size := len(c.kept.written) + memoryOf(c.kept.manifest) + memoryOf(c.kept.status) + memoryOf(c.kept.managers); size <= p.room {
		p.room -= size
	} else {
		c.kept = nil
	}
}

func (p *planner) written(manifest map[string]any) (_ script.Written, err error) {
	p.buffer, err = safetext.AppendYAML(p.buffer[:0], manifest)
	return script.Written(p.buffer), err
}

func (p *planner) manifestOf(it *item) any {
	made := p.documentsOf(it)
	if made.written != "" {
		return made.written
	}
	return made.manifest
}

// documentsOf returns none if the file has changed since the object was judged, which source.Checked reports.
func (p *planner) documentsOf(it *item) documents {
	made := it.comeback.kept
	if made == nil {
		r, err := it.object().Recreate()
		if err != nil {
			return documents{}
		}
		made = p.newComeback(it, r).kept
	}
	if it.comeback.volume != "" && p.ToNamespace == "" {
		set(made.manifest, it.comeback.volume, "spec", "volumeName")
	}
	return *made
}

// memoryOf estimates the bytes that an unstructured value takes.
func memoryOf(value any) (size int) {
	const mapBytes, memberBytes, itemBytes = 300, 40, 32
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			size += memberBytes + len(name) + memoryOf(member)
		}
		if value != nil {
			size += mapBytes
		}
	case []any:
		for _, item := range value {
			size += itemBytes + memoryOf(item)
		}
	case string:
		size = len(value)
	}
	return size
}

// set changes nothing where a parent is no object; the API server then refuses the manifest as it is.
func set(object map[string]any, value any, path ...string) {
	_ = unstructured.SetNestedField(object, value, path...)
}
