package serve

import (
	"context"
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/source"
)

// watcher sends a watch's initial events, and is then quiet: nothing changes at one revision.
type watcher struct {
	*cursor
	events chan watch.Event
	stop   context.CancelFunc

	first    []runtime.Object
	bookmark runtime.Object // ends the initial events, if the client wants that
	expired  error          // is all that a watch from an older revision gets
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher) Stop()                          { w.stop() }

// Watch reads one page before it returns, because warnings are headers, and no header can follow an event.
func (r *reader) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	w, err := withState(r.server, func(st *state) (*watcher, error) { return r.newWatcher(ctx, st, options) })
	if err != nil {
		return nil, asStatus(err)
	}
	r.server.warn(ctx, w.state, w.resource, &w.remarks)
	ctx, w.stop = context.WithCancel(ctx)
	r.sending.Go(func() {
		defer close(w.events)
		err := w.run(ctx, r.server)
		w.share.release()
		if ctx.Err() == nil {
			status := asStatus(err).(apierrors.APIStatus).Status()
			w.send(ctx, watch.Error, &status)
		}
	})
	return w, nil
}

func (r *reader) newWatcher(ctx context.Context, st *state, options *internalversion.ListOptions) (*watcher, error) {
	from, err := st.checkVersion(options.ResourceVersion)
	if err != nil {
		return nil, err
	}
	w := &watcher{events: make(chan watch.Event)}
	if w.cursor, err = r.newCursor(ctx, st, options); err != nil {
		return nil, err
	}
	if !ptr.Deref(options.SendInitialEvents, from == 0) {
		if w.done = true; from != 0 && from < st.source.Revision {
			w.expired = st.errExpired(from)
		}
		return w, nil
	}
	if options.AllowWatchBookmarks {
		bookmark := r.endpoint.empty(r.endpoint.Kind).(object.Item)
		bookmark.SetResourceVersion(strconv.FormatInt(st.source.Revision, 10))
		bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		w.bookmark = bookmark
	}
	w.first, err = w.page(ctx, maxPageItems, maxPageBytes)
	return w, err
}

// run returns why the watch ends. A client that hears "expired" lists again.
func (w *watcher) run(ctx context.Context, s *Server) error {
	if w.expired != nil {
		return w.expired
	}
	items := w.first
	for w.first = nil; ; {
		for _, item := range items {
			w.share.whileSending(func() { w.send(ctx, watch.Added, item) })
		}
		clear(items)
		w.share.release()
		if w.done {
			break
		}
		var err error
		items, err = source.Checked(func() ([]runtime.Object, error) { return w.page(ctx, maxPageItems, 0) })
		switch {
		case errors.Is(err, source.ErrCompacted):
			return w.state.errExpired(w.state.source.Revision)
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		}
	}
	s.noteGaps(&w.remarks)
	if w.bookmark != nil {
		w.send(ctx, watch.Bookmark, w.bookmark)
	}
	select {
	case <-w.state.replaced:
		return s.state.Load().errExpired(w.state.source.Revision)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *watcher) send(ctx context.Context, what watch.EventType, item runtime.Object) {
	select {
	case w.events <- watch.Event{Type: what, Object: item}:
	case <-ctx.Done():
	}
}
