package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/rebuild"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

type snapshotOptions struct {
	output  string
	without []string
}

func newSnapshotCommand(a *app) *cobra.Command {
	var o snapshotOptions
	cmd := &cobra.Command{
		Use:   "snapshot OUT.db",
		Short: "Save a store as an etcd snapshot, to compare with or to restore",
		Long: `Snapshot writes a new file that only you can read, and that etcdutl can restore.
It never replaces a file, and leaves none if it fails. The file holds every Secret.

From a live etcd it saves the whole database, and verifies its checksum. With
etcd's RBAC on, that needs the root role.

From any other source, or with --revision, --at or --without, it rebuilds one from
the keys at that revision, with their revisions and leases and no history. It says
what is missing or doubtful, and how to restore it. It exits 4 if the source is
damaged or salvaged; the file is then saved too.`,
		Example: `  sudo etcdscope snapshot before.db
  etcdscope snapshot rewound.db -f etcd-copy --base nightly.db --at 45m
  etcdscope snapshot etcd.db -f state.db
  etcdscope snapshot mended.db -f broken.db --without /registry/pods/shop/bad`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runSnapshot(cmd.Context(), a, o, args[0]) },
	}
	outputFlag(cmd, &o.output)
	cmd.Flags().StringArrayVar(&o.without, "without", nil, "leave out this key; give the flag again for more")
	return cmd
}

func runSnapshot(ctx context.Context, a *app, o snapshotOptions, path string) error {
	if path == "-" {
		return fault.Errorf("give the name of a new file", "a snapshot is verified before it appears, so it cannot go to standard output")
	}
	settings := a.source.settings()
	settings.Export = true
	target, err := a.open(ctx, settings)
	if err != nil {
		return err
	}
	doc, err := a.saveSnapshot(ctx, target, path, o.without)
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, o.output, doc, (*render.Text).Snapshot), verdict(doc.Coverage.Result()))
}

func (a *app) saveSnapshot(ctx context.Context, target cluster.Target, path string, without []string) (doc report.Snapshot, err error) {
	server, isLive := target.Store.(*live.Store)
	switch {
	case !isLive || server.IsKine():
	case target.Revision == 0 && len(without) == 0:
		doc = report.Snapshot{Header: report.NewHeader("Snapshot"), Path: path}
		defer a.showDownload(server)()
		doc.Bytes, doc.SHA256, err = server.SaveSnapshot(ctx, path)
		return doc, err
	default:
		// Only etcd's own snapshot holds its leases.
		stop := a.showDownload(server)
		target.Store, err = a.opener.Keep(server.OpenSnapshot(ctx))
		stop()
		if err != nil {
			return doc, err
		}
	}
	var stop func()
	target.Progress, stop = a.progress("keys")
	defer stop()
	defer collectEarly()()
	return rebuild.Save(ctx, target, path, without)
}

func (a *app) showDownload(server *live.Store) (stop func()) {
	update, stop := a.progress("MiB")
	if update != nil {
		server.Downloaded = func(done, total int64) { update(done>>20, total>>20) }
	}
	return stop
}
