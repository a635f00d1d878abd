package serve

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdopenapi "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	apiopenapi "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/cached"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	generated "k8s.io/kubernetes/pkg/generated/openapi"

	"github.com/etcdscope/etcdscope/internal/builtin"
)

// openAPI describes the served kinds. Each document is built when it is first asked for, and lacks
// any CRD whose schema cannot be read.
type openAPI struct {
	state *state
	index handler3.OpenAPIV3Discovery
	v3    *handler3.OpenAPIService
	v2    *http.ServeMux
}

const v3Path = "/openapi/v3"

func newOpenAPI(st *state) *openAPI {
	o := &openAPI{state: st, v3: handler3.NewOpenAPIService(), v2: http.NewServeMux()}
	// Upstream's index has a hash of each document, and so would build them all.
	o.index.Paths = map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}
	for gv := range st.versions {
		o.index.Paths[prefixOf(gv)] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: v3Path + "/" + prefixOf(gv)}
		o.v3.UpdateGroupVersionLazy(prefixOf(gv), once(func() (*spec3.OpenAPI, error) { return o.buildV3(gv) }))
	}
	handler.NewOpenAPIServiceLazy(once(o.buildV2)).RegisterOpenAPIVersionedService("/openapi/v2", o.v2)
	return o
}

func once[T any](build func() (T, error)) cached.Value[T] {
	return cached.Once(cached.Func(func() (T, string, error) {
		document, err := build()
		return document, "never changes", err
	}))
}

func (o *openAPI) serve(w http.ResponseWriter, r *http.Request, path string) {
	_, isDocument := o.index.Paths[strings.TrimPrefix(path, v3Path+"/")]
	switch {
	case r.URL.Path == "/openapi/v2":
		o.v2.ServeHTTP(w, r)
	case path == v3Path:
		responsewriters.WriteRawJSON(http.StatusOK, o.index, w)
	case isDocument:
		o.v3.HandleGroupVersion(w, r)
	default:
		fail(w, r, errNoPath)
	}
}

var namer = sync.OnceValue(func() *apiopenapi.DefinitionNamer { return apiopenapi.NewDefinitionNamer(builtin.Scheme()) })

func (o *openAPI) info() *spec.Info {
	return &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: o.state.version().GitVersion}}
}

// typeNames returns the names of the Go types of the built-in endpoints, and of their lists.
func typeNames(endpoints []*endpoint) (names []string) {
	for _, e := range endpoints {
		if e.typed {
			names = append(names, util.GetCanonicalTypeName(e.empty(e.Kind)), util.GetCanonicalTypeName(e.empty(e.listKind)))
		}
	}
	return names
}

func (o *openAPI) buildV3(gv kubeschema.GroupVersion) (*spec3.OpenAPI, error) {
	endpoints := o.state.versions[gv]
	config := &common.OpenAPIV3Config{Info: o.info(), GetDefinitions: generated.GetOpenAPIDefinitions, GetDefinitionName: namer().GetDefinitionName}
	schemas, err := builder3.BuildOpenAPIDefinitionsForResources(config, typeNames(endpoints)...)
	if err != nil {
		return nil, err
	}
	document := &spec3.OpenAPI{Version: "3.0.0", Info: o.info(), Paths: &spec3.Paths{Paths: map[string]*spec3.Path{}}, Components: &spec3.Components{Schemas: schemas}}
	for _, e := range endpoints {
		if custom, err := fromCRD(e, crdopenapi.BuildOpenAPIV3, crdopenapi.Options{IncludeSelectableFields: true}); err == nil {
			maps.Copy(schemas, custom.Components.Schemas)
		} else if !e.typed {
			continue
		}
		// kubectl finds a resource's kind by its path.
		list := &spec3.Operation{OperationProps: spec3.OperationProps{Responses: &spec3.Responses{ResponsesProps: spec3.ResponsesProps{
			StatusCodeResponses: map[int]*spec3.Response{http.StatusOK: {ResponseProps: spec3.ResponseProps{Description: "OK"}}},
		}}}}
		list.AddExtension("x-kubernetes-action", "list")
		list.AddExtension("x-kubernetes-group-version-kind", map[string]string{"group": gv.Group, "version": gv.Version, "kind": e.Kind})
		document.Paths.Paths["/"+prefixOf(gv)+"/"+e.Name] = &spec3.Path{PathProps: spec3.PathProps{Get: list}}
	}
	return document, nil
}

// buildV2 is for kubectl before 1.27, and for clients that validate a file before they send it.
func (o *openAPI) buildV2() (*spec.Swagger, error) {
	endpoints := slices.Collect(maps.Values(o.state.endpoints))
	config := &common.Config{Info: o.info(), GetDefinitions: generated.GetOpenAPIDefinitions, GetDefinitionName: namer().GetDefinitionName}
	document, err := builder.BuildOpenAPIDefinitionsForResources(config, typeNames(endpoints)...)
	if err != nil {
		return nil, err
	}
	for _, e := range endpoints {
		options := crdopenapi.Options{V2: true, StripValueValidation: true, StripNullable: true, IncludeSelectableFields: true}
		if custom, err := fromCRD(e, crdopenapi.BuildOpenAPIV2, options); err == nil {
			maps.Copy(document.Definitions, custom.Definitions)
		}
	}
	return document, nil
}

func fromCRD[T any](e *endpoint, build func(*apiextensionsv1.CustomResourceDefinition, string, crdopenapi.Options) (*T, error), options crdopenapi.Options) (*T, error) {
	crd, err := e.resource.CRD()
	if err != nil {
		return nil, err
	}
	if crd.Version(e.kind.Version) == nil {
		return nil, errors.New("the CRD lacks the version")
	}
	definition, err := crd.V1()
	if err != nil {
		return nil, err
	}
	return build(definition, e.kind.Version, options)
}
