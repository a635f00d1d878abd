package sandbox

import (
	"context"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/tools/cache"
)

// folder starts every key that upstream's storage asks for.
const folder = "/objects/"

// MaxObjectBytes is etcd's --max-request-bytes when nobody sets it.
const MaxObjectBytes = 1536 << 10

// storageOptions puts upstream's etcd3 storage over memoryEtcd.
type storageOptions struct{}

func (storageOptions) GetRESTOptions(resource kubeschema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	config := storagebackend.Config{Codec: unstructured.UnstructuredJSONScheme}
	return generic.RESTOptions{
		StorageConfig: config.ForResource(resource), Decorator: newStorage, ResourcePrefix: strings.TrimSuffix(folder, "/"),
		EnableGarbageCollection: true, DeleteCollectionWorkers: 1,
	}, nil
}

func newStorage(config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	// This client has no endpoint and no connection.
	client := &kubernetes.Client{Client: clientv3.NewCtxClient(context.Background()), Kubernetes: memoryEtcd{}}
	client.KV = noStream{}
	versioner := storage.APIObjectVersioner{}
	store, err := etcd3.New(client, nil, config.Codec, newObject, newList, "", prefix, config.GroupResource,
		identity.NewEncryptCheckTransformer(), etcd3.NewDefaultLeaseManagerConfig(), etcd3.NewDefaultDecoder(config.Codec, versioner), versioner)
	return store, func() {}, err
}

// noStream makes upstream list through memoryEtcd, as it does with an etcd before 3.7.
type noStream struct{ clientv3.KV }

func (noStream) GetStream(context.Context, string, ...clientv3.OpOption) (clientv3.GetStreamChan, error) {
	return nil, status.Error(codes.Unimplemented, "no range stream")
}

type storeKey struct{}

func withStore(ctx context.Context, store *Store) context.Context {
	return context.WithValue(ctx, storeKey{}, store)
}

func storeOf(ctx context.Context) *Store { return ctx.Value(storeKey{}).(*Store) }

// memoryEtcd is the part of etcd that the API server uses, on the Store of each request. It keeps no history.
type memoryEtcd struct{}

func keyValue(name string, e entry) *mvccpb.KeyValue {
	if e.json == nil {
		return nil
	}
	return &mvccpb.KeyValue{Key: []byte(folder + name), Value: e.json, ModRevision: e.revision}
}

func (memoryEtcd) Get(ctx context.Context, key string, _ kubernetes.GetOptions) (kubernetes.GetResponse, error) {
	store, name := storeOf(ctx), strings.TrimPrefix(key, folder)
	e, err := store.get(ctx, name)
	return kubernetes.GetResponse{KV: keyValue(name, e), Revision: store.revision()}, err
}

func (memoryEtcd) List(ctx context.Context, prefix string, options kubernetes.ListOptions) (kubernetes.ListResponse, error) {
	store := storeOf(ctx)
	list, err := kubernetes.ListResponse{Revision: store.revision()}, store.loadAll(ctx)
	for _, name := range slices.Sorted(maps.Keys(store.held)) {
		kv := keyValue(name, store.held[name])
		if kv == nil || !strings.HasPrefix(folder+name, prefix) || folder+name < options.Continue {
			continue
		}
		if list.Count++; options.Limit == 0 || list.Count <= options.Limit {
			list.Kvs = append(list.Kvs, kv)
		}
	}
	return list, err
}

func (m memoryEtcd) Count(ctx context.Context, prefix string, _ kubernetes.CountOptions) (int64, error) {
	list, err := m.List(ctx, prefix, kubernetes.ListOptions{})
	return list.Count, err
}

func (m memoryEtcd) OptimisticPut(ctx context.Context, key string, value []byte, revision int64, _ kubernetes.PutOptions,
) (kubernetes.PutResponse, error) {
	now, err := m.Get(ctx, key, kubernetes.GetOptions{})
	if err != nil || now.KV.GetModRevision() != revision {
		return kubernetes.PutResponse{KV: now.KV, Revision: now.Revision}, err
	}
	// An object that is larger already shows that this etcd has another limit.
	if len(value) > MaxObjectBytes && len(now.KV.GetValue()) <= MaxObjectBytes {
		return kubernetes.PutResponse{}, rpctypes.ErrRequestTooLarge
	}
	store := storeOf(ctx)
	store.write(strings.TrimPrefix(key, folder), value)
	return kubernetes.PutResponse{Succeeded: true, Revision: store.revision()}, nil
}

func (m memoryEtcd) OptimisticDelete(ctx context.Context, key string, revision int64, _ kubernetes.DeleteOptions,
) (kubernetes.DeleteResponse, error) {
	response, err := m.OptimisticPut(ctx, key, nil, revision, kubernetes.PutOptions{})
	return kubernetes.DeleteResponse(response), err
}
