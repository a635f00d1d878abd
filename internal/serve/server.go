// Package serve answers the Kubernetes API from a store, read-only and on loopback. It dials nothing.
// Requests pass k8s.io/apiserver's own handlers, so formats and errors are those of kube-apiserver.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// The bounds of a request. The first three are kube-apiserver's.
const (
	requestTimeout = time.Minute
	watchTimeout   = 30 * time.Minute // and up to twice that
	maxBodyBytes   = 3 << 20
	headerTimeout  = 10 * time.Second
)

// Server is a running API.
type Server struct {
	target cluster.Target
	reveal bool
	first  report.Source

	credentials *credentials
	address     string
	http        *http.Server
	failed      chan error
	budget      *budget

	// lifetime ends with Close, which then waits for running, because requests read the store's memory.
	lifetime context.Context
	stop     context.CancelFunc
	running  sync.RWMutex

	state      atomic.Pointer[state]
	renewing   sync.Mutex
	incomplete atomic.Bool
}

// Upstream's handlers log to standard error, which is the client's terminal.
var silenceLogs = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Start reads the store once, for its resources and its time, and then listens on a free port of 127.0.0.1.
func Start(ctx context.Context, target cluster.Target, reveal bool) (*Server, error) {
	silenceLogs()
	first, err := openState(ctx, target)
	if err != nil {
		return nil, err
	}
	target.Progress = nil
	s := &Server{target: target, reveal: reveal, first: first.source, failed: make(chan error, 1), budget: newBudget()}
	s.state.Store(first)
	if s.credentials, err = newCredentials(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, fault.WithHint(err, "serve needs the loopback interface")
	}
	s.address = listener.Addr().String()
	s.lifetime, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.http = &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return s.lifetime }, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{s.credentials.certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: headerTimeout, IdleTimeout: 2 * requestTimeout,
		// A stream's deadline does not end a write to a process that is suspended.
		HTTP2: &http.HTTP2Config{WriteByteTimeout: 2 * patience},
	}
	go func() { s.failed <- s.http.ServeTLS(listener, "", "") }()
	return s, nil
}

const loopback = "127.0.0.1"

// Source describes the store as it was at the start.
func (s *Server) Source() report.Source { return s.first }

// Unserved names the resources that discovery lacks, as neither a CRD nor any of their objects can be read.
func (s *Server) Unserved() []string { return s.state.Load().unserved }

// Failed tells why the server stopped listening.
func (s *Server) Failed() <-chan error { return s.failed }

// Incomplete reports whether any answer lacked an object, or gave one unconverted. Not every client shows warnings.
func (s *Server) Incomplete() bool { return s.incomplete.Load() }

// Close ends all requests. When it returns, the store is no longer in use.
func (s *Server) Close() {
	s.stop()
	_ = s.http.Close() // it can only fail to close a listener that is of no more use
	s.running.Lock()
}

// withState runs read, and once more on the newest revision if a live etcd has compacted the one that is served.
func withState[T any](s *Server, read func(*state) (T, error)) (T, error) {
	current := s.state.Load()
	result, err := source.Checked(func() (T, error) { return read(current) })
	if !errors.Is(err, source.ErrCompacted) {
		return result, err
	}
	if current, err = s.renew(current); err != nil {
		return result, err
	}
	return read(current)
}

func (s *Server) renew(compacted *state) (*state, error) {
	if s.target.Revision != 0 {
		return nil, statusError(http.StatusGone, "Gone", fmt.Sprintf("etcd has compacted revision %d; to keep a revision, save it with `%s` and serve that",
			s.target.Revision, s.target.Flags.Newest().Etcdscope("snapshot", "OUT.db")))
	}
	s.renewing.Lock()
	defer s.renewing.Unlock()
	if current := s.state.Load(); current != compacted {
		return current, nil
	}
	next, err := openState(s.lifetime, s.target)
	if err != nil {
		return nil, err
	}
	s.state.Store(next)
	close(compacted.replaced)
	return next, nil
}
