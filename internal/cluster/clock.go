package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Clock is the store's own time: that of its newest write with a believable stamp. etcd records no time, and this
// machine's would give an old snapshot another answer every day. The zero value knows no time.
type Clock struct {
	now int64
	// renewed is the renewTime of a Lease of the control plane, if no believable write came after it.
	renewed int64
}

// ClockAt returns a clock that shows a time.
func ClockAt(now time.Time) Clock { return Clock{now: now.Unix()} }

// Now returns the time, in UTC, and whether any object told it.
func (c Clock) Now() (now time.Time, known bool) { return utc(c.now), c.now > 0 }

// ByLease returns the clock as the control plane's last Lease has it, where that is later. The API server's stamp then
// does not confirm it, so it is for a warning that says so, and never for a verdict.
func (c Clock) ByLease() (_ Clock, unconfirmed bool) {
	if c.renewed > c.now+maxDelay {
		return Clock{now: c.renewed}, true
	}
	return c, false
}

// Since returns how long ago a time in Unix seconds was. It is negative if no time is known.
func (c Clock) Since(seconds int64) time.Duration { return utc(c.now).Sub(utc(seconds)) }

const (
	// newestAsked is how many of the newest records of a state are read for its time.
	newestAsked = 200
	// smallStore is the revision up to which a store has so few keys that it is quick to look at them all.
	smallStore = 10_000
)

// clockOnce keeps a cluster's clock once it has been read.
type clockOnce struct {
	sync.Mutex
	clock *Clock
}

// Clock returns the store's time. Only the first call reads the store.
func (c *Cluster) Clock(ctx context.Context) (Clock, error) {
	c.once.Lock()
	defer c.once.Unlock()
	if c.ThroughAPI {
		return ClockAt(time.Now()), nil // the stamps would take a list of everything
	}
	if c.once.clock == nil {
		stamps, err := c.newestStamps(ctx)
		if err != nil {
			return Clock{}, err
		}
		c.once.clock = &Clock{}
		if kept := believable(stamps); len(kept) > 0 {
			last := kept[len(kept)-1]
			c.once.clock = &Clock{now: last.time, renewed: last.renewed}
		}
	}
	return *c.once.clock, nil
}

// ClockOf returns the store's time as it was at an earlier revision.
func (c *Cluster) ClockOf(ctx context.Context, revision int64) (_ Clock, err error) {
	if revision == c.View.Revision() {
		return c.Clock(ctx)
	}
	then := *c
	then.once = &clockOnce{}
	if then.View, err = c.Store.At(ctx, revision); err != nil {
		return Clock{}, err
	}
	return then.Clock(ctx)
}

// LeasesAreSilent reports whether the control plane has Leases here, and has renewed none for very many revisions.
// That is so after a restore that raised the revision, and where something else fills the store.
func (c *Cluster) LeasesAreSilent(ctx context.Context) (bool, error) {
	var newest int64
	err := c.View.Scan(ctx, source.Query{Prefix: c.systemLeases(), KeysOnly: true}, source.Each(func(record source.Record) error {
		newest = max(newest, record.ModRevision)
		return nil
	}))
	return newest > 0 && newest <= c.View.Revision()-smallStore, err
}

func (c *Cluster) systemLeases() string {
	return c.Named("leases.coordination.k8s.io").FolderOf(metav1.NamespaceSystem)
}

func (c *Cluster) newestStamps(ctx context.Context) (stamps []stamp, err error) {
	decoder, seen := c.Decoder(), map[string]bool{}
	read := source.Each(func(record source.Record) error {
		seen[string(record.Key)] = true
		stamps = append(stamps, stateStamp(int32(len(stamps)), record, decoder.Peek(record.Key, record.Value).Stamps()))
		return nil
	})
	if err := c.View.Scan(ctx, source.Query{Prefix: c.systemLeases()}, read); err != nil {
		return nil, err
	}
	// Where the control plane runs, its Leases are enough.
	revision := c.View.Revision()
	fresh := func(s stamp) bool { return s.confirmed && s.revision > revision-smallStore }
	if revision > smallStore && slices.ContainsFunc(stamps, fresh) {
		return stamps, nil
	}
	keys, err := c.newestKeys(ctx)
	for _, key := range keys {
		if err == nil && !seen[key] {
			err = c.View.Scan(ctx, source.Query{Key: key}, read)
		}
	}
	return stamps, err
}

func (c *Cluster) newestKeys(ctx context.Context) (keys []string, err error) {
	type written struct {
		key      string
		revision int64
	}
	var newest []written
	var oldestKept int64
	trim := func() {
		slices.SortStableFunc(newest, func(a, b written) int { return cmp.Compare(b.revision, a.revision) })
		if len(newest) > newestAsked {
			newest = newest[:newestAsked]
			oldestKept = newest[newestAsked-1].revision
		}
	}
	err = c.View.Scan(ctx, source.Query{Prefix: c.Prefixes[0] + "/", KeysOnly: true}, source.Each(func(record source.Record) error {
		if record.ModRevision > oldestKept {
			newest = append(newest, written{string(record.Key), record.ModRevision})
		}
		if len(newest) == 2*newestAsked {
			trim()
		}
		return nil
	}))
	trim()
	for _, w := range newest {
		keys = append(keys, w.key)
	}
	return keys, err
}
