package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

func newSnapshotCommand(a *app) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "snapshot OUT.db",
		Short: "Save a live etcd's snapshot, to compare with later",
		Long: `Snapshot saves the whole database to a new file that only you can read, and
verifies its checksum. It never replaces a file, and leaves none if it fails.
The file holds every Secret. With etcd's RBAC on, it needs the root role.`,
		Example: `  sudo etcdscope snapshot before.db`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return runSnapshot(cmd.Context(), a, output, args[0]) },
	}
	outputFlag(cmd, &output)
	return cmd
}

func runSnapshot(ctx context.Context, a *app, output, path string) error {
	if a.source.revision != 0 {
		return fault.Errorf("save it whole, and give --revision when you read it", "a snapshot is of the newest revision, with all its history")
	}
	target, err := a.target(ctx)
	if err != nil {
		return err
	}
	store, isLive := target.Store.(*live.Store)
	if !isLive {
		return fault.Errorf("give --endpoints; a file can serve as BEFORE as it is, or be copied", "only a live etcd can save a snapshot")
	}
	doc := report.Snapshot{Header: report.NewHeader("Snapshot"), Path: path}
	_, stop := a.progress("")
	doc.Bytes, doc.SHA256, err = store.SaveSnapshot(ctx, path)
	stop()
	if err != nil {
		return err
	}
	return emit(a, output, doc, func(t *render.Text, doc report.Snapshot) {
		t.Line(render.Plain.Of(fmt.Sprintf("saved %s · %s · checksum ok", doc.Path, render.Bytes(doc.Bytes))))
		t.Line(render.Faint.Of("it holds every Secret: keep it as you would the cluster's keys"))
	})
}
