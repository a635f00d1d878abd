package cli

import (
	"bytes"
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// beforeFlags name an earlier state to compare with.
type beforeFlags struct {
	path     string
	revision int64
}

func (b *beforeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.path, "before", "", "a snapshot from before the migration, to find lost fields")
	b.registerRevision(cmd)
}

func (b *beforeFlags) registerRevision(cmd *cobra.Command) {
	cmd.Flags().Int64Var(&b.revision, "before-revision", 0, "the revision of BEFORE; alone, it takes BEFORE from the source's own history")
}

// before opens the earlier state, to be read as after is. It returns nil if none is named.
func (a *app) before(ctx context.Context, b beforeFlags, after cluster.Target) (_ *cluster.Target, err error) {
	before := after
	before.Chosen = cluster.Chosen{}
	if b.path != "" {
		before.Flags = after.Flags.File(b.path)
	}
	before.Revision, before.Flags = b.revision, before.Flags.At(b.revision)
	switch {
	case b.path != "":
		before.Store, err = a.openFile(ctx, b.path, source.Options{Salvage: a.source.salvage})
	case b.revision != 0:
	case a.source.accident:
		before.Store, err = a.keep(file.Read(ctx, "demo-nightly.db", bytes.NewReader(demo.AccidentNightly)))
	case a.source.demo:
		before.Store, err = a.keep(file.Read(ctx, "demo-before.db", bytes.NewReader(demo.Before)))
	default:
		return nil, nil
	}
	return &before, err
}

// readWithBefore is read for a question that may take an earlier state, which is nil if none is named.
func readWithBefore[T any](ctx context.Context, a *app, b beforeFlags, ask func(c, before *cluster.Cluster) (T, error)) (none T, _ error) {
	if b.path == "-" && a.source.file == "-" {
		return none, fault.Errorf("give one of them as a file", "standard input cannot be both the source and BEFORE")
	}
	var before *cluster.Target
	return read(ctx, a, func(c *cluster.Cluster) (_ T, err error) {
		if before == nil {
			if before, err = a.before(ctx, b, c.Target); err != nil {
				return none, err
			}
		}
		earlier, err := cluster.OpenBefore(ctx, before)
		if err != nil {
			return none, err
		}
		return ask(c, earlier)
	})
}
