package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/analysis/review"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type auditOptions struct {
	audit.Options
	output, failOn string
	summary        bool
	before         open.Earlier
}

func newAuditCommand(a *app) *cobra.Command {
	var o auditOptions
	cmd := &cobra.Command{
		Use:   "audit [RESOURCE...]",
		Short: "Say what is stored, and what is wrong with it",
		Long: `Audit reads every object at one revision. It reports stored versions, migration
states, read-time defaults and damage, with what is broken now first.

-o html and -o markdown write a report to hand on, with the verdict and the
checklist of each CRD.

It exits 0 whatever it finds, unless --fail-on is set or the store is damaged.`,
		Example: `  etcdscope audit --demo
  etcdscope audit crontabs -f snapshot.db
  etcdscope audit -o json --summary --fail-on error
  etcdscope audit -f after.db --before before.db -o html > report.html`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.CrossChecks = true
			switch {
			case o.failOn != "" && o.Namespace != "":
				return fault.Errorf("leave out -n: one object in any namespace can break a resource", "--fail-on judges all namespaces, and refuses -n")
			case o.output == "html" || o.output == "markdown":
				return runAuditPage(cmd.Context(), a, o, args)
			case o.before != open.Earlier{}:
				return fault.Errorf("`etcdscope diff` compares two stores in the other formats", "audit takes BEFORE only with -o html or -o markdown")
			}
			return runAudit(cmd.Context(), a, o, args)
		},
	}
	outputFlag(cmd, &o.output, "wide", "prometheus", "html", "markdown")
	registerBefore(cmd, &o.before)
	namespaceFlags(cmd, &o.Namespace)
	choiceFlag(cmd, &o.failOn, "fail-on", "", "exit 3 on a finding of this severity or worse", "info", "warning", "error")
	cmd.Flags().BoolVar(&o.summary, "summary", false, "leave the objects out of the JSON")
	cmd.Flags().BoolVar(&o.BuiltinDefaults, "builtin-defaults", false, "also find the read-time defaults of built-in kinds, which is slow")
	cmd.Flags().BoolVar(&o.Validate, "validate", false, "also check objects against their schema and CEL rules, which is slow")
	return cmd
}

func runAudit(ctx context.Context, a *app, o auditOptions, names []string) error {
	o.Objects, o.Whole = o.output == "json" && !o.summary, o.output == "wide"
	depth := render.InBrief
	if o.Whole {
		depth = render.InFull
	} else if len(names) > 0 {
		depth = render.InDetail
	}
	var result *audit.Result
	collectAsUsual := allowGarbage(usualGrowth, smallRoom)
	doc, err := read(ctx, a, func(c *cluster.Cluster) (doc report.Audit, err error) {
		if o.Resources, err = query.Resources(ctx, c, names...); err != nil {
			return doc, err
		}
		if result, err = audit.Run(ctx, c, o.Options); err != nil {
			return doc, err
		}
		return review.Document(ctx, c, result, o.output == "json")
	})
	collectAsUsual()
	switch {
	case err != nil:
	case o.Objects:
		defer collectEarly()()
		err = render.JSONWith(a.Stdout, doc, "objects", result.Reports())
	case o.output == "prometheus":
		err = render.Prometheus(a.Stdout, doc)
	default:
		err = emit(a, o.output, doc, func(t *render.Text, doc report.Audit) { t.Audit(doc, depth) })
	}
	if err != nil {
		return err
	}
	return a.concludeAudit(doc, o.failOn)
}

// concludeAudit says why --fail-on cannot pass, since the report is the same with it and without.
func (a *app) concludeAudit(doc report.Audit, failOn string) error {
	result := audit.Gate(doc, report.Severity(failOn))
	if failOn != "" && result != report.Fail {
		a.warnOfGaps(doc.Coverage)
	}
	return verdict(result)
}

func runAuditPage(ctx context.Context, a *app, o auditOptions, names []string) error {
	stores, err := a.openPair(ctx, a.source.settings(), o.before)
	if err != nil {
		return err
	}
	reviewed, err := readPair(ctx, a, stores, func(c, before *cluster.Cluster) (_ *review.Review, err error) {
		if o.Resources, err = query.Resources(ctx, c, names...); err != nil {
			return nil, err
		}
		return review.Run(ctx, c, review.Question{Audit: o.Options, Verify: migration.Request{Before: before}})
	})
	if err != nil {
		return err
	}
	write := render.HTML
	if o.output == "markdown" {
		write = render.PageMarkdown
	}
	if err := write(a.Stdout, reviewed.Page); err != nil {
		return err
	}
	doc := reviewed.Page.Audit
	if diff := reviewed.Page.Diff; diff != nil {
		doc.Coverage.Add(diff.Before.Coverage().In("BEFORE")...)
	}
	return a.concludeAudit(doc, o.failOn)
}
