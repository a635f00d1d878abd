// Package manifest finds the CRDs in the files that one would give to kubectl apply, Helm or kustomize.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
)

// Limits on the input, far above what released CRDs need.
const (
	// MaxFileBytes bounds one file, or standard input.
	MaxFileBytes = 64 << 20
	// MaxDepth bounds the nesting of a document.
	MaxDepth = 200
	// MaxAliasBytes bounds what YAML aliases may add to one file.
	MaxAliasBytes = 4 << 20
)

// Stdin is the File of a document that came from "-".
const Stdin = "standard input"

var errNoObject = errors.New("not a Kubernetes object, but a list or plain text")

const crdKind = "CustomResourceDefinition"

// Document is one CRD and where it was found. The items of a List share its position.
type Document struct {
	File string
	// Line is where the document starts, and Index its place among the file's non-empty documents. Both count from 1.
	Line   int
	Index  int
	Object map[string]any
	Source Source
}

// Name returns the CRD's metadata.name.
func (d Document) Name() string {
	metadata, _ := d.Object["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	return name
}

// Input is what some paths hold.
type Input struct {
	// Documents has each CRD once, in the order of the input.
	Documents []Document
	// Charts has each Helm chart, and each chart that helm template has printed.
	Charts []Chart
	// Notes say how a chart or a kustomization was read.
	Notes []string
	// Unread says where CRDs may be missing, or may differ from what would be applied.
	Unread []string

	kustomized bool
}

// Read finds the CRDs in paths. A path is a file, "-" for stdin, a Helm chart, a kustomization,
// or a folder, whose charts, kustomizations and .yaml, .yml and .json files are read at any depth.
func Read(paths []string, stdin io.Reader) (in Input, err error) {
	for _, path := range paths {
		if err := in.readPath(path, stdin); err != nil {
			return Input{}, err
		}
	}
	switch {
	case len(in.Documents) > 0:
		in.Documents, err = distinct(in.Documents, in.kustomized)
		return in, err
	case len(in.Unread) > 0:
		return Input{}, fault.Errorf(in.Unread[0], "no CustomResourceDefinition can be read in %s", strings.Join(paths, ", "))
	case len(in.Charts) > 0: // it may drop all the CRDs that it had
		return in, nil
	}
	return Input{}, NoCRD(paths)
}

// NoCRD is the error for paths that leave nothing to judge.
func NoCRD(paths []string) error {
	return fault.Errorf("give the files that hold the CRDs; helm template prints a chart's only with --include-crds",
		"no CustomResourceDefinition in %s", strings.Join(paths, ", "))
}

// Parse finds the CRDs in one stream of documents, such as the manifest of a Helm release.
func Parse(name string, data []byte) ([]Document, error) {
	if limit.YAMLValues(data) > limit.MaxValues {
		return nil, fmt.Errorf("%s: %w", name, limit.ErrValues)
	}
	return parse(name, data, crdsIn)
}

func (in *Input) readPath(path string, stdin io.Reader) error {
	if path == "-" {
		data, err := readAll(Stdin, stdin)
		if err != nil {
			return err
		}
		return in.add(Stdin, data)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return in.readFolder(path)
	}
	if slices.Contains(kustomizationFiles, filepath.Base(path)) {
		return in.readKustomization(path)
	}
	data, err := readFile(path)
	switch {
	case err != nil:
		return err
	case isPacked(path):
		return in.readChart(path, func(c *chart) error { return c.archive(member{name: path, data: data}, "") })
	}
	return in.add(path, data)
}

func (in *Input) readFolder(folder string) error {
	return walk(folder, func(path string, entry fs.DirEntry) error {
		switch {
		case !entry.IsDir() && isManifest(path) && isRegular(path):
			return in.readPath(path, nil)
		case !entry.IsDir():
			return nil
		case isRegular(filepath.Join(path, chartFile)):
			return cmp.Or(in.readChart(path, func(c *chart) error { return c.folder(path) }), fs.SkipDir)
		case kustomizationIn(path) != "":
			return cmp.Or(in.readKustomization(kustomizationIn(path)), fs.SkipDir)
		}
		return nil
	})
}

func (in *Input) add(name string, data []byte) error {
	p := parser{file: name, pick: crdsIn}
	err := p.parse(data)
	in.Documents = append(in.Documents, p.found...)
	for _, chart := range p.sources.charts {
		if !slices.ContainsFunc(in.Charts, func(c Chart) bool { return c.Name == chart }) {
			in.Charts = append(in.Charts, Chart{Name: chart, File: name})
		}
	}
	return err
}

func (in *Input) note(format string, args ...any) {
	in.Notes = appendOnce(in.Notes, fmt.Sprintf(format, args...))
}

func (in *Input) unread(format string, args ...any) {
	in.Unread = appendOnce(in.Unread, fmt.Sprintf(format, args...))
}

func appendOnce(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

func distinct(all []Document, patched bool) ([]Document, error) {
	var documents []Document
	seen := map[string]Document{}
	for _, d := range all {
		first, repeated := seen[d.Name()]
		switch {
		case !repeated:
			seen[d.Name()], documents = d, append(documents, d)
		case reflect.DeepEqual(first.Object, d.Object):
			// A chart may have a CRD in crds/ and in templates/, and then its release keeps it.
			if first.OutsideRelease() != "" && d.Source != "" {
				documents[slices.IndexFunc(documents, func(other Document) bool { return other.Name() == d.Name() })] = d
				seen[d.Name()] = d
			}
		case d.File == first.File && d.Line == first.Line && patched:
			return nil, fault.Errorf("give the one kustomization that you apply", "%s:%d: kustomizations make different CRDs of %q", d.File, d.Line, d.Name())
		default:
			return nil, fault.WithHint(fmt.Errorf("%s:%d: CRD %q differs from the one at %s:%d", d.File, d.Line, d.Name(), first.File, first.Line),
				"give one release of each CRD")
		}
	}
	return documents, nil
}

// crdsIn returns the CRDs in a document: itself, a List's items, or none.
func crdsIn(value any) ([]map[string]any, error) {
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errNoObject
	}
	kind, _ := object["kind"].(string)
	apiVersion, _ := object["apiVersion"].(string)
	items, isList := object["items"].([]any)
	switch {
	case kind == crdKind && (Document{Object: object}).Name() == "":
		return nil, errors.New("the CRD has no metadata.name")
	case kind == crdKind:
		return []map[string]any{object}, nil
	case strings.HasPrefix(apiVersion, "apiextensions.k8s.io/") && kind != crdKind+"List":
		return nil, fmt.Errorf("the kind is %q, where a CRD's is %s", kind, crdKind)
	case !isList || !strings.HasSuffix(kind, "List"):
		return nil, nil
	}
	var crds []map[string]any
	for i, item := range items {
		// The API server leaves the type out of a typed list's items.
		if item, ok := item.(map[string]any); ok && kind == crdKind+"List" && item["kind"] == nil {
			item["apiVersion"], item["kind"] = apiVersion, crdKind
		}
		inner, err := crdsIn(item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		crds = append(crds, inner...)
	}
	return crds, nil
}
