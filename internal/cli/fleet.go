package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/fleet"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type fleetOptions struct {
	output, failOn, keyDir string
	retire                 []string
}

func newFleetCommand(a *app) *cobra.Command {
	var o fleetOptions
	cmd := &cobra.Command{
		Use:   "fleet PATH...",
		Short: "Give one report on many clusters",
		Long: `Fleet audits many stores, one after another, and puts the worst first. A finding
that many clusters share is one line.

PATH is a store, a saved audit -o json, or a folder of them. Whether a backup
would restore is a question for the backups command.

--retire asks which clusters still need a CRD's version. --kubernetes asks which
are not ready for that release. Both are gates: they exit 3 if there is such a
cluster, and 4 if one cannot tell.

Otherwise it exits 0 whatever it finds, unless --fail-on is set. It exits 4 if
a store is damaged or cannot be read; the others are still reported.`,
		Example: `  etcdscope fleet backups/
  etcdscope fleet audits/ --retire crontabs.example.com/v1alpha1
  etcdscope fleet backups/ --kubernetes 1.37 -o html > fleet.html`,
		RunE: func(cmd *cobra.Command, args []string) error { return runFleet(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "wide", "html")
	choiceFlag(cmd, &o.failOn, "fail-on", "", "exit 3 on a finding of this severity or worse", "info", "warning", "error")
	cmd.Flags().StringSliceVar(&o.retire, "retire", nil, "say which clusters still need this RESOURCE/VERSION")
	cmd.Flags().StringVar(&o.keyDir, "key-dir", "", "a folder with each cluster's own keys: NAME.yaml or NAME.json, NAME.token, NAME.agekey")
	return cmd
}

func runFleet(ctx context.Context, a *app, o fleetOptions, paths []string) (err error) {
	if len(paths) == 0 {
		return fault.Errorf("give stores, saved audits or folders of them, without -f", "no cluster is given")
	}
	settings, err := a.source.forMany("fleet")
	if err != nil {
		return err
	}
	request := fleet.Request{Paths: paths, UpgradeTo: settings.Kubernetes, FailOn: report.Severity(o.failOn)}
	for _, text := range o.retire {
		version, err := fleet.ParseVersion(text)
		if err != nil {
			return err
		}
		request.Retire = append(request.Retire, version)
	}
	// To a store, --kubernetes would be the release that runs now.
	if request.Settings, err = a.opener.KeysByName(ctx, settings.Running(0), o.keyDir); err != nil {
		return err
	}
	var stop func()
	request.Progress, request.KeyProgress, stop = a.progressOfStores("cluster")
	doc, err := fleet.Run(ctx, request)
	stop()
	if err != nil {
		return err
	}
	if o.output == "html" {
		err = render.FleetHTML(a.Stdout, doc)
	} else {
		err = emit(a, o.output, doc, func(t *render.Text, doc report.Fleet) { t.Fleet(doc, o.output == "wide") })
	}
	if err != nil {
		return err
	}
	if o.failOn != "" && doc.Result != report.Fail {
		a.warnOfGaps(doc.Coverage)
	}
	return verdict(doc.Result)
}
