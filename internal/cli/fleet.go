package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/fleet"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type fleetOptions struct {
	output, failOn string
	retire         []string
}

func newFleetCommand(a *app) *cobra.Command {
	var o fleetOptions
	cmd := &cobra.Command{
		Use:   "fleet PATH...",
		Short: "Give one report on many clusters",
		Long: `Fleet audits many stores, one after another, and puts the worst first. A finding
that many clusters share is one line.

PATH is a store, a saved audit -o json, or a folder of them.

--retire asks which clusters still need a CRD's version. --kubernetes asks which
are not ready for that release. For --fail-on, such a cluster is an error.

It exits 0 whatever it finds, unless --fail-on is set. It exits 4 if a store is
damaged or cannot be read; the others are still reported.`,
		Example: `  etcdscope fleet backups/
  etcdscope fleet audits/ --retire crontabs.example.com/v1alpha1 --fail-on error
  etcdscope fleet backups/ --kubernetes 1.37 -o html > fleet.html`,
		RunE: func(cmd *cobra.Command, args []string) error { return runFleet(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "wide", "html")
	choiceFlag(cmd, &o.failOn, "fail-on", "", "exit 3 on a finding of this severity or worse", "info", "warning", "error")
	cmd.Flags().StringSliceVar(&o.retire, "retire", nil, "say which clusters still need this RESOURCE/VERSION")
	return cmd
}

func runFleet(ctx context.Context, a *app, o fleetOptions, paths []string) (err error) {
	if len(paths) == 0 {
		return fault.Errorf("give stores, saved audits or folders of them, without -f", "no cluster is given")
	}
	for _, flag := range a.source.repeat() {
		if flag.Role == command.Where || flag.Role == command.When || flag.Name == "salvage" {
			return fault.Errorf("name each store as an argument; fleet reads its newest revision", "fleet takes no --%s", flag.Name)
		}
	}
	request := fleet.Request{Paths: paths, UpgradeTo: a.source.kubernetes.Release}
	for _, text := range o.retire {
		version, err := fleet.ParseVersion(text)
		if err != nil {
			return err
		}
		request.Retire = append(request.Retire, version)
	}
	// To a store, --kubernetes would be the release that runs now.
	a.source.kubernetes = releaseFlag{}
	if request.Settings, err = a.settings(ctx); err != nil {
		return err
	}
	var stop func()
	request.Progress, stop = a.progress("clusters")
	result, err := fleet.Run(ctx, request)
	if stop(); err != nil {
		return err
	}
	if o.output == "html" {
		err = render.FleetHTML(a.Stdout, result.Fleet)
	} else {
		err = emit(a, o.output, result.Fleet, func(t *render.Text, doc report.Fleet) { t.Fleet(doc, o.output == "wide") })
	}
	if err != nil {
		return err
	}
	return verdict(result.Gate(report.Severity(o.failOn)))
}
