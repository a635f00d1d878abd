// Package manifest finds the CRDs in the files that one would give to kubectl apply.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/etcdscope/etcdscope/internal/fault"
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

const pathHint = "give files or folders of YAML or JSON, or - for standard input"

// Document is one CRD and where it was found. The items of a List share its position.
type Document struct {
	File string
	// Line is where the document starts, and Index its place among the file's non-empty documents. Both count from 1.
	Line   int
	Index  int
	Object map[string]any
}

// Name returns the CRD's metadata.name.
func (d Document) Name() string {
	metadata, _ := d.Object["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	return name
}

// Read returns each CRD in paths once, in the order of the input. A path is a file, "-" for stdin,
// or a folder, whose .yaml, .yml and .json files are read at any depth.
func Read(paths []string, stdin io.Reader) ([]Document, error) {
	var all []Document
	for _, path := range paths {
		files, err := expand(path)
		if err != nil {
			return nil, fault.WithHint(err, pathHint)
		}
		for _, file := range files {
			documents, err := readFile(file, stdin)
			if err != nil {
				return nil, err
			}
			all = append(all, documents...)
		}
	}
	if len(all) == 0 {
		return nil, fault.Errorf("give the files that hold the CRDs; helm template prints a chart's only with --include-crds",
			"no CustomResourceDefinition in %s", strings.Join(paths, ", "))
	}
	return distinct(all)
}

func expand(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var files []string
	// The separator makes the walk enter a folder that is named by a symbolic link.
	err = filepath.WalkDir(path+string(filepath.Separator), func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))) {
			return err
		}
		info, err := os.Stat(file)
		if err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
		return err
	})
	return files, err
}

func readFile(path string, stdin io.Reader) ([]Document, error) {
	if path == "-" {
		return read(Stdin, stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.WithHint(err, pathHint)
	}
	defer file.Close()
	return read(path, file)
}

func read(name string, input io.Reader) ([]Document, error) {
	data, err := io.ReadAll(io.LimitReader(input, MaxFileBytes+1))
	if err == nil && len(data) > MaxFileBytes {
		return nil, fault.Errorf("give the CRDs alone, or in several files", "%s is over the limit of %d MiB", name, MaxFileBytes>>20)
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fault.Errorf(pathHint, "cannot read %s: %w", name, err)
	}
	p := parser{file: name}
	err = p.parse(data)
	return p.found, err
}

func distinct(all []Document) ([]Document, error) {
	var documents []Document
	seen := map[string]Document{}
	for _, d := range all {
		first, repeated := seen[d.Name()]
		if !repeated {
			seen[d.Name()], documents = d, append(documents, d)
		} else if !reflect.DeepEqual(first.Object, d.Object) {
			return nil, fault.WithHint(fmt.Errorf("%s:%d: CRD %q differs from the one at %s:%d", d.File, d.Line, d.Name(), first.File, first.Line),
				"give one release of each CRD")
		}
	}
	return documents, nil
}

// crdsIn returns the CRDs in a document: itself, a List's items, or none.
func crdsIn(value any) ([]map[string]any, error) {
	const crdKind = "CustomResourceDefinition"
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("not a Kubernetes object, but a list or plain text")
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
