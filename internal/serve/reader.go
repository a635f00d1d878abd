package serve

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/source"
)

// reader is the storage that upstream's handlers read, for one request.
type reader struct {
	server   *Server
	endpoint *endpoint
	table    *registry.Table
	share    *share
	// sending waits for a watch's goroutine.
	sending sync.WaitGroup
}

// in returns the endpoint's resource in a state, which may be newer than the one that the request began in.
func (r *reader) in(st *state) (*cluster.Resource, error) {
	if e := st.endpoints[r.endpoint.path()]; e != nil && e.typed == r.endpoint.typed {
		return e.resource, nil
	}
	return nil, errNoPath
}

// namespace returns the request's namespace. The path of a Namespace has one too, which is no part of its key.
func (r *reader) namespace(ctx context.Context) string {
	if !r.endpoint.Namespaced {
		return ""
	}
	return request.NamespaceValue(ctx)
}

// Get reads one object.
func (r *reader) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	if faults := content.IsPathSegmentName(name); len(faults) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("Name parameter invalid: %q: %s", name, strings.Join(faults, ";")))
	}
	item, err := withState(r.server, func(st *state) (runtime.Object, error) {
		resource, err := r.in(st)
		if err != nil {
			return nil, err
		}
		if _, err := st.checkVersion(options.ResourceVersion); err != nil {
			return nil, err
		}
		remarks := &remarks{}
		defer r.server.warn(ctx, st, resource, remarks)
		record, found, err := source.Get(ctx, st.cluster.View, resource.Key(r.namespace(ctx), name))
		if err != nil {
			return nil, err
		} else if !found {
			return nil, apierrors.NewNotFound(r.endpoint.path().GroupResource(), name)
		}
		served, err := query.NewReader(st.cluster, r.server.reveal).Serve(cluster.Entry{Record: record, Resource: resource}, r.endpoint.apiVersion())
		if err != nil {
			return nil, fmt.Errorf("%s %s is in etcd, but %w", resource.Name, name, err)
		}
		remarks.note(name, served)
		return served.Item, nil
	})
	return item, asStatus(err)
}

// checkVersion parses a resourceVersion, and refuses one from the future.
func (st *state) checkVersion(resourceVersion string) (revision int64, err error) {
	asked, err := storage.APIObjectVersioner{}.ParseResourceVersion(resourceVersion)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %v", err))
	}
	if current := uint64(st.source.Revision); asked > current {
		return 0, storage.NewTooLargeResourceVersionError(asked, current, 0)
	}
	return int64(asked), nil
}

func (st *state) errExpired(asked int64) *apierrors.StatusError {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", asked, st.source.Revision))
}

// NewList returns an empty list.
func (r *reader) NewList() runtime.Object { return r.endpoint.empty(r.endpoint.listKind) }

// List reads one page, or all objects if the client sets no limit.
func (r *reader) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	list, err := withState(r.server, func(st *state) (runtime.Object, error) {
		c, err := r.newCursor(ctx, st, options)
		if err != nil {
			return nil, err
		}
		if err := c.resume(options); err != nil {
			return nil, err
		}
		items, err := c.page(ctx, int(min(options.Limit, maxPageItems)), maxPageBytes)
		if err != nil {
			return nil, err
		}
		r.server.warn(ctx, st, c.resource, &c.remarks)
		return r.asList(items, c)
	})
	return list, asStatus(err)
}

func (r *reader) asList(items []runtime.Object, c *cursor) (runtime.Object, error) {
	if r.endpoint.typed {
		for _, item := range items {
			item.GetObjectKind().SetGroupVersionKind(kubeschema.GroupVersionKind{}) // a list's items do not repeat it
		}
	}
	list := r.NewList()
	token, revision := "", c.state.source.Revision
	if !c.done {
		// Upstream's token holds the key as text, and refuses one that is no clean path.
		token, _ = storage.EncodeContinue("/"+url.PathEscape(c.keys.From[len(c.keys.Prefix):]), "/", revision)
	}
	list.(metav1.ListInterface).SetContinue(token)
	list.(metav1.ListInterface).SetResourceVersion(strconv.FormatInt(revision, 10))
	return list, meta.SetList(list, items)
}

// resume checks the revision that a list asks for, and moves the cursor to where the last page ended.
func (c *cursor) resume(options *internalversion.ListOptions) error {
	exact, from, err := storage.ValidateListOptions("", storage.APIObjectVersioner{}, storage.ListOptions{
		ResourceVersion: options.ResourceVersion, ResourceVersionMatch: options.ResourceVersionMatch, Recursive: true,
		Predicate: storage.SelectionPredicate{Limit: options.Limit, Continue: options.Continue},
	})
	if err != nil {
		return err
	}
	if _, err := c.state.checkVersion(options.ResourceVersion); err != nil {
		return err
	}
	if exact != 0 && exact != c.state.source.Revision {
		return c.state.errExpired(exact)
	}
	if from, err = url.PathUnescape(from); err != nil {
		return apierrors.NewBadRequest("invalid continue token: " + storage.ErrGenericInvalidKey.Error())
	}
	c.keys.From = c.keys.Prefix + from
	return nil
}

var errListTooLarge = statusError(http.StatusRequestEntityTooLarge, metav1.StatusReasonRequestEntityTooLarge,
	fmt.Sprintf("the list has more than %d MiB; ask for it in pages, with limit or kubectl's --chunk-size, or for one namespace", maxListBytes>>20))
