package policy

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/client-go/tools/cache"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// params holds the stored objects among which a binding finds its parameters. To upstream it is an informer.
type params struct {
	objects cache.Indexer
	scope   meta.RESTScope
	// secret is set if any of them is.
	secret bool
	// unknownKind is the API server's error for a paramKind that it does not serve.
	unknownKind error
	coverage    report.Coverage
}

func (p *params) Lister() cache.GenericLister {
	return cache.NewGenericLister(p.objects, kubeschema.GroupResource{})
}

func (p *params) Informer() cache.SharedIndexInformer { return synced{} }

// synced answers the one question that upstream has for an informer.
type synced struct{ cache.SharedIndexInformer }

func (synced) HasSynced() bool { return true }

func (s *Set) paramsOf(ctx context.Context, p *validatingPolicy, binding *validating.PolicyBinding) (*params, error) {
	if found := p.params[binding.Name]; found != nil {
		return found, nil
	}
	byNamespace := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	found := &params{objects: cache.NewIndexer(cache.MetaNamespaceKeyFunc, byNamespace)}
	if p.Spec.ParamKind == nil {
		return found, nil
	}
	if p.params == nil {
		p.params = map[string]*params{}
	}
	p.params[binding.Name] = found
	kind := kubeschema.FromAPIVersionAndKind(p.Spec.ParamKind.APIVersion, p.Spec.ParamKind.Kind)
	resource, err := s.resourceOf(ctx, kind, found)
	ref := binding.Spec.ParamRef
	if resource == nil || ref == nil {
		return found, err
	}
	prefix := ref.Name
	found.scope = meta.RESTScopeRoot
	if resource.Namespaced {
		found.scope, prefix = meta.RESTScopeNamespace, ref.Namespace+"/"+ref.Name
	}
	items, coverage, err := s.served(ctx, resource, p.Spec.ParamKind.APIVersion, prefix)
	if err != nil {
		return nil, err
	}
	found.coverage = coverage
	for _, item := range items {
		found.secret = found.secret || item.secret
		if err := found.objects.Add(item.Item); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// resourceOf returns the resource that serves a paramKind. Where there is none, it tells found why.
func (s *Set) resourceOf(ctx context.Context, kind kubeschema.GroupVersionKind, found *params) (*cluster.Resource, error) {
	known, err := s.cluster.Known(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(known, func(r *cluster.Resource) bool { return r.Group == kind.Group && r.Kind == kind.Kind && !r.Internal })
	if at >= 0 {
		switch crd, err := known[at].CRD(); {
		case known[at].Type == report.Builtin, err == nil && VersionsOf(crd)[kind.Version]:
			return known[at], nil
		case err == nil:
			found.unknownKind = fmt.Errorf("failed to find resource referenced by paramKind: '%v'", kind)
			return nil, nil
		}
	}
	// An aggregated API may serve it, or the same release may bring its CRD.
	why := fmt.Sprintf("a policy on CRDs takes parameters of kind %s, which the store does not define", kind.Kind)
	found.coverage.Add(report.Gap{Cause: report.NotInSource, Why: why})
	return nil, nil
}
