package serve

import (
	"cmp"
	"context"
	"path"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// endpoint is a resource at one apiVersion.
type endpoint struct {
	metav1.APIResource
	resource *cluster.Resource
	kind     kubeschema.GroupVersionKind
	listKind string
	// typed is set if its objects have a Go type, and so can be sent as protobuf.
	typed     bool
	hasStatus bool
	// deprecation is the warning of a CRD's deprecated version.
	deprecation string
}

func (e *endpoint) apiVersion() string { return e.kind.GroupVersion().String() }

func (e *endpoint) path() kubeschema.GroupVersionResource {
	return e.kind.GroupVersion().WithResource(e.Name)
}

// empty returns an object of a kind at the endpoint's version.
func (e *endpoint) empty(kind string) runtime.Object {
	gvk := e.kind.GroupVersion().WithKind(kind)
	var empty runtime.Object = &unstructured.Unstructured{}
	if e.typed {
		empty, _ = builtin.Scheme().New(gvk) // every stored kind has a list kind
	} else if kind != e.Kind {
		empty = &unstructured.UnstructuredList{}
	}
	empty.GetObjectKind().SetGroupVersionKind(gvk)
	return empty
}

func newEndpoint(resource *cluster.Resource, apiVersion, kind string) *endpoint {
	e := &endpoint{resource: resource, kind: kubeschema.FromAPIVersionAndKind(apiVersion, kind), listKind: kind + "List", typed: object.IsTyped(resource, apiVersion)}
	e.APIResource = metav1.APIResource{
		Name: resource.Plural, SingularName: cmp.Or(resource.Singular, strings.ToLower(kind)), Kind: kind,
		Namespaced: resource.Namespaced, ShortNames: resource.ShortNames, Verbs: []string{"get", "list", "watch"},
	}
	if e.typed {
		_, e.hasStatus = reflect.TypeOf(e.empty(kind)).Elem().FieldByName("Status")
	}
	e.Categories, _ = resource.Categories()
	return e
}

func (st *state) findEndpoints(ctx context.Context) error {
	resources, err := st.cluster.Known(ctx)
	if err != nil {
		return err
	}
	registered, err := st.registeredVersions(ctx)
	if err != nil {
		return err
	}
	st.endpoints, st.versions = map[kubeschema.GroupVersionResource]*endpoint{}, map[kubeschema.GroupVersion][]*endpoint{}
	for _, resource := range resources {
		if resource.Internal {
			continue
		}
		endpoints := append(customEndpoints(resource), builtinEndpoints(resource, registered)...)
		if endpoints == nil {
			if endpoints, err = st.leftoverEndpoints(ctx, resource); err != nil {
				return err
			}
		}
		for _, e := range endpoints {
			if st.endpoints[e.path()] == nil && e.hasSoundNames() {
				st.endpoints[e.path()] = e
				st.versions[e.kind.GroupVersion()] = append(st.versions[e.kind.GroupVersion()], e)
			}
		}
	}
	for _, endpoints := range st.versions {
		slices.SortFunc(endpoints, func(a, b *endpoint) int { return cmp.Compare(a.Name, b.Name) })
	}
	return nil
}

// hasSoundNames keeps damaged names out of discovery, where kubectl would make file names of them.
func (e *endpoint) hasSoundNames() bool {
	return !slices.ContainsFunc([]string{cmp.Or(e.kind.Group, "core"), e.kind.Version, e.Name, strings.ToLower(e.Kind)}, func(name string) bool {
		return validation.IsDNS1123Subdomain(name) != nil
	})
}

// registeredVersions returns a test for the apiVersions that the cluster has switched on.
func (st *state) registeredVersions(ctx context.Context) (func(apiVersion string) bool, error) {
	folder, names := st.cluster.Named("apiservices.apiregistration.k8s.io").Folder, map[string]bool{}
	err := st.cluster.View.Scan(ctx, source.Query{Prefix: folder, KeysOnly: true}, source.Each(func(record source.Record) error {
		version, group, _ := strings.Cut(string(record.Key[len(folder):]), ".")
		names[path.Join(group, version)] = true
		return nil
	}))
	return func(apiVersion string) bool {
		// The aggregator has no APIService, and a store without any is taken to have the stable versions.
		stable := !strings.Contains(apiVersion, "alpha") && !strings.Contains(apiVersion, "beta")
		return names[apiVersion] || stable && (!names["v1"] || path.Dir(apiVersion) == "apiregistration.k8s.io")
	}, err
}

func builtinEndpoints(resource *cluster.Resource, registered func(string) bool) (endpoints []*endpoint) {
	for _, apiVersion := range resource.ServedAs {
		if registered(apiVersion) && object.IsTyped(resource, apiVersion) {
			endpoints = append(endpoints, newEndpoint(resource, apiVersion, resource.Kind))
		}
	}
	return endpoints
}

func customEndpoints(resource *cluster.Resource) (endpoints []*endpoint) {
	crd, err := resource.CRD()
	if err != nil {
		return nil
	}
	brief, err := crd.Brief()
	if err != nil {
		return nil
	}
	for _, version := range brief.Spec.Versions {
		if version.Served {
			endpoints = append(endpoints, customEndpoint(resource, &brief.Spec, version))
		}
	}
	return endpoints
}

func customEndpoint(resource *cluster.Resource, spec *apiextensionsv1.CustomResourceDefinitionSpec, version apiextensionsv1.CustomResourceDefinitionVersion) *endpoint {
	e := newEndpoint(resource, spec.Group+"/"+version.Name, spec.Names.Kind)
	e.listKind = spec.Names.ListKind
	e.hasStatus = version.Subresources != nil && version.Subresources.Status != nil
	if version.Deprecated {
		e.deprecation = ptr.Deref(version.DeprecationWarning, e.apiVersion()+" "+e.Kind+" is deprecated")
	}
	return e
}

// leftoversAsked is how many objects are tried for one that tells its type.
const leftoversAsked = 100

// leftoverEndpoints serves objects that the API server could not, at the version of the first one: their CRD is gone
// or damaged, their API is switched off or removed, or they belong to another server.
func (st *state) leftoverEndpoints(ctx context.Context, resource *cluster.Resource) (endpoints []*endpoint, err error) {
	reader, hasObjects := query.NewReader(st.cluster, false), false
	err = st.cluster.Scan(ctx, source.Query{Prefix: resource.Folder, Limit: leftoversAsked}, func(entry cluster.Entry) error {
		if hasObjects = true; endpoints != nil {
			return nil
		}
		o := reader.Open(entry)
		if group, _ := cluster.SplitAPIVersion(o.APIVersion); o.Err != nil || group != resource.Group && resource.Type != report.Builtin {
			return nil //nolint:nilerr // the next object may tell the version
		}
		e := newEndpoint(resource, o.APIVersion, cmp.Or(resource.Kind, o.Kind))
		namespace, _ := resource.Split(entry.Key)
		if e.Namespaced = len(namespace) > 0; e.hasSoundNames() {
			endpoints = []*endpoint{e}
		}
		return nil
	})
	if hasObjects && endpoints == nil {
		st.unserved = append(st.unserved, resource.Name)
	}
	return endpoints, err
}
