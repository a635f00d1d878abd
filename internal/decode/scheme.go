package decode

import (
	"reflect"
	"sync"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apidiscoveryv2beta1 "k8s.io/api/apidiscovery/v2beta1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"

	"github.com/etcdscope/etcdscope/internal/builtin"
)

// builtinKinds holds each kind that we have a Go type for. They come from kube-apiserver's scheme, since client-go's
// lacks APIService and would be a second one to build at start. CustomResourceDefinition is left to package schema.
var builtinKinds = sync.OnceValue(func() map[TypeName]*kind {
	kinds := map[TypeName]*kind{
		{"storagemigration.k8s.io/v1alpha1", migrationKind}: newKind(reflect.TypeFor[alphaMigration](), true),
		// kube-apiserver answers with these, but never decodes them.
		{"apidiscovery.k8s.io/v2", "APIGroupDiscovery"}:      newKind(reflect.TypeFor[apidiscoveryv2.APIGroupDiscovery](), true),
		{"apidiscovery.k8s.io/v2beta1", "APIGroupDiscovery"}: newKind(reflect.TypeFor[apidiscoveryv2beta1.APIGroupDiscovery](), true),
	}
	for name, goType := range builtin.Scheme().AllKnownTypes() {
		if name.Group != apiextensions.GroupName && reflect.PointerTo(goType).Implements(reflect.TypeFor[unmarshaler]()) {
			kinds[TypeName{name.GroupVersion().String(), name.Kind}] = newKind(goType, true)
		}
	}
	return kinds
})
