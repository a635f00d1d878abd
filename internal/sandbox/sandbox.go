// Package sandbox answers requests for custom objects with the API server's own code, in memory.
//
// A Server is upstream's handler and its etcd3 storage, for one CRD. A Store is the stored objects of one
// resource, with the writes so far laid over them. Nothing reaches the source, and nothing listens.
//
//	server, err := sandbox.Start(crd, sandbox.Options{Release: c.Release().From})
//	store := sandbox.NewStore(c, resource)
//	answer, err := server.Do(ctx, store, sandbox.Request{Verb: sandbox.Merge, Version: "v1", Name: "red", Body: patch})
//
// The two are apart, so that one Store can go from today's CRD to the next, and one Server can try many
// forks of a Store. A refusal is an Answer; an error means that there is none.
//
// Starting takes tens of milliseconds, and a request about one. Admission and authorization do not run.
// A conversion webhook is called at Options.Webhook, and never where the CRD says. Answers are not masked:
// ask object.SecrecyOf before you show an object or a refusal, which may quote it.
package sandbox

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Options say which API server to stand for.
type Options struct {
	// Release is the oldest that the cluster may run, or 0 if that is not known.
	// Through 1.36, a plain write erases managedFields where it cannot update them.
	Release catalog.Release
	// Webhook is the HOST:PORT of the conversion webhook. Without it, no webhook is heard.
	Webhook string
	// Memory, if set, lets the Servers of one goroutine share that webhook's answers.
	Memory *Memory
	// ServeAll also answers for the versions that the CRD does not serve, to show what is stored at them.
	ServeAll bool
}

// Server is an API server for one CRD. It is for one goroutine at a time.
type Server struct {
	crd     *apiextensionsv1.CustomResourceDefinition
	handler http.Handler
	webhook *webhookTransport
}

// These are kube-apiserver's defaults.
const (
	requestTimeout  = time.Minute
	maxRequestBytes = 3 << 20
)

// Upstream logs each failed request.
var silenceLogs = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Start serves a CRD. It connects to nothing.
func Start(crd *schema.CRD, options Options) (*Server, error) {
	silenceLogs()
	definition, err := crd.V1()
	if err != nil {
		return nil, err
	}
	s := &Server{crd: definition, webhook: &webhookTransport{}}
	establish(definition, options.ServeAll)
	if crd.Webhook {
		if s.webhook, err = takeOverWebhook(definition, options); err != nil {
			return nil, err
		}
	}
	informer := fixedInformer{cache.NewSharedIndexInformer(&cache.ListWatch{}, definition, 0, nil)}
	if err := informer.Informer().GetIndexer().Add(definition); err != nil {
		return nil, err
	}
	// Discovery and the controller that establishes CRDs are never reached. With no static
	// schemas at all, upstream would type objects by guessing; it brings those that it needs.
	handler, err := apiserver.NewCustomResourceDefinitionHandler(nil, nil, informer, http.HandlerFunc(notServed),
		storageOptions{}, ownerEraser{s, options.Release}, nil, nil, s.webhook.configure, 1,
		authorizerfactory.NewAlwaysAllowAuthorizer(), requestTimeout, requestTimeout, map[string]*spec.Schema{}, maxRequestBytes)
	if err != nil {
		return nil, err
	}
	s.handler = handler
	// This compiles the CRD, which a request would do with no word of why it failed.
	err = withoutPanic(func() error {
		_, err := handler.GetCustomResourceListerCollectionDeleter(definition)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the API server's code cannot serve CRD %s: %w", crd.Name, err)
	}
	return s, nil
}

// establish gives a CRD the status that upstream's controllers would.
func establish(crd *apiextensionsv1.CustomResourceDefinition, serveAll bool) {
	crd.UID, crd.Status.AcceptedNames = "sandbox", crd.Spec.Names
	crd.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{
		{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue},
	}
	for i := range crd.Spec.Versions {
		crd.Spec.Versions[i].Served = crd.Spec.Versions[i].Served || serveAll
	}
}

func notServed(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "the server could not find the requested resource", http.StatusNotFound)
}

// fixedInformer is never started, so it holds what is put into it.
type fixedInformer struct{ informer cache.SharedIndexInformer }

func (f fixedInformer) Informer() cache.SharedIndexInformer { return f.informer }

func (f fixedInformer) Lister() listers.CustomResourceDefinitionLister {
	return listers.NewCustomResourceDefinitionLister(f.informer.GetIndexer())
}

// withoutPanic is for upstream's code, which trusts that a CRD was validated. A panic's text may quote an object.
func withoutPanic(run func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the API server's code panics")
		}
	}()
	return run()
}
