package serve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Sizes are of stored values. An object takes about five times that in memory.
const (
	stepRecords = 1000
	stepBytes   = 4 << 20
	jobRecords  = 32

	// A page may end before its limit: when it is this large, or when a selector has passed over this much.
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
	reveal   bool
	labels   labels.Selector
	fields   *registry.FieldSelector

	query   source.Query
	name    string // the only one that can match, or ""
	done    bool
	remarks remarks
	// searchedBytes counts all values that were read, and keptBytes those that matched.
	searchedBytes, keptBytes int
}

func (r *reader) newCursor(ctx context.Context, st *state, options *internalversion.ListOptions) (*cursor, error) {
	resource, err := r.in(st)
	if err != nil {
		return nil, err
	}
	c := &cursor{state: st, resource: resource, endpoint: r.endpoint, reveal: r.server.reveal, labels: options.LabelSelector}
	if c.labels == nil {
		c.labels = labels.Everything()
	}
	if c.fields, err = registry.NewFieldSelector(resource, r.endpoint.apiVersion(), options.FieldSelector); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	namespace := r.namespace(ctx)
	if namespace == "" && r.endpoint.Namespaced {
		namespace = c.fields.Requires(registry.NamespaceField)
	}
	c.query.Prefix, c.name = resource.FolderOf(namespace), c.fields.Requires(registry.NameField)
	if c.name != "" && (namespace != "" || !r.endpoint.Namespaced) {
		c.query.Key = resource.Key(namespace, c.name)
	}
	return c, nil
}

// page returns up to limit objects, or all of them if that is not above 0.
func (c *cursor) page(ctx context.Context, limit int) (items []runtime.Object, err error) {
	for !c.done {
		wanted := maxPageItems
		if limit > 0 {
			if wanted = limit - len(items); wanted == 0 || c.keptBytes > maxPageBytes || c.searchedBytes > maxSearchBytes {
				break
			}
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
	if c.labels.Empty() && c.fields.Empty() {
		count = min(count, wanted)
	}
	records, last, err := c.fetch(ctx, count)
	if err != nil {
		return nil, err
	}
	taken := 0
	err = parallel.Ordered(ctx, parallel.Batches(slices.Values(records), jobRecords), c.newWorker, func(outcomes []outcome) error {
		for _, o := range outcomes {
			if len(items) == wanted {
				return errFull
			}
			taken++
			c.query.From, c.searchedBytes = string(o.record.Key)+"\x00", c.searchedBytes+len(o.record.Value)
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
	query, size := c.query, 0
	if query.Limit = count + 1; query.Key != "" {
		query = source.Query{Key: query.Key}
	}
	err = c.state.cluster.View.Scan(ctx, query, source.Each(func(record source.Record) error {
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

var (
	errCannotSelect = errors.New("the field to select by is hidden without --reveal, or belongs to another version")
	errHiddenLabels = errors.New("its labels are hidden without --reveal")
)

func (c *cursor) newWorker() func([]source.Record) ([]outcome, error) {
	decoder := c.state.cluster.Decoder()
	return func(records []source.Record) ([]outcome, error) {
		outcomes := make([]outcome, len(records))
		for i, record := range records {
			outcomes[i] = c.judge(decoder, cluster.Entry{Record: record, Resource: c.resource})
			outcomes[i].record = record
		}
		return outcomes, nil
	}
}

func (c *cursor) judge(decoder *decode.Decoder, entry cluster.Entry) outcome {
	if _, name := c.resource.Split(entry.Key); c.name != "" && string(name) != c.name {
		return outcome{}
	}
	served, err := object.Serve(decoder, entry, c.endpoint.apiVersion(), c.reveal)
	// A backup without its keys still tells which Secrets there were.
	if _, sealed := errors.AsType[object.SealedError](err); sealed && c.labels.Empty() {
		served = object.Served{Item: object.NameSealed(c.endpoint.empty(c.endpoint.Kind).(object.Item), entry), Unconverted: "only the name is given: " + withHint(err)}
	} else if err == nil && !c.labels.Empty() && object.LabelsHidden(served) {
		return outcome{err: errHiddenLabels}
	} else if err != nil || !c.labels.Empty() && !c.labels.Matches(labels.Set(served.GetLabels())) {
		return outcome{err: err}
	}
	matches, known := c.fields.Matches(served.Item)
	if !known {
		return outcome{err: cmp.Or(err, errCannotSelect)}
	}
	return outcome{served: served, matches: matches}
}
