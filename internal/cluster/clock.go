package cluster

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Clock is the store's own time: the newest that its objects tell. etcd records no time, and this
// machine's would give an old snapshot another answer every day. The zero value knows no time.
type Clock struct{ newest int64 }

// Observe moves the clock forward to what a value of a Kubernetes resource tells.
func (c *Clock) Observe(value *decode.Value) {
	if value.Err != nil {
		return
	}
	c.newest = max(c.newest, value.Meta.Created)
	// A quiet cluster creates nothing, but its control plane renews these every few seconds.
	if value.Kind == "Lease" && string(value.Meta.Namespace) == metav1.NamespaceSystem {
		lease, _, _ := value.Object() // one that is unreadable tells no time
		renewed, _, _ := unstructured.NestedString(lease, "spec", "renewTime")
		if at, err := time.Parse(time.RFC3339, renewed); err == nil {
			c.newest = max(c.newest, at.Unix())
		}
	}
}

// LeaseClock reads only the control plane's leases. That is quick, and as good where it runs.
func (c *Cluster) LeaseClock(ctx context.Context) (clock Clock, err error) {
	decoder, folder := c.Decoder(), c.Named("leases.coordination.k8s.io").FolderOf(metav1.NamespaceSystem)
	err = c.View.Scan(ctx, source.Query{Prefix: folder}, source.Each(func(record source.Record) error {
		clock.Observe(decoder.Read(record.Key, record.Value))
		return nil
	}))
	return clock, err
}

// Merge moves the clock forward to another.
func (c *Clock) Merge(other Clock) { c.newest = max(c.newest, other.newest) }

// Now returns the time, in UTC, and whether any object told it.
func (c Clock) Now() (now time.Time, known bool) { return time.Unix(c.newest, 0).UTC(), c.newest > 0 }

// Since returns how long ago a time in Unix seconds was. It is negative if no time is known.
func (c Clock) Since(seconds int64) time.Duration {
	return time.Unix(c.newest, 0).Sub(time.Unix(seconds, 0))
}

// Clock reads every object's metadata for the time. A walk that reads them anyway can Observe instead.
func (c *Cluster) Clock(ctx context.Context) (clock Clock, err error) {
	newWorker := func() func([]Entry) (Clock, error) {
		decoder := c.Decoder()
		return func(entries []Entry) (own Clock, _ error) {
			for _, entry := range entries {
				if entry.Resource != nil {
					own.Observe(decoder.Peek(entry.Key, entry.Value))
				}
			}
			return own, nil
		}
	}
	err = Map(ctx, c, "", newWorker, func(own Clock) error {
		clock.Merge(own)
		return nil
	})
	return clock, err
}
