package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/fault"
)

const (
	kustomizeHint = "render it: kubectl kustomize FOLDER | etcdscope preflight -"
	// maxKustomizations bounds the folders of one build, and so ends a cycle.
	maxKustomizations = 500
)

var kustomizationFiles = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// kustomization has the fields that can add or change a CRD. Kustomize's own library is not used,
// because it fetches URLs and runs git.
type kustomization struct {
	Resources, Bases, Components    []string
	PatchesStrategicMerge           []string
	Patches, PatchesJSON6902        []patchEntry
	CommonLabels, CommonAnnotations map[string]string
	Labels                          []struct{ Pairs map[string]string }

	// These are not applied.
	Namespace, NamePrefix, NameSuffix                   string
	Generators, HelmCharts, HelmChartInflationGenerator []any
	Transformers, Replacements                          []any

	file string
}

// kustomizationIn returns the path of a folder's kustomization, or "".
func kustomizationIn(folder string) string {
	for _, name := range kustomizationFiles {
		if file := filepath.Join(folder, name); isRegular(file) {
			return file
		}
	}
	return ""
}

// build follows one kustomization and those that it names.
type build struct {
	*Input
	folders int
}

func (in *Input) readKustomization(file string) error {
	crds, err := (&build{Input: in}).run(file, nil)
	crds = slices.DeleteFunc(crds, isLocalConfig)
	for i := range crds {
		crds[i].Source = "" // kustomize has made them its own
	}
	if len(crds) > 0 {
		in.note("%s was followed as kustomize does, so files that it does not name were not read", file)
	}
	in.Documents, in.kustomized = append(in.Documents, crds...), true
	return err
}

// isLocalConfig reports whether kustomize leaves a resource out of what it prints.
func isLocalConfig(crd Document) bool {
	value, set, _ := unstructured.NestedFieldNoCopy(crd.Object, "metadata", "annotations", "config.kubernetes.io/local-config")
	return set && value != "false" && value != false
}

// run adds a kustomization's CRDs to those given, and patches all of them. Only a component is given any.
func (b *build) run(file string, crds []Document) ([]Document, error) {
	if b.folders++; b.folders > maxKustomizations {
		return nil, fault.Errorf(kustomizeHint, "%s: kustomizations name each other in a cycle, or are more than %d", file, maxKustomizations)
	}
	k, err := loadKustomization(file)
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.Concat(k.Resources, k.Bases) {
		added, err := b.include(k, entry, nil)
		if err != nil {
			return nil, err
		}
		crds = append(crds, added...)
	}
	for _, entry := range k.Components {
		if crds, err = b.include(k, entry, crds); err != nil {
			return nil, err
		}
	}
	for _, entry := range k.patches() {
		crds, err = k.patch(entry, crds)
		if errors.Is(err, errNeedsKustomize) {
			b.unread("%s has a patch for a CRD that only kustomize can apply; %s", file, kustomizeHint)
		} else if err != nil {
			return nil, err
		}
	}
	if field := k.notApplied(crds); field != "" {
		b.unread("%s has %s, which may add or change a CRD; %s", file, field, kustomizeHint)
	}
	return crds, nil
}

func loadKustomization(file string) (*kustomization, error) {
	data, err := readFile(file)
	if err != nil {
		return nil, err
	}
	k := &kustomization{file: file}
	if fits, err := parseInto(file, data, k); err != nil {
		return nil, fault.WithHint(err, kustomizeHint)
	} else if !fits {
		return nil, fault.Errorf(kustomizeHint, "%s is not one document in the shape of a kustomization", file)
	}
	return k, nil
}

func (k *kustomization) path(entry string) string {
	if filepath.IsAbs(entry) {
		return entry
	}
	return filepath.Join(filepath.Dir(k.file), entry)
}

func (b *build) include(k *kustomization, entry string, crds []Document) ([]Document, error) {
	path := k.path(entry)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		// A URL may hold a token, so only its end is shown.
		b.unread("%s names %s, which is not on this disk; %s", k.file, filepath.Base(entry), kustomizeHint)
		return crds, nil //nolint:nilerr // it is told as unread
	case info.IsDir() && kustomizationIn(path) == "":
		return nil, fault.Errorf(kustomizeHint, "%s names the folder %s, which has no kustomization", k.file, entry)
	case info.IsDir():
		return b.run(kustomizationIn(path), crds)
	}
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	added, err := parse(path, data, crdsIn)
	return append(crds, added...), err
}

// patches returns all kinds of patches in kustomize's order.
func (k *kustomization) patches() (entries []patchEntry) {
	for _, entry := range k.PatchesStrategicMerge {
		if isRegular(k.path(entry)) || isManifest(entry) {
			entries = append(entries, patchEntry{Path: entry})
		} else {
			entries = append(entries, patchEntry{Patch: entry})
		}
	}
	entries = append(entries, k.Patches...)
	for _, labels := range k.Labels {
		entries = appendMetadata(entries, "labels", labels.Pairs)
	}
	entries = appendMetadata(entries, "labels", k.CommonLabels)
	entries = appendMetadata(entries, "annotations", k.CommonAnnotations)
	return append(entries, k.PatchesJSON6902...)
}

// appendMetadata adds a patch that sets labels or annotations on every resource.
func appendMetadata(entries []patchEntry, field string, pairs map[string]string) []patchEntry {
	if len(pairs) == 0 {
		return entries
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{field: pairs}}) // strings always have a JSON form
	return append(entries, patchEntry{Patch: string(patch), Target: &target{}})
}

// notApplied names a field that would make kustomize's CRDs differ from these.
func (k *kustomization) notApplied(crds []Document) string {
	namesService := func(crd Document) bool {
		_, found, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "conversion", "webhook", "clientConfig", "service")
		return found
	}
	switch {
	case len(k.Generators) > 0:
		return "generators"
	case len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0:
		return "Helm charts"
	case len(crds) > 0 && len(k.Transformers)+len(k.Replacements) > 0:
		return "transformers or replacements"
	case cmp.Or(k.Namespace, k.NamePrefix, k.NameSuffix) != "" && slices.ContainsFunc(crds, namesService):
		return "a namespace, prefix or suffix for the conversion webhook's Service"
	}
	return ""
}
