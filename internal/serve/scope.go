package serve

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/handlers"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/registry"
)

var coreV1 = kubeschema.GroupVersion{Version: "v1"}

// codecs write a list item by item, so that it is not held a second time as bytes.
var codecs = sync.OnceValue(func() serializer.CodecFactory {
	return serializer.NewCodecFactory(builtin.Scheme(), serializer.WithStreamingCollectionEncodingToJSON(), serializer.WithStreamingCollectionEncodingToProtobuf())
})

// scope tells upstream's handlers how to write the reader's objects, which are already at the version asked for.
func (r *reader) scope() *handlers.RequestScope {
	e := r.endpoint
	scope := &handlers.RequestScope{
		Namer:      handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !e.Namespaced},
		Serializer: codecs(), Convertor: convertor{builtin.Scheme()}, TableConvertor: r,
		Resource: e.path(), Kind: e.kind, MetaGroupVersion: metav1.SchemeGroupVersion,
	}
	if !e.typed {
		// Only the metadata of such an object can be sent as protobuf.
		scope.Serializer = untypedCodecs{codecs()}
		scope.StandardSerializers = slices.DeleteFunc(slices.Clone(codecs().SupportedMediaTypes()), func(info runtime.SerializerInfo) bool { return !info.EncodesAsText })
	}
	return scope
}

type convertor struct{ *runtime.Scheme }

func (c convertor) ConvertToVersion(in runtime.Object, to runtime.GroupVersioner) (runtime.Object, error) {
	if _, untyped := in.(runtime.Unstructured); untyped {
		return in, nil
	}
	return c.Scheme.ConvertToVersion(in, to)
}

// ConvertFieldLabel leaves the work to package registry.
func (convertor) ConvertFieldLabel(_ kubeschema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}

// untypedCodecs write unstructured objects as they are, and a Status or a watch event as the core group's.
type untypedCodecs struct{ serializer.CodecFactory }

func (c untypedCodecs) EncoderForVersion(plain runtime.Encoder, _ runtime.GroupVersioner) runtime.Encoder {
	return untypedEncoder{c.CodecFactory.EncoderForVersion(plain, coreV1), plain}
}

type untypedEncoder struct {
	runtime.Encoder
	plain runtime.Encoder
}

func (e untypedEncoder) Encode(object runtime.Object, w io.Writer) error {
	if _, untyped := object.(runtime.Unstructured); untyped {
		return e.plain.Encode(object, w)
	}
	return e.Encoder.Encode(object, w)
}

// ConvertToTable gives an object or a list as kubectl's table.
func (r *reader) ConvertToTable(_ context.Context, served, options runtime.Object) (*metav1.Table, error) {
	if r.table == nil {
		r.table = registry.NewTable(r.endpoint.resource, r.endpoint.apiVersion(), r.server.state.Load().clock)
	}
	table := &metav1.Table{Rows: []metav1.TableRow{}}
	if options, _ := options.(*metav1.TableOptions); options == nil || !options.NoHeaders {
		table.ColumnDefinitions = r.table.Columns
	}
	add := func(item runtime.Object) error {
		row := r.table.Row(unpacked(item.(object.Item)))
		row.Object.Object = item
		table.Rows = append(table.Rows, row)
		return nil
	}
	if item, ok := served.(object.Item); ok {
		table.ResourceVersion = item.GetResourceVersion()
		return table, add(item)
	}
	list := served.(metav1.ListInterface)
	table.ResourceVersion, table.Continue = list.GetResourceVersion(), list.GetContinue()
	// This is the one table that kube-apiserver does not sort by name.
	if flows, ok := served.(*flowcontrolv1.FlowSchemaList); ok {
		slices.SortStableFunc(flows.Items, func(a, b flowcontrolv1.FlowSchema) int {
			return cmp.Compare(a.Spec.MatchingPrecedence, b.Spec.MatchingPrecedence)
		})
	}
	return table, meta.EachListItem(served, add)
}
