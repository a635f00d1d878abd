package cli

import (
	"context"
	"io"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/source"
)

func (a *app) newOpener() *open.Opener {
	return &open.Opener{NodeRoot: a.NodeRoot, Warn: a.warn, Stdin: a.pipedStdin, AskPassword: func(ctx context.Context, user string) (string, error) {
		return a.askSecret(ctx, "etcd password for "+user, "give it as --user NAME:PASSWORD or in ETCDCTL_PASSWORD")
	}}
}

// pipedStdin refuses a terminal. A printed command repeats -f -, and would wait if it is pasted with no pipe.
func (a *app) pipedStdin() (io.Reader, error) {
	if _, typed := terminal(a.Stdin); typed {
		return nil, fault.Errorf("pipe a snapshot in, or give its path", "- names standard input, which is the terminal")
	}
	return a.Stdin, nil
}

func (a *app) prepare(ctx context.Context, settings open.Settings) (_ open.Prepared, err error) {
	if settings.IsLive() {
		if settings, err = a.source.withVariables(settings); err != nil {
			return open.Prepared{}, err
		}
	}
	return a.opener.Prepare(ctx, settings)
}

// open shows that it works, since unpacking and indexing a large file take a while.
func (a *app) open(ctx context.Context, settings open.Settings) (cluster.Target, error) {
	prepared, err := a.prepare(ctx, settings)
	if err != nil {
		return cluster.Target{}, err
	}
	if !prepared.At.IsZero() {
		defer collectEarly()() // it reads the whole history
	}
	var stop func()
	prepared.Target.Progress, stop = a.progress("keys")
	defer stop()
	target, err := a.opener.Open(ctx, prepared)
	target.Progress = nil
	return target, err
}

// read opens the store that the flags choose, and calls ask on it.
func read[T any](ctx context.Context, a *app, ask func(*cluster.Cluster) (T, error)) (T, error) {
	return readFrom(ctx, a, a.source.settings(), ask)
}

// readFrom is read for a command that has settings of its own.
func readFrom[T any](ctx context.Context, a *app, settings open.Settings, ask func(*cluster.Cluster) (T, error)) (none T, _ error) {
	target, err := a.open(ctx, settings)
	if err != nil {
		return none, err
	}
	return readOpen(ctx, a, target, ask)
}

// readOpen calls ask with a progress bar. It calls it again after a compaction, so ask prints nothing.
func readOpen[T any](ctx context.Context, a *app, target cluster.Target, ask func(*cluster.Cluster) (T, error)) (T, error) {
	var stop func()
	target.Progress, stop = a.progress("keys")
	defer stop()
	return source.Checked(func() (T, error) { return cluster.Read(ctx, target, ask) })
}

// pair is a store, and the earlier state that a question may take, or nil.
type pair struct {
	after  cluster.Target
	before *cluster.Target
}

func (a *app) openPair(ctx context.Context, settings open.Settings, earlier open.Earlier) (p pair, err error) {
	if earlier.Path == "-" && settings.File == "-" {
		return p, fault.Errorf("give one of them as a file", "standard input cannot be both the source and BEFORE")
	}
	if p.after, err = a.open(ctx, settings); err != nil {
		return p, err
	}
	_, stop := a.progress("")
	defer stop()
	p.before, err = a.opener.Before(ctx, settings, earlier, p.after)
	return p, err
}

func readPair[T any](ctx context.Context, a *app, p pair, ask func(c, before *cluster.Cluster) (T, error)) (T, error) {
	return readOpen(ctx, a, p.after, func(c *cluster.Cluster) (none T, _ error) {
		before, err := cluster.OpenBefore(ctx, p.before)
		if err != nil {
			return none, err
		}
		return ask(c, before)
	})
}
