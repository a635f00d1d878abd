package schema

import (
	"sync"
	"sync/atomic"
)

// lazySchema is compiled when it is needed, and let go once enough others have been.
type lazySchema struct {
	compile func() (*compiled, error)
	held    atomic.Pointer[func() (*compiled, error)]
}

// recent has the schemas that were compiled last. One can take megabytes. Work goes through a store
// in key order, so a few are enough however many CRDs there are.
var recent struct {
	count   atomic.Uint64
	schemas [32]atomic.Pointer[lazySchema]
}

func (l *lazySchema) get() (*compiled, error) {
	if held := l.held.Load(); held != nil {
		return (*held)()
	}
	once := sync.OnceValues(l.compile)
	if !l.held.CompareAndSwap(nil, &once) {
		return l.get()
	}
	place := &recent.schemas[recent.count.Add(1)%uint64(len(recent.schemas))]
	if oldest := place.Swap(l); oldest != nil {
		oldest.held.Store(nil)
	}
	return once()
}
