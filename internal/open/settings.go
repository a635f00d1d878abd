// Package open turns settings into a store that can be read. It knows nothing of flags or terminals.
//
// That takes two steps. Prepare does all that may talk to the user, and Open prints nothing, so that
// it can run behind a progress bar or the terminal interface.
package open

import (
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

// Settings say which store to read, and how. With no File, Sample, Context or endpoint, it is this node's etcd.
type Settings struct {
	File   string // "-" is standard input
	Sample Sample
	// Context is a context of the kubeconfig.
	Context string
	Live    live.Config
	source.Options

	Prefix   string
	Revision int64 // 0 is the newest
	At       cluster.Moment

	EncryptionConfig string
	KMS              bool   // ask the plugins that EncryptionConfig names
	TokenFile        string // of k3s or RKE2
	BackupKeys       bool   // use the configuration that OpenShift or RKE1 saved with a backup
	AgeIdentity      string
	Quota            int64
	Kubernetes       catalog.Release

	// Flags make a printed command read the same store.
	Flags command.Store
}

// Sample names a store that is built in.
type Sample string

// The samples.
const (
	Upgrade  Sample = "upgrade"  // a cluster in the middle of its migrations
	Accident Sample = "accident" // a data directory, after a namespace was deleted
)

// Named reports whether the settings name a store.
func (s Settings) Named() bool { return !s.IsLive() || len(s.Live.Endpoints) > 0 }

// IsLive reports whether the store is a running etcd. Before Prepare, one that is not Named may yet turn out to be.
func (s Settings) IsLive() bool { return s.File == "" && s.Sample == "" && s.Context == "" }

// WithFile returns settings that name no store, for a file.
func (s Settings) WithFile(path string) Settings {
	s.File, s.Flags = path, append(command.Store{{Name: "file", Value: path, Role: command.Where}}, s.Flags...)
	return s
}

// Running returns the settings for a cluster of this release, or for 0 of the one that its store tells.
func (s Settings) Running(release catalog.Release) Settings {
	s.Kubernetes, s.Flags = release, s.Flags.Without("kubernetes")
	if release != 0 {
		s.Flags = append(s.Flags, command.Flag{Name: "kubernetes", Value: release.String()})
	}
	return s
}

// Earlier names a state to compare with: a file, a revision of the source's own history, or a revision of a file.
type Earlier struct {
	Path     string
	Revision int64
}
