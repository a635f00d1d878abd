package recovery

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// item is an object of the source. Decoded, an object is ten times its size, so only the last few are held.
type item struct {
	report.ObjectName
	key   string
	entry cluster.Entry

	opener *opener
	body   *body     // nil unless it is among the last few
	known  *metadata // nil until it is first decoded

	// named is set if the user asked for this very object.
	named bool
	// users are the chosen objects that cannot work without it.
	users []*item
	// runsPods is set if it is a Pod or a workload, and succeeded if its status says so.
	runsPods, succeeded bool

	omission report.OmitReason
	why      string
	comeback *comeback // nil if it is left out
	handle   *script.Object
	servedAs string // an apiVersion, once servedVersion has found it
}

type body struct {
	object *object.Object
	stored unstructured.Unstructured
}

// metadata is what a plan asks of every object again and again.
type metadata struct {
	query.Identity
	owners   []metav1.OwnerReference
	deleting bool
}

// openBytes bounds the bodies that an opener holds. Each counts as stored, and with bodyOverhead for its maps.
var openBytes = 2 << 20

const bodyOverhead = 512

// opener decodes the items of one state.
type opener struct {
	*query.Reader
	held  []*item
	bytes int
}

func newOpener(c *cluster.Cluster, reveal bool) *opener {
	return &opener{Reader: query.NewReader(c, reveal)}
}

func (o *opener) item(entry cluster.Entry) *item {
	return &item{ObjectName: nameOf(entry), key: string(entry.Key), entry: entry, opener: o}
}

func (i *item) open() *body {
	if i.body != nil {
		return i.body
	}
	o := i.opener
	if o.bytes > openBytes {
		for _, held := range o.held {
			held.body = nil
		}
		o.held, o.bytes = nil, 0
	}
	o.held, o.bytes = append(o.held, i), o.bytes+len(i.entry.Value)+bodyOverhead
	opened := o.Open(i.entry)
	stored := unstructured.Unstructured{Object: opened.Stored()}
	i.body = &body{opened, stored}
	if i.known == nil {
		identity := query.Identity{Kind: opened.Kind, Namespace: stored.GetNamespace(), UID: stored.GetUID()}
		i.known = &metadata{identity, stored.GetOwnerReferences(), stored.GetDeletionTimestamp() != nil}
	}
	return i.body
}

func (i *item) object() *object.Object { return i.open().object }

// stored is masked without reveal, and empty if the object cannot be read.
func (i *item) stored() *unstructured.Unstructured { return &i.open().stored }

func (i *item) metadata() *metadata {
	if i.known == nil {
		i.open()
	}
	return i.known
}

func (i *item) uid() types.UID { return i.metadata().UID }

// controller returns nil if it has none.
func (i *item) controller() *metav1.OwnerReference {
	return metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: i.metadata().owners})
}

func (i *item) text(path ...string) string { return textAt(i.stored().Object, path...) }

func (i *item) number(path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(i.stored().Object, path...)
	return number
}

// deleting is false for nil.
func (i *item) deleting() bool { return i != nil && i.metadata().deleting }

// staysAway reports whether the object's work is over, or the cluster makes another. It is false for nil.
func (i *item) staysAway() bool {
	return i != nil && (i.omission == report.OmittedFinished || i.omission == report.OmittedRegenerated)
}

func (i *item) omit(reason report.OmitReason, why string) {
	i.omission, i.why, i.comeback = reason, why, nil
}
