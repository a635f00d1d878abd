package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Resource is a folder of objects. A cluster has one value per folder, so pointers compare.
type Resource struct {
	Name                          string // as kubectl spells it: "pods", "deployments.apps"
	Group, Plural, Singular, Kind string
	ShortNames                    []string
	Type                          report.ResourceType
	Folder                        string // the keys' common start, such as "/registry/pods/"
	Namespaced                    bool
	Internal                      bool // the API server's own bookkeeping, which kubectl cannot reach
	Elsewhere                     bool // kept in another etcd
	NoBytes                       bool // its objects are as an API server shows them, so their version is not the stored one
	MayBeElsewhere                bool // none of its objects is here, and the flags that tell where they go cannot be read

	// These are set for the built-in resources of the catalog.
	Server   builtin.Server
	Release  Release  // the cluster's
	ServedAs []string // the apiVersions that the cluster serves it at, the preferred one first

	crd    *schema.CRD
	crdErr error
}

// CRDResource is the name of the resource that CRDs themselves are objects of.
const CRDResource = "customresourcedefinitions.apiextensions.k8s.io"

// ErrNoCRD is what CRD returns for a resource that is not custom.
var ErrNoCRD = errors.New("the resource has no CRD")

// CRD returns the definition of a custom resource, or why it cannot be read.
func (r *Resource) CRD() (*schema.CRD, error) {
	switch {
	case r.Type != report.Custom:
		return nil, ErrNoCRD
	case r.crdErr != nil:
		return nil, r.crdErr
	}
	if err := r.crd.Check(); err != nil {
		return nil, err
	}
	return r.crd, nil
}

// Key returns the key of an object; namespace is empty if it has none.
func (r *Resource) Key(namespace, name string) string { return r.FolderOf(namespace) + name }

// FolderOf returns the common start of the keys in one namespace, or in all if it is empty.
func (r *Resource) FolderOf(namespace string) string {
	if namespace == "" {
		return r.Folder
	}
	return r.Folder + namespace + "/"
}

// Split returns the namespace and the name in one of this resource's keys.
func (r *Resource) Split(key []byte) (namespace, name []byte) {
	rest := key[len(r.Folder):]
	if namespace, name, ok := bytes.Cut(rest, []byte{'/'}); ok {
		return namespace, name
	}
	return nil, rest
}

// Damage says why the API server could not decode a value of this resource. Besides what is
// wrong with the bytes, that is a sound value of the wrong sort for its folder.
func (r *Resource) Damage(value *decode.Value) error {
	if value.Err != nil || value.Sealed != "" {
		return value.Err
	}
	group, _ := SplitAPIVersion(value.APIVersion)
	var fits bool
	switch r.Type {
	case report.Builtin:
		fits = r.Internal || value.Kind == r.Kind && sameGroup(group, r.Group)
	case report.Custom:
		fits = group == r.Group && value.Encoding != decode.Protobuf && value.Encoding != decode.YAML
	default:
		fits = true
	}
	if !fits {
		return fmt.Errorf("a %s %s in %s is stored where %s belong", value.APIVersion, value.Kind, value.Encoding, r.Name)
	}
	return nil
}

// sameGroup allows for the groups that share their folders with another.
func sameGroup(stored, own string) bool {
	return stored == own || stored == "extensions" || stored == "events.k8s.io"
}

// Entry is a record and the resource that it belongs to, which is nil if it is not Kubernetes'.
type Entry struct {
	source.Record
	Resource *Resource
}

// Aliases returns the plural, singular, kind and short names, in lower case.
func (r *Resource) Aliases() []string {
	names := sets.New(r.Plural, r.Singular, strings.ToLower(r.Kind)).Insert(r.ShortNames...)
	return sets.List(names.Delete(""))
}

// AnswersTo takes NAME, NAME.GROUP and NAME.VERSION.GROUP; as in kubectl, GROUP may be cut short.
func (r *Resource) AnswersTo(asked string) bool {
	name, qualifier, _ := strings.Cut(asked, ".")
	if !slices.Contains(r.Aliases(), name) {
		return false
	}
	if version, group, _ := strings.Cut(qualifier, "."); len(version) > 1 && version[0] == 'v' && '0' <= version[1] && version[1] <= '9' && group == r.Group {
		return true
	}
	// Both groups of events share one folder.
	return qualifier == "" || r.Name == "events" && strings.HasSuffix(qualifier, "events.k8s.io") || strings.HasPrefix(r.Group+".", qualifier+".")
}

// Nearest returns the resource whose name shares most letter pairs with a misspelt one.
func Nearest(asked string, resources []*Resource) (best *Resource) {
	pairs := func(word string) sets.Set[string] {
		all, padded := sets.New[string](), " "+word+" "
		for i := range len(padded) - 1 {
			all.Insert(padded[i : i+2])
		}
		return all
	}
	want, bestScore := pairs(asked), 0.4
	for _, r := range resources {
		for _, name := range append(r.Aliases(), r.Name) {
			have := pairs(name)
			if score := float64(have.Intersection(want).Len()) / float64(have.Union(want).Len()); score > bestScore {
				best, bestScore = r, score
			}
		}
	}
	return best
}
