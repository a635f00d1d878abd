package schema

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// Walker gives the answers of Read and Convert from an object's JSON by scanning it.
// The zero value is ready. It reuses its buffers, so each goroutine needs its own.
type Walker struct {
	scan  scan
	unfit unfit
}

// Effect returns what v.Read would. The body must be sound JSON; its metadata may have been emptied.
func (w *Walker) Effect(v *Version, body []byte) (Effect, error) {
	s, err := v.compiled()
	if err != nil {
		return Effect{}, err
	}
	if !w.scan.run(body, v.crd.Kind, s.root, keepsAll) {
		_, effect, err := v.readJSON(body)
		return effect, err
	}
	return w.scan.effect(), nil
}

// Read is v.Read, and several times quicker. body is the stored object as Effect takes it, or nil.
func (w *Walker) Read(v *Version, stored map[string]any, body []byte) (served map[string]any, effect Effect, err error) {
	s, err := v.compiled()
	if err != nil || s.reachesMetadata() || !w.scan.run(body, v.crd.Kind, s.root, keepsAll) {
		return v.Read(stored)
	}
	head := runtime.DeepCopyJSON(map[string]any{"apiVersion": stored["apiVersion"], "kind": stored["kind"], "metadata": stored["metadata"]})
	if err := v.coerce(s, head, true); err != nil {
		return nil, Effect{}, err
	}
	value, _ := jsonscan.Unstructured(body) // stored was built from the same numbers
	served, _ = value.(map[string]any)
	served["metadata"], effect = head["metadata"], w.scan.effect()
	for _, path := range effect.Pruned {
		parent, _ := path.Parent().In(served)
		fields, _ := parent.(map[string]any)
		delete(fields, path.Last().Key)
	}
	effect.SetDefaults(served)
	return served, effect, nil
}

// LostOnRewrite returns the sorted paths, in an object stored at v, that readers see today and that the storage
// version's schema would prune, or as a null replace by its default. It is nil at the storage version, and where a webhook converts.
func (w *Walker) LostOnRewrite(v *Version, body []byte) ([]fieldpath.Path, error) {
	storage := v.crd.Version(v.crd.StorageVersion)
	if storage == nil || storage == v || v.crd.Webhook {
		return nil, nil
	}
	return w.lostThrough(v, storage, body)
}

func (w *Walker) lostThrough(v, other *Version, body []byte) ([]fieldpath.Path, error) {
	from, err := v.compiled()
	if err != nil {
		return nil, err
	}
	to, err := other.compiled()
	if err != nil {
		return nil, err
	}
	// Upstream keeps one schema for versions that are alike, and what it kept on read it keeps again.
	if v.schema() == other.schema() {
		return nil, nil
	}
	if !w.scan.run(body, v.crd.Kind, from.root, to.root) {
		return v.lostByConverting(body, other)
	}
	lost := w.scan.lost.paths()
	slices.Sort(lost)
	return lost, nil
}

func (v *Version) readJSON(body []byte) (map[string]any, Effect, error) {
	var stored map[string]any
	if utiljson.Unmarshal(body, &stored) != nil {
		// Upstream's text quotes the input.
		return nil, Effect{}, errors.New("the object is not JSON that the API server can decode")
	}
	return v.Read(stored)
}

func (v *Version) lostByConverting(body []byte, other *Version) ([]fieldpath.Path, error) {
	served, effect, err := v.readJSON(body)
	if err != nil {
		return nil, err
	}
	converted, pruned, err := v.Convert(served, other)
	if err != nil {
		return nil, err
	}
	_, written, _ := other.Read(converted) // a write that fails replaces nothing
	for _, d := range written.Defaulted {
		if value, held := d.Path.In(converted); held && value == nil {
			pruned = append(pruned, d.Path)
		}
	}
	slices.Sort(pruned)
	defaulted := make(map[fieldpath.Path]bool, len(effect.Defaulted))
	for _, d := range effect.Defaulted {
		defaulted[d.Path] = true
	}
	var lost []fieldpath.Path
	for _, path := range pruned {
		outer := path
		for outer != "" && !defaulted[outer] {
			outer = outer.Parent()
		}
		if outer == "" {
			lost = append(lost, path)
		}
	}
	return lost, nil
}
