package cli

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/source/node"
)

// target opens the store that the flags choose, once. Main closes it.
func (a *app) target(ctx context.Context) (_ cluster.Target, err error) {
	if a.chosen.Store != nil {
		return a.chosen, nil
	}
	chosen, err := a.choose(ctx)
	if err != nil {
		return cluster.Target{}, err
	}
	// Unpacking and indexing a large file take long enough to show.
	_, stop := a.progress("")
	defer stop()
	a.chosen, err = a.open(ctx, chosen)
	return a.chosen, err
}

// choose does all that may talk to the user: it settles the flags, looks for the node's etcd,
// loads the keys and asks for a password. The target that it returns has no store yet.
func (a *app) choose(ctx context.Context) (cluster.Target, error) {
	s := &a.source
	if err := s.settle(); err != nil {
		return cluster.Target{}, err
	}
	target, err := a.settings(ctx)
	if err != nil {
		return cluster.Target{}, err
	}
	if !s.named() {
		if err := a.findOnNode(&target); err != nil {
			return cluster.Target{}, err
		}
	}
	if !s.demo && s.file == "" && s.salvage {
		return cluster.Target{}, fault.Errorf("copy a member's data directory, and give the copy as --file", "--salvage reads files, and this store is live")
	}
	if !s.demo && s.file == "" && s.live.User != "" && s.live.Password == "" {
		s.live.Password, err = a.askSecret(ctx, "etcd password for "+s.live.User, "give it as --user NAME:PASSWORD or in ETCDCTL_PASSWORD")
	}
	return target, err
}

// settings returns the way to read any store, without one.
func (a *app) settings(ctx context.Context) (target cluster.Target, err error) {
	s := &a.source
	target = cluster.Target{Revision: s.revision, Prefix: s.prefix, Quota: int64(s.quota), Flags: s.repeat()}
	target.Keys, err = a.loadKeys(ctx)
	target.Kubernetes = s.kubernetes.Release
	return target, err
}

func (a *app) findOnNode(target *cluster.Target) error {
	found, err := node.Find(a.NodeRoot)
	if err != nil {
		return err
	}
	s := &a.source
	what := found.File
	if s.file = found.File; found.Live != nil {
		s.live.Endpoints = found.Live.Endpoints
		s.live.CACert = cmp.Or(s.live.CACert, found.Live.CACert)
		s.live.Cert, s.live.Key = cmp.Or(s.live.Cert, found.Live.Cert), cmp.Or(s.live.Key, found.Live.Key)
		what = strings.Join(s.live.Endpoints, ",")
		if s.live.Cert != "" {
			what += " with the certificate " + s.live.Cert
		}
	}
	target.Prefix, target.Elsewhere = cmp.Or(target.Prefix, found.Prefix), found.Elsewhere
	if target.Prefix != "" {
		what += ", prefix " + target.Prefix
	}
	a.warn("reading %s, found in %s", what, found.Origin)
	if found.EncryptionConfig != "" && target.Keys == nil {
		a.warn("the API server encrypts with %s; it is loaded only if you give it as --encryption-provider-config", found.EncryptionConfig)
	}
	return nil
}

// open gives a chosen target its store. It prints nothing.
func (a *app) open(ctx context.Context, target cluster.Target) (_ cluster.Target, err error) {
	switch s := &a.source; {
	case s.accident:
		target.Store, err = a.keep(openAccident(ctx, s.options()))
	case s.demo:
		target.Store, err = a.keep(file.ReadWith(ctx, "demo-after.db", bytes.NewReader(demo.After), s.options()))
	case s.file != "":
		target.Store, err = a.openFile(ctx, s.file, s.options())
	default:
		s.live.Prefix = target.Scope()
		target.Store, err = a.keep(live.Dial(ctx, s.live))
	}
	if err != nil {
		return target, err
	}
	return a.source.goBack(ctx, target)
}

// options say how to open the source, if it is a file.
func (s *sourceFlags) options() source.Options {
	return source.Options{Base: s.base, Salvage: s.salvage, Export: s.export}
}

var errStdinIsTerminal = fault.Errorf("pipe a snapshot in, or give its path", "- names standard input, which is the terminal")

func (a *app) openFile(ctx context.Context, path string, options source.Options) (source.Store, error) {
	if path == "-" {
		// A printed command repeats -f -, and would wait here if it is pasted with no pipe.
		if _, typed := terminal(a.Stdin); typed {
			return nil, errStdinIsTerminal
		}
		return a.keep(file.ReadWith(ctx, "standard input", a.Stdin, options))
	}
	return a.keep(file.OpenWith(ctx, path, options))
}

func (a *app) keep(store source.Store, err error) (source.Store, error) {
	if err != nil {
		return nil, err
	}
	a.opened = append(a.opened, store)
	return store, nil
}
