package repair

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// isHarmless tries one short copy for each class. Only a pass is taken from that copy.
func (p *Patcher) isHarmless(ctx context.Context, object *unstructured.Unstructured, write patch) bool {
	hasNoKeys := func(list fieldpath.Path) bool {
		return !slices.ContainsFunc(p.crd.Versions, func(v *schema.Version) bool { return v.ListKeys(list) != nil })
	}
	short := &unstructured.Unstructured{Object: sandbox.Shorten(object.Object, hasNoKeys)}
	class := classOf(short, write)
	if _, tried := p.harmless[class]; !tried {
		trial, err := p.try(ctx, sandbox.StoreOf(short), short, write)
		p.harmless[class] = err == nil && trial == Trial{}
	}
	return p.harmless[class]
}
