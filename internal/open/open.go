package open

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/dump"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/kubeapi"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/source/node"
)

// Opener opens stores, and keeps them until Close.
type Opener struct {
	// Stdin returns the stream for the path "-", or why it cannot be read.
	Stdin func() (io.Reader, error)
	// NodeRoot is the file system in which a control-plane node's etcd is looked for.
	NodeRoot    string
	Warn        func(format string, args ...any)
	AskPassword func(ctx context.Context, user string) (string, error)
	// NeedsEtcd, if set, names the command at work, which cannot read a source of objects.
	NeedsEtcd string

	opened []io.Closer
}

// Close closes all that was opened. Nothing was written, so nothing can be lost.
func (o *Opener) Close() {
	for _, store := range o.opened {
		_ = store.Close()
	}
}

// Keep has Close close a store that was opened with no error.
func (o *Opener) Keep(store source.Store, err error) (source.Store, error) {
	if err != nil {
		return nil, err
	}
	o.opened = append(o.opened, store)
	return store, nil
}

// Prepared are settings that name their store, with a target that has all but that store.
type Prepared struct {
	Settings
	Target cluster.Target
}

// Prepare loads the keys, looks for the node's etcd and asks for a password.
func (o *Opener) Prepare(ctx context.Context, s Settings) (p Prepared, err error) {
	if s.Base != "" && s.File == "" {
		return p, file.ErrBaseNeedsLog
	}
	p.Settings = s
	if p.Target, err = o.WithoutStore(ctx, s); err == nil && !s.Named() {
		err = o.findOnNode(&p)
	}
	switch {
	case err == nil && p.Context != "":
		err = o.refuseObjects(p.Options)
	case err != nil || !p.IsLive():
	case p.Salvage:
		err = fault.Errorf("copy a member's data directory, and give the copy as --file", "--salvage reads files, and this store is live")
	case p.Live.User != "" && p.Live.Password == "":
		p.Live.Password, err = o.AskPassword(ctx, p.Live.User)
	}
	p.Live.Prefix, p.Decrypt = p.Target.Scope(), p.Target.Decrypt
	return p, err
}

// WithoutStore returns the way to read any store. Only the setting KMS lets its keys ask a plugin.
func (o *Opener) WithoutStore(ctx context.Context, s Settings) (cluster.Target, error) {
	target, err := o.withConfiguration(ctx, s)
	if err == nil {
		err = addOwnKeys(&target, s)
	}
	return target, err
}

func (o *Opener) withConfiguration(ctx context.Context, s Settings) (target cluster.Target, err error) {
	target = cluster.Target{Revision: s.Revision, Prefix: s.Prefix, Quota: s.Quota, Kubernetes: s.Kubernetes, Flags: s.Flags}
	switch {
	case s.EncryptionConfig == "" && s.KMS:
		return target, fault.Errorf("give the API server's file as --encryption-provider-config", "--kms needs the configuration that names the plugins")
	case s.EncryptionConfig == "":
		return target, nil
	}
	if target.Keys, err = crypt.Load(s.EncryptionConfig); err != nil || !s.KMS {
		return target, err
	}
	o.opened = append(o.opened, target.Keys)
	plugins, err := target.Keys.UseKMS(ctx)
	if plugins == 0 && err == nil {
		o.Warn("--kms has no effect: %s names no KMS provider", s.EncryptionConfig)
	}
	return target, err
}

func (o *Opener) findOnNode(p *Prepared) error {
	found, err := node.Find(o.NodeRoot)
	if err != nil {
		return err
	}
	what := found.File
	p.File = found.File
	if found.Live != nil {
		p.Live.Endpoints = found.Live.Endpoints
		p.Live.CACert = cmp.Or(p.Live.CACert, found.Live.CACert)
		p.Live.Cert, p.Live.Key = cmp.Or(p.Live.Cert, found.Live.Cert), cmp.Or(p.Live.Key, found.Live.Key)
		what = strings.Join(p.Live.Endpoints, ",")
		if p.Live.Cert != "" {
			what += " with the certificate " + p.Live.Cert
		}
	}
	target := &p.Target
	target.Prefix, target.APIServer = cmp.Or(target.Prefix, found.Prefix), found.APIServer
	if target.Prefix != "" {
		what += ", prefix " + target.Prefix
	}
	o.Warn("reading %s, found in %s", what, found.Origin)
	if found.EncryptionConfig != "" && target.Keys == nil && target.OwnKeys == nil {
		o.Warn("the API server encrypts with %s; it is loaded only if you give it as --encryption-provider-config", found.EncryptionConfig)
	}
	return nil
}

