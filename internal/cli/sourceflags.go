package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

// sourceFlags choose the store and the way to read it. Nothing changes them once they are parsed.
type sourceFlags struct {
	flags  *pflag.FlagSet
	parsed open.Settings
	// consistency is etcdctl's letter.
	consistency string
}

// etcdctlFlags may also come from etcdctl's variables.
var etcdctlFlags = []string{"endpoints", "cacert", "cert", "key", "user", "password", "insecure-skip-tls-verify", "dial-timeout", "command-timeout"}

// register keeps the flags in a set of their own, so that repeat finds each one that is added here.
func (s *sourceFlags) register(to *pflag.FlagSet) {
	flags, p := pflag.NewFlagSet("source", pflag.ContinueOnError), &s.parsed
	defer to.AddFlagSet(flags)
	s.flags, s.consistency = flags, "l"
	flags.StringVarP(&p.File, "file", "f", "", "read a snapshot, data directory, kine database, Velero backup or Kubernetes objects; - is standard input")
	flags.StringVar(&p.Context, "context", "", "read objects through the API server of this context of the kubeconfig")
	flags.StringVar(&p.Base, "base", "", "an older snapshot; with a data directory's log it gives every revision since")
	flags.BoolVar(&p.Salvage, "salvage", false, "with a file: also read what survives in free pages and the log, and a file that is cut short")
	flags.Var(&p.At, "at", "read the store as it was then: RFC 3339, or such as 30m before its newest time")
	flags.VarPF((*sampleFlag)(&p.Sample), "demo", "", "read the embedded sample cluster; --demo=accident is one in which a namespace was deleted").NoOptDefVal = "true"
	registerEtcdctl(flags, &p.Live)
	flags.Var(choice{&s.consistency, []string{"l", "s"}}, "consistency", "l (linearizable), or s (serializable) to read without a quorum")
	flags.Var((*byteSize)(&p.Live.Rate), "rate", "ask a live etcd for at most this many bytes a second, such as 20MB")
	flags.StringVar(&p.Prefix, "etcd-prefix", "", "read only the keys under this prefix")
	flags.Int64Var(&p.Revision, "revision", 0, "read the store as it was at this revision")
	flags.StringVar(&p.EncryptionConfig, "encryption-provider-config", "", "decrypt with the API server's own file")
	flags.BoolVar(&p.KMS, "kms", false, "let the KMS plugins that this file names decrypt, through their sockets")
	flags.StringVar(&p.TokenFile, "token-file", "", "k3s, RKE2: decrypt with the keys that this server token opens in the store")
	flags.BoolVar(&p.BackupKeys, "backup-keys", false, "OpenShift, RKE1: decrypt with the configuration that is beside or inside the backup")
	flags.StringVar(&p.AgeIdentity, "age-identity", "", "open a file that is encrypted with age, as Talos's backups are, with this key file")
	flags.Var((*releaseFlag)(&p.Kubernetes), "kubernetes", "the cluster's release, such as 1.34, where the store does not tell; for preflight, the release to go to")
	flags.Var((*byteSize)(&p.Quota), "quota", "etcd's --quota-backend-bytes, where the store does not tell (default 2GiB)")
}

// registerEtcdctl adds etcdctlFlags. What c holds is their default.
func registerEtcdctl(flags *pflag.FlagSet, c *live.Config) {
	flags.StringSliceVar(&c.Endpoints, "endpoints", c.Endpoints, "read a live etcd (this and the TLS and user flags also come from ETCDCTL_*)")
	flags.StringVar(&c.CACert, "cacert", c.CACert, "the CA of etcd's certificate")
	flags.StringVar(&c.Cert, "cert", c.Cert, "the client certificate")
	flags.StringVar(&c.Key, "key", c.Key, "the client certificate's key")
	flags.StringVar(&c.User, "user", c.User, "name[:password]; asks for a password that is left out")
	flags.StringVar(&c.Password, "password", c.Password, "the user's password")
	flags.BoolVar(&c.InsecureSkipVerify, "insecure-skip-tls-verify", c.InsecureSkipVerify, "do not verify etcd's certificate")
	flags.DurationVar(&c.DialTimeout, "dial-timeout", c.DialTimeout, "how long to wait for a member (default 5s)")
	flags.DurationVar(&c.CommandTimeout, "command-timeout", c.CommandTimeout, "how long to wait for each answer (default 15s)")
}

// check refuses flags that contradict each other.
func (s *sourceFlags) check() error {
	endpoints, p := s.flags.Changed("endpoints"), s.parsed
	switch {
	case p.Sample != "" && (p.File != "" || endpoints) || p.File != "" && endpoints:
		return fault.Errorf("give one of them", "--file, --endpoints and --demo each name a store")
	case p.Context != "" && (p.Sample != "" || p.File != "" || endpoints):
		return fault.Errorf("give one of them", "--context names a source, and so do --file, --endpoints and --demo")
	case !p.At.IsZero() && s.flags.Changed("revision"):
		return fault.Errorf("give one of them", "--at and --revision each choose a revision")
	case s.flags.Changed("revision") && p.Revision < 1:
		return fault.Errorf("leave it out to read the newest", "--revision must be 1 or more")
	}
	return nil
}

// settings returns a copy of what the flags say. etcdctl's variables are not in it, so one of those alone names no store.
func (s *sourceFlags) settings() open.Settings {
	settings := s.parsed
	settings.Flags, settings.Live.Serializable = repeat(s.flags), s.consistency == "s"
	return settings
}

// forMany returns the settings for a command whose arguments name its stores.
func (s *sourceFlags) forMany(name string) (open.Settings, error) {
	settings := s.settings()
	for _, flag := range settings.Flags {
		if flag.Role == command.Where || flag.Role == command.When || flag.Name == "salvage" {
			return settings, fault.Errorf("name each store as an argument; "+name+" reads its newest revision", "%s takes no --%s", name, flag.Name)
		}
	}
	return settings, nil
}

// withVariables takes what the flags leave open from etcdctl's variables. A printed command gets
// those as flags, because sudo drops variables.
func (s *sourceFlags) withVariables(settings open.Settings) (open.Settings, error) {
	variables, config := pflag.NewFlagSet("variables", pflag.ContinueOnError), &settings.Live
	registerEtcdctl(variables, config)
	ownPassword := strings.Contains(config.User, ":")
	for _, name := range etcdctlFlags {
		variable := "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !s.flags.Changed(name) && (name != "password" || !ownPassword) {
			if err := variables.Set(name, value); err != nil {
				return settings, fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	settings.Flags = slices.Concat(settings.Flags, repeat(variables))
	slices.SortStableFunc(settings.Flags, func(a, b command.Flag) int { return cmp.Compare(a.Name, b.Name) })
	if config.Password == "" {
		config.User, config.Password, _ = strings.Cut(config.User, ":")
	}
	return settings, nil
}

// registerBefore adds the flags that name an earlier state to compare with.
func registerBefore(cmd *cobra.Command, before *open.Earlier) {
	cmd.Flags().StringVar(&before.Path, "before", "", "a snapshot from before the migration, to find lost fields")
	registerBeforeRevision(cmd, before)
}

func registerBeforeRevision(cmd *cobra.Command, before *open.Earlier) {
	cmd.Flags().Int64Var(&before.Revision, "before-revision", 0, "the revision of BEFORE; alone, it takes BEFORE from the source's own history")
}
