package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// checkFlags refuses a flag that would be dropped, and so would pick another store or an easier question.
func (a *app) checkFlags(cmd *cobra.Command, args []string) error {
	for _, err := range []error{refuseEmpty(cmd.Flags(), args), refuseRepeated(cmd.Flags(), a.args), refuseContradiction(cmd.Flags()), a.source.check()} {
		if err != nil {
			return err
		}
	}
	a.noteUnused(cmd.Flags())
	if name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" "); slices.Contains(needEtcd, name) {
		a.opener.NeedsEtcd = name
	}
	return nil
}

// needEtcd are the commands whose whole answer lies in what a source of objects lacks.
var needEtcd = []string{"du", "encryption", "evidence create", "evidence verify", "history", "members", "migrate", "snapshot", "timeline"}

// explainArguments puts the command's usage in the place of cobra's "accepts 1 arg(s)".
func explainArguments(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		explainArguments(command)
		check := command.Args
		if check == nil || command.HasSubCommands() {
			continue
		}
		command.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err == nil || fault.Hint(err) != "" {
				return err
			}
			cause := "an argument is missing"
			for fewer := range args {
				if check(cmd, args[:fewer]) == nil {
					cause = fmt.Sprintf("the argument %q is one too many", args[fewer])
				}
			}
			return fault.Errorf("usage: "+cmd.UseLine(), "%s", cause)
		}
	}
}

var neverEmpty = strings.Fields("token-file age-identity key-dir context " +
	"file base endpoints encryption-provider-config before retire to stored-as sign allowed-signers group to-namespace present")

// refuseEmpty catches an unset shell variable.
func refuseEmpty(flags *pflag.FlagSet, args []string) error {
	if slices.Contains(args, "") {
		return fault.Errorf("is a shell variable unset?", "an argument is empty")
	}
	for _, name := range neverEmpty {
		if flag := flags.Lookup(name); flag != nil && flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "[]") {
			return fault.Errorf("is a shell variable unset?", "--%s is empty", name)
		}
	}
	return nil
}

// refuseRepeated goes through the words again, since a flag keeps only its last value.
// A second -o is let through: it overrides a shell alias, and changes no answer.
func refuseRepeated(flags *pflag.FlagSet, words []string) error {
	again := pflag.NewFlagSet("", pflag.ContinueOnError)
	again.AddFlagSet(flags)
	values := map[string]string{}
	var repeated string
	// The same words have been parsed without an error.
	_ = again.ParseAll(words, func(flag *pflag.Flag, value string) error {
		_, addsUp := flag.Value.(pflag.SliceValue)
		if first, seen := values[flag.Name]; seen && (first != value || flag.Name == "file") && !addsUp && flag.NoOptDefVal == "" && flag.Name != "output" {
			repeated = flag.Name
		}
		values[flag.Name] = value
		return nil
	})
	if repeated != "" {
		return fault.Errorf("give it once, and run the command again for the other value", "--%s is given twice", repeated)
	}
	return nil
}

func refuseContradiction(flags *pflag.FlagSet) error {
	// A command that lacks one of these flags gets its zero value.
	all, _ := flags.GetBool("all-namespaces")
	namespace, _ := flags.GetString("namespace")
	revision, _ := flags.GetInt64("before-revision")
	switch {
	case all && namespace != "":
		return fault.Errorf("give one of them", "-A asks for every namespace, and -n for one")
	case flags.Changed("before-revision") && revision < 1:
		return fault.Errorf("give the revision from before the change, or leave the flag out", "--before-revision must be 1 or more")
	}
	return nil
}

// noteUnused names the flags for a live etcd that come with a file. They change no answer, so they are no error.
func (a *app) noteUnused(flags *pflag.FlagSet) {
	var unused []string
	for _, name := range slices.Concat(etcdctlFlags, []string{"consistency", "rate"}) {
		if name != "endpoints" && flags.Changed(name) {
			unused = append(unused, "--"+name)
		}
	}
	if len(unused) > 0 && !a.source.parsed.IsLive() {
		what := "a file"
		if a.source.parsed.Context != "" {
			what = "an API server"
		}
		a.warn("not used, because %s is read and no live etcd: %s", what, strings.Join(unused, ", "))
	}
}
