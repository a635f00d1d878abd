package serve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Sizes are of stored values. A typed object takes up to five times that in memory.
const (
	stepRecords = 1000
	stepBytes   = 4 << 20
	stepJobs    = 32

	// A page may end before its limit: when it is this large, when a selector has passed over this much, or when the budget is full.
	maxPageBytes   = 16 << 20
	maxSearchBytes = 128 << 20
	maxPageItems   = math.MaxInt32
	// maxListBytes bounds a list without a limit, which may not end early.
	maxListBytes = 128 << 20
)

// cursor goes through the objects that a list or a watch selects, in key order.
type cursor struct {
	state    *state
	resource *cluster.Resource
	endpoint *endpoint
	matcher  *query.Matcher
	share    *share

	keys    source.Query
	done    bool
	remarks remarks
	// searchedBytes counts all values that were read for this page, and keptBytes those that matched.
	searchedBytes, keptBytes int
}

func (r *reader) newCursor(ctx context.Context, st *state, options *internalversion.ListOptions) (*cursor, error) {
	resource, err := r.in(st)
	if err != nil {
		return nil, err
	}
	selection := query.Of(r.namespace(ctx), resource)
	selection.APIVersion, selection.Reveal = r.endpoint.apiVersion(), r.server.reveal
	if options.LabelSelector != nil && !options.LabelSelector.Empty() {
		selection.Labels = options.LabelSelector
	}
	if options.FieldSelector != nil && !options.FieldSelector.Empty() {
		selection.Fields = options.FieldSelector
	}
	c := &cursor{state: st, resource: resource, endpoint: r.endpoint, share: r.share}
	if c.matcher, err = selection.Matcher(); err != nil {
		return nil, apierrors.NewBadRequest(strings.TrimPrefix(err.Error(), resource.Name+": ")) // the API server's own words
	}
	c.keys = c.matcher.Range(resource)
	return c, nil
}

// page returns up to limit objects, or all of them if that is not above 0. It ends once it has more than size.
// The page before it must have been sent, for its share of the budget is given back.
func (c *cursor) page(ctx context.Context, limit, size int) (items []runtime.Object, err error) {
	c.share.release()
	for c.searchedBytes, c.keptBytes = 0, 0; !c.done; c.share.shrink(c.keptBytes) {
		wanted, needed := maxPageItems, c.keptBytes+stepBytes
		if limit > 0 {
			wanted = limit - len(items)
			if wanted == 0 || c.keptBytes > size || c.searchedBytes > maxSearchBytes || len(items) > 0 && !c.share.tryGrow(needed) {
				break
			}
		}
		if err := c.share.grow(ctx, needed); err != nil {
			return nil, err
		}
		more, err := c.step(ctx, wanted)
		if err != nil {
			return nil, err
		}
		if items = append(items, more...); c.keptBytes > maxListBytes {
			return nil, errListTooLarge
		}
	}
	return items, nil
}

// outcome is what became of one record.
type outcome struct {
	record source.Record
	served object.Served
	// err says why it is left out although it may match.
	err     error
	matches bool
}

var errFull = errors.New("enough has been read")

// step reads a bounded run of records on every core, and returns up to wanted that match.
func (c *cursor) step(ctx context.Context, wanted int) (items []runtime.Object, err error) {
	count := stepRecords
	if c.matcher.IsZero() {
		count = min(count, wanted)
	}
	records, last, err := c.fetch(ctx, count)
	if err != nil {
		return nil, err
	}
	taken := 0
	err = parallel.Ordered(ctx, parallel.Batches(slices.Values(records), 1+len(records)/stepJobs), c.newWorker, func(outcomes []outcome) error {
		for _, o := range outcomes {
			if len(items) == wanted {
				return errFull
			}
			taken++
			c.keys.From, c.searchedBytes = string(o.record.Key)+"\x00", c.searchedBytes+len(o.record.Value)
			name := string(o.record.Key[len(c.resource.Folder):])
			if o.err != nil {
				c.remarks.leaveOut(name, o.err)
			} else if o.matches {
				c.remarks.note(name, o.served)
				items, c.keptBytes = append(items, o.served.Item), c.keptBytes+len(o.record.Value)
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errFull) {
		return nil, err
	}
	c.done = last && taken == len(records)
	return items, nil
}

// fetch returns the next records, and whether they are the last.
func (c *cursor) fetch(ctx context.Context, count int) (records []source.Record, last bool, err error) {
	keys, size := c.keys, 0
	keys.Limit = count + 1
	if keys.Key != "" {
		keys = source.Query{Key: keys.Key}
	}
	err = c.state.cluster.View.Scan(ctx, keys, source.Each(func(record source.Record) error {
		if len(records) == count || size > stepBytes {
			return errFull
		}
		records, size = append(records, record), size+len(record.Value)
		return nil
	}))
	if errors.Is(err, errFull) {
		return records, false, nil
	}
	return records, true, err
}

func (c *cursor) newWorker() func([]source.Record) ([]outcome, error) {
	reader := query.NewReader(c.state.cluster, c.matcher.Reveal)
	return func(records []source.Record) ([]outcome, error) {
		defer c.share.decoding()()
		outcomes := make([]outcome, len(records))
		for i, record := range records {
			outcomes[i] = c.judge(reader, cluster.Entry{Record: record, Resource: c.resource})
			outcomes[i].record = record
			if len(record.Value) >= packFrom {
				pack(outcomes[i].served.Item)
			}
		}
		return outcomes, nil
	}
}

func (c *cursor) judge(reader *query.Reader, entry cluster.Entry) outcome {
	judged := c.matcher.Judge(reader, entry)
	_, sealed := errors.AsType[object.SealedError](judged.Err)
	switch {
	case judged.Verdict == query.NoMatch:
		return outcome{}
	case judged.Verdict == query.Unread:
		return outcome{err: cmp.Or(judged.Err, errors.New("it "+judged.Gap.Why))}
	// A backup without its keys still tells which Secrets there were.
	case sealed:
		name := object.NameSealed(c.endpoint.empty(c.endpoint.Kind).(object.Item), entry)
		return outcome{served: object.Served{Item: name, Unconverted: "only the name is given: " + withHint(judged.Err)}, matches: true}
	}
	return outcome{served: judged.Served, err: judged.Err, matches: true}
}