// Open gives the target its store, and the revision that At asks for.
func (o *Opener) Open(ctx context.Context, p Prepared) (target cluster.Target, err error) {
	target = p.Target
	switch {
	case p.Sample == Accident:
		p.Base = "demo-nightly.db"
		member, nightly := bytes.NewReader(demo.AccidentMember), bytes.NewReader(demo.AccidentNightly)
		target.Store, err = o.Keep(file.ReadOver(ctx, "demo-accident", member, nightly, p.Options))
	case p.Sample == Upgrade:
		target.Store, err = o.Keep(file.ReadWith(ctx, "demo-after.db", bytes.NewReader(demo.After), p.Options))
	case p.Context != "":
		target.Store, err = o.Keep(kubeapi.Open(p.Context))
	case p.File != "":
		target.Store, err = o.File(ctx, p.File, p.Options)
	default:
		target.Store, err = o.Keep(live.Dial(ctx, p.Live))
	}
	if err != nil || p.At.IsZero() {
		return target, err
	}
	return source.Checked(func() (cluster.Target, error) { return cluster.At(ctx, target, p.At) })
}

// File opens a store on disk, or standard input for "-".
func (o *Opener) File(ctx context.Context, path string, options source.Options) (source.Store, error) {
	options.Objects = func(ctx context.Context, location string, files source.Files) (source.Store, error) {
		store, err := dump.Read(ctx, location, files)
		if refusal := o.refuseObjects(options); err == nil && refusal != nil {
			return nil, cmp.Or(store.Close(), refusal)
		}
		return store, err
	}
	if path != "-" {
		return o.Keep(file.OpenWith(ctx, path, options))
	}
	stdin, err := o.Stdin()
	if err != nil {
		return nil, err
	}
	return o.Keep(file.ReadWith(ctx, "standard input", stdin, options))
}

func (o *Opener) refuseObjects(options source.Options) error {
	needs := o.NeedsEtcd
	if options.Salvage {
		needs = "--salvage"
	}
	if needs == "" {
		return nil
	}
	return fault.Errorf("give a snapshot, a data directory or --endpoints",
		"%s needs etcd's own bytes, and this source has only Kubernetes objects", needs)
}

// Before opens an earlier state, to be read as after is. A sample has its own. It returns nil if there is none.
func (o *Opener) Before(ctx context.Context, s Settings, earlier Earlier, after cluster.Target) (_ *cluster.Target, err error) {
	before := after
	if earlier.Path != "" {
		before.Flags = after.Flags.File(earlier.Path)
	}
	before.Revision, before.Chosen, before.Flags = earlier.Revision, cluster.Chosen{}, before.Flags.At(earlier.Revision)
	switch {
	case earlier.Path != "":
		before.Store, err = o.File(ctx, earlier.Path, source.Options{Salvage: s.Salvage, Decrypt: after.Decrypt})
	case earlier.Revision != 0:
	case s.Sample == Accident:
		before.Store, err = o.Keep(file.Read(ctx, "demo-nightly.db", bytes.NewReader(demo.AccidentNightly)))
	case s.Sample == Upgrade:
		before.Store, err = o.Keep(file.Read(ctx, "demo-before.db", bytes.NewReader(demo.Before)))
	default:
		return nil, nil
	}
	return &before, err
}

// Other opens one of many files, to be read as like is. The caller closes its store.
func Other(ctx context.Context, like cluster.Target, path string, options source.Options) (_ cluster.Target, err error) {
	like.Flags = like.Flags.File(path)
	options.Decrypt = like.Decrypt
	options.Objects = func(ctx context.Context, location string, files source.Files) (source.Store, error) {
		store, err := dump.Read(ctx, location, files)
		if err != nil {
			return nil, err
		}
		const hint = "read it alone, with --file; fleet takes its saved `etcdscope audit -o json --summary`"
		return nil, cmp.Or(store.Close(), fault.Errorf(hint, "it has Kubernetes objects, and no store of etcd"))
	}
	like.Store, err = file.OpenWith(ctx, path, options)
	return like, err
}
