package cluster

import (
	"context"
	"time"

	"github.com/etcdscope/etcdscope/internal/decode"
)

// Clock is the store's own time: the newest that its objects tell. etcd records no time, and this
// machine's would give an old snapshot another answer every day. The zero value knows no time.
type Clock struct{ newest int64 }

// Observe moves the clock forward to what a value of a Kubernetes resource tells.
func (c *Clock) Observe(value *decode.Value) {
	if value.Err == nil {
		c.newest = max(c.newest, value.Meta.Created)
	}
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
