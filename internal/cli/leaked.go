package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/leak"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// runLeaked is diff --leaked.
func runLeaked(ctx context.Context, a *app, o diffOptions, stores pair, resources []string) error {
	others := slices.DeleteFunc(resources, func(name string) bool { return name == "secret" || name == "secrets" })
	if len(others) > 0 || o.selector != "" || o.NoStatus || o.summary || o.output == "jsonl" || o.output == "unified" {
		return fault.Errorf("it takes only -n, and -o wide or json", "--leaked compares the values of all Secrets, and nothing else")
	}
	doc, err := readPair(ctx, a, stores, func(now, leaked *cluster.Cluster) (report.Leak, error) {
		return leak.Compare(ctx, leaked, now, o.Namespace)
	})
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, o.output, doc, func(t *render.Text, doc report.Leak) { t.Leak(doc, o.output == "wide") }), verdict(doc.Result))
}
