package cli

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

// sourceFlags choose the store and the way to read it.
type sourceFlags struct {
	flags *pflag.FlagSet
	pastFlags

	file, prefix, encryptionConfig, consistency string
	demo, kms                                   bool
	revision                                    int64
	quota                                       byteSize
	kubernetes                                  releaseFlag
	live                                        live.Config
}

// etcdctlFlags may also come from etcdctl's variables.
var etcdctlFlags = []string{"endpoints", "cacert", "cert", "key", "user", "password", "insecure-skip-tls-verify", "dial-timeout", "command-timeout"}

// register keeps the flags in a set of their own, so that repeat finds each one that is added here.
func (s *sourceFlags) register(to *pflag.FlagSet) {
	flags := pflag.NewFlagSet("source", pflag.ContinueOnError)
	defer to.AddFlagSet(flags)
	s.flags, s.consistency = flags, "l"
	flags.StringVarP(&s.file, "file", "f", "", "read a snapshot, data directory or kine database, packed or not; - is standard input")
	s.registerPast(flags)
	flags.StringSliceVar(&s.live.Endpoints, "endpoints", nil, "read a live etcd (this and the TLS and user flags also come from ETCDCTL_*)")
	flags.StringVar(&s.live.CACert, "cacert", "", "the CA of etcd's certificate")
	flags.StringVar(&s.live.Cert, "cert", "", "the client certificate")
	flags.StringVar(&s.live.Key, "key", "", "the client certificate's key")
	flags.StringVar(&s.live.User, "user", "", "name[:password]; asks for a password that is left out")
	flags.StringVar(&s.live.Password, "password", "", "the user's password")
	flags.BoolVar(&s.live.InsecureSkipVerify, "insecure-skip-tls-verify", false, "do not verify etcd's certificate")
	flags.DurationVar(&s.live.DialTimeout, "dial-timeout", 0, "how long to wait for a member (default 5s)")
	flags.DurationVar(&s.live.CommandTimeout, "command-timeout", 0, "how long to wait for each answer (default 15s)")
	flags.Var(choice{&s.consistency, []string{"l", "s"}}, "consistency", "l (linearizable), or s (serializable) to read without a quorum")
	flags.Var((*byteSize)(&s.live.Rate), "rate", "ask a live etcd for at most this many bytes a second, such as 20MB")
	flags.StringVar(&s.prefix, "etcd-prefix", "", "read only the keys under this prefix")
	flags.Int64Var(&s.revision, "revision", 0, "read the store as it was at this revision")
	flags.StringVar(&s.encryptionConfig, "encryption-provider-config", "", "decrypt with the API server's own file")
	flags.BoolVar(&s.kms, "kms", false, "let the KMS plugins that this file names decrypt, through their sockets")
	flags.Var(&s.kubernetes, "kubernetes", "the cluster's release, such as 1.34, where the store does not tell; for preflight, the release to go to")
	flags.Var(&s.quota, "quota", "etcd's --quota-backend-bytes, where the store does not tell (default 2GiB)")
}

// named reports whether a flag names a store. A variable alone does not count.
func (s *sourceFlags) named() bool {
	return s.demo || s.flags.Changed("file") || s.flags.Changed("endpoints")
}

// settle checks the flags, and takes what they leave open from the environment.
func (s *sourceFlags) settle() error {
	if err := s.checkPast(); err != nil {
		return err
	}
	endpoints := s.flags.Changed("endpoints")
	switch {
	case s.demo && (s.file != "" || endpoints) || s.file != "" && endpoints:
		return fault.Errorf("give one of them", "--file, --endpoints and --demo each name a store")
	case s.flags.Changed("revision") && s.revision < 1:
		return fault.Errorf("leave it out to read the newest", "--revision must be 1 or more")
	case s.demo || s.file != "":
		return nil
	}
	s.live.Serializable = s.consistency == "s"
	ownPassword := s.flags.Changed("user") && strings.Contains(s.live.User, ":")
	for _, name := range etcdctlFlags {
		variable := "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !s.flags.Changed(name) && (name != "password" || !ownPassword) {
			if err := s.flags.Set(name, value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	if s.live.Password == "" {
		s.live.User, s.live.Password, _ = strings.Cut(s.live.User, ":")
	}
	return nil
}

// byteSize is a flag such as 20MB or 8GiB.
type byteSize int64

func (b *byteSize) String() string { return fmt.Sprint(int64(*b)) }
func (b *byteSize) Type() string   { return "size" }

func (b *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil {
		return fmt.Errorf("it is no size such as 20MB: %w", err)
	}
	*b = byteSize(min(size, math.MaxInt64))
	return nil
}
