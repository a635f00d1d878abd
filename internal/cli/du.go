package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/space"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type usageOptions struct {
	space.Options
	output, selector string
}

func newUsageCommand(a *app) *cobra.Command {
	o := usageOptions{Options: space.Options{By: space.ByResource, Sort: report.SortSize}}
	cmd := &cobra.Command{
		Use:   "du [RESOURCE...]",
		Short: "Say where the bytes go",
		Long: `Du adds up live values, the history that compaction would remove, and the writes
since the last compaction. It sets the file against its quota, and says what
compaction, defragmentation and deletion would each give back.`,
		Example: `  etcdscope du --demo
  etcdscope du --by object --sort writes
  etcdscope du --by manager --sort writes -l app=cart
  etcdscope du pods --by field -n shop`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.output != "text" && !cmd.Flags().Changed("top") {
				o.Limit = 0
			}
			return runUsage(cmd.Context(), a, o, args)
		},
	}
	outputFlag(cmd, &o.output)
	namespaceFlags(cmd, &o.Namespace)
	selectorFlag(cmd, &o.selector)
	choiceFlag(cmd, &o.By, "by", "", "what a row is", space.ByResource, space.ByNamespace, space.ByObject, space.ByField, space.ByManager)
	choiceFlag(cmd, &o.Sort, "sort", "", "what puts a row first", report.SortSize, report.SortLive, report.SortHistory, report.SortWrites)
	cmd.Flags().IntVar(&o.Limit, "top", 15, "show this many rows, or all for 0; JSON has all unless it is given")
	return cmd
}

func runUsage(ctx context.Context, a *app, o usageOptions, args []string) (err error) {
	switch {
	case o.Limit < 0:
		return fault.Errorf("--top 0 shows every row", "--top cannot be negative")
	case o.By == space.ByField && o.Sort == report.SortWrites:
		return fault.Errorf("`etcdscope history` shows the fields that each write changed", "a write is of a whole object, so fields cannot be sorted by writes")
	}
	if o.Filter, err = query.ParseFilter(o.selector, "", ""); err != nil {
		return err
	}
	doc, err := read(ctx, a, func(c *cluster.Cluster) (_ report.Usage, err error) {
		if o.Resources, err = query.Resources(ctx, c, args...); err != nil {
			return report.Usage{}, err
		}
		return space.Measure(ctx, c, o.Options)
	})
	if err != nil {
		return err
	}
	if o.output == "json" {
		err = render.UsageJSON(a.Stdout, doc)
	} else {
		err = a.text(func(t *render.Text) { t.Usage(doc) })
	}
	return cmp.Or(err, a.conclude(doc.Source, lookup(doc.Coverage)))
}
