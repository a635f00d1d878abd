package decode

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// BenchmarkRead sets Read beside upstream's decoder, on objects that a real API server wrote.
func BenchmarkRead(b *testing.B) {
	values := liveValues(b, testkit.After(b))
	keys := slices.Sorted(maps.Keys(values))
	for name, c := range map[string]struct {
		folder   string
		upstream runtime.Decoder
	}{
		"pod":    {"/registry/pods/", scheme.Codecs.UniversalDeserializer()},
		"event":  {"/registry/events/", scheme.Codecs.UniversalDeserializer()},
		"custom": {"/registry/net.example.com/routes/", unstructured.UnstructuredJSONScheme},
	} {
		stored := values[keys[slices.IndexFunc(keys, func(key string) bool { return strings.HasPrefix(key, c.folder) })]]
		d := NewDecoder(nil)
		run := func(by string, decode func() error) {
			b.Run(name+"/"+by, func(b *testing.B) {
				b.SetBytes(int64(len(stored)))
				b.ReportAllocs()
				for b.Loop() {
					if err := decode(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("etcdscope", func() error { return d.Read(nil, stored).Err })
		run("upstream", func() error { _, err := runtime.Decode(c.upstream, stored); return err })
	}
}
