package tui

import (
	"context"
	"errors"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/analysis/review"
	"github.com/etcdscope/etcdscope/internal/cluster"
)

// reading is the store at one revision, with its audit. Jobs share it.
type reading struct {
	stores  Stores
	cluster *cluster.Cluster
	audit   *audit.Result
	names   []string // what the prompt completes

	compared atomic.Pointer[compare.Result] // all of it with BEFORE, once that was asked for
}

// compare compares resources with BEFORE; none is all.
func (r *reading) compare(ctx context.Context, resources []*cluster.Resource) (*compare.Result, error) {
	if result := r.compared.Load(); result != nil {
		return result, nil
	}
	before, err := r.before(ctx)
	if err != nil {
		return nil, err
	}
	result, err := compare.Stores(ctx, before, r.cluster, compare.Options{Resources: resources})
	if err == nil && resources == nil {
		r.compared.Store(result)
	}
	return result, err
}

func (r *reading) before(ctx context.Context) (*cluster.Cluster, error) {
	before, err := cluster.OpenBefore(ctx, r.stores.Before)
	if err != nil {
		return nil, refusal{err}
	}
	return before, nil
}

// progress is how far the running scan is.
type progress struct{ done, total atomic.Int64 }

func (p *progress) set(done, total int64) {
	p.done.Store(done)
	p.total.Store(total)
}

var errCancelled = errors.New("the scan was cancelled")

func (m *model) openStores() {
	// The stores outlive the job, so they get the model's context.
	start(m, &m.opening, func(context.Context) (Stores, error) { return m.open(m.ctx) }, func(stores Stores, err error) {
		if err != nil {
			m.end(err)
			return
		}
		stores.Now.Progress = m.progress.set
		m.stores = stores
		m.read()
	})
}

// read audits the store anew. Until that has worked, the screens keep the last reading.
func (m *model) read() {
	stores := m.stores
	m.progress.set(0, 0)
	start(m, &m.scanning, func(ctx context.Context) (*reading, error) { return newReading(ctx, stores) }, func(r *reading, err error) {
		switch m.failure = err; {
		case err == nil:
			m.reading = r
		case m.reading == nil && !stores.Live:
			m.end(err)
		}
	})
}

func newReading(ctx context.Context, stores Stores) (*reading, error) {
	return cluster.Read(ctx, stores.Now, func(c *cluster.Cluster) (*reading, error) {
		result, err := review.Audit(ctx, c, audit.Options{Objects: true, CrossChecks: true})
		if err != nil {
			return nil, err
		}
		known, err := c.Known(ctx)
		return &reading{stores: stores, cluster: c, audit: result, names: completions(known)}, err
	})
}

func (m *model) end(err error) {
	m.fatal = err
	m.command(tea.Quit)
}
