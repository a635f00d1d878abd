package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/backups"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type backupsOptions struct {
	output, failOn, namespace string
	maxAge                    time.Duration
}

func newBackupsCommand(a *app) *cobra.Command {
	var o backupsOptions
	cmd := &cobra.Command{
		Use:   "backups PATH [RESOURCE NAME]",
		Short: "Say whether each backup would restore, and with which keys",
		Long: `Backups reads one cluster's backups, one at a time, and lists them oldest first.
One passes if etcdutl would take it, and an API server with the given keys could
then read every object. It also names a duplicate, a gap in the schedule, a
revision that goes back, a backup of another cluster and a sudden loss of objects.

With RESOURCE and NAME it says which backups have that object, where it changed,
and how to get it back. With one backup as PATH it prints the steps to restore it.

It exits 3 if a backup fails or is of another cluster, and 4 if it cannot tell.`,
		Example: `  etcdscope backups nightly/ --encryption-provider-config enc.yaml
  etcdscope backups snapshots/ --token-file token --max-age 26h
  etcdscope backups nightly/ configmap settings -n shop`,
		Args: cobra.RangeArgs(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error { return runBackups(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "prometheus")
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "the namespace of NAME")
	choiceFlag(cmd, &o.failOn, "fail-on", "", "exit 3 also on a duplicate, a gap, a revision that goes back or a loss", "warning",
		"error")
	cmd.Flags().DurationVar(&o.maxAge, "max-age", 0, "exit 3 if the newest backup that may restore is older than this, such as 26h")
	return cmd
}

func (o backupsOptions) request(args []string) (request backups.Request, err error) {
	request = backups.Request{Path: args[0], FailOn: report.Severity(o.failOn)}
	if _, err := os.Stat(request.Path); err != nil {
		return request, fault.WithHint(err, "give a folder of one cluster's backups, or one backup")
	}
	if len(args) > 1 {
		if request.Object, err = query.ParseName(args[1:], o.namespace); err != nil {
			return request, err
		}
	}
	switch {
	case !request.Object.Single() && (len(args) > 1 || o.namespace != ""):
		return request, fault.Errorf("give one PATH, and then RESOURCE and NAME", "no object is named")
	case o.maxAge < 0:
		return request, fault.Errorf("give a time such as 26h", "--max-age is below zero")
	case o.maxAge > 0:
		request.NotBefore = time.Now().Add(-o.maxAge)
	}
	return request, nil
}

func runBackups(ctx context.Context, a *app, o backupsOptions, args []string) error {
	settings, flagsErr := a.source.forMany("backups")
	request, err := o.request(args)
	if err := cmp.Or(flagsErr, err); err != nil {
		return err
	}
	if request.Settings, err = a.opener.WithoutStore(ctx, settings); err != nil {
		return err
	}
	var stop func()
	request.Progress, request.Settings.Progress, stop = a.progressOfStores("backup")
	doc, err := backups.Run(ctx, request)
	stop()
	switch {
	case err != nil:
	case o.output == "prometheus":
		err = render.BackupMetrics(a.Stdout, doc)
	default:
		err = emit(a, o.output, doc, (*render.Text).Backups)
	}
	return cmp.Or(err, verdict(doc.Result))
}
