package cli

import (
	"bytes"
	"context"
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// pastFlags reach back in time.
type pastFlags struct {
	base     string
	at       cluster.Moment
	salvage  bool
	export   bool // set by a command that writes the store out
	accident bool // the sample is the one with a log
}

func (s *sourceFlags) registerPast(flags *pflag.FlagSet) {
	flags.StringVar(&s.base, "base", "", "an older snapshot; with a data directory's log it gives every revision since")
	flags.BoolVar(&s.salvage, "salvage", false, "with a file: also read what survives in free pages and the log, and a file that is cut short")
	flags.Var(&s.at, "at", "read the store as it was then: RFC 3339, or such as 30m before its newest time")
	flags.VarPF(sampleFlag{s}, "demo", "", "read the embedded sample cluster; --demo=accident is one in which a namespace was deleted").NoOptDefVal = "true"
}

func (s *sourceFlags) checkPast() error {
	switch {
	case !s.at.IsZero() && s.flags.Changed("revision"):
		return fault.Errorf("give one of them", "--at and --revision each choose a revision")
	case s.flags.Changed("base") && s.base == "":
		return fault.Errorf("is a shell variable unset?", "--base is empty")
	case s.base != "" && s.file == "":
		return file.ErrBaseNeedsLog
	}
	return nil
}

// sampleFlag is --demo, a switch that also takes the name of the other sample.
type sampleFlag struct{ *sourceFlags }

func (f sampleFlag) Type() string     { return "bool" }
func (f sampleFlag) IsBoolFlag() bool { return true }

func (f sampleFlag) String() string {
	if f.accident {
		return "accident"
	}
	return strconv.FormatBool(f.demo)
}

func (f sampleFlag) Set(value string) error {
	on, err := strconv.ParseBool(value)
	if f.accident = value == "accident"; err != nil && !f.accident {
		return errors.New("give --demo alone, or --demo=accident")
	}
	f.demo = on || f.accident
	return nil
}

func openAccident(ctx context.Context, options source.Options) (source.Store, error) {
	options.Base = "demo-nightly.db"
	return file.ReadOver(ctx, "demo-accident", bytes.NewReader(demo.AccidentMember), bytes.NewReader(demo.AccidentNightly), options)
}

// goBack gives an opened target the revision that --at asks for.
func (s *sourceFlags) goBack(ctx context.Context, target cluster.Target) (cluster.Target, error) {
	if s.at.IsZero() {
		return target, nil
	}
	return source.Checked(func() (cluster.Target, error) { return cluster.At(ctx, target, s.at) })
}
