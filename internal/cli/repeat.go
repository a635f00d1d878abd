package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
)

// A source flag in neither list goes into every printed command, also into one on another store.
var (
	whereFlags = append([]string{"file", "context", "demo", "base", "consistency", "rate"}, etcdctlFlags...)
	whenFlags  = []string{"revision", "at"}
)

var userInfo = regexp.MustCompile(`(^|//)[^/]*@`)

// repeat returns the flags that make a printed command read the same store. No password is among them.
func repeat(flags *pflag.FlagSet) (store command.Store) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || flag.Name == "password" {
			return
		}
		repeated := command.Flag{Name: flag.Name, Value: flagValue(flag)}
		switch {
		case slices.Contains(whereFlags, flag.Name):
			repeated.Role = command.Where
		case slices.Contains(whenFlags, flag.Name):
			repeated.Role = command.When
		}
		// An empty value is the default, and would read as a flag that is switched on.
		if flag.Value.String() != "" {
			store = append(store, repeated)
		}
	})
	return store
}

func flagValue(flag *pflag.Flag) string {
	value := flag.Value.String()
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		items := slices.Clone(list.GetSlice())
		for i := range items {
			items[i] = userInfo.ReplaceAllString(items[i], "$1")
		}
		return strings.Join(items, ",")
	}
	switch {
	case flag.Name == "user":
		value, _, _ = strings.Cut(value, ":")
	case value == flag.NoOptDefVal:
		return ""
	}
	return value
}

// suggest is a hint that starts with a command on the store that the flags name, which need not be open.
func (s *sourceFlags) suggest(does, subcommand string, flags ...string) string {
	return fmt.Sprintf("`%s` %s", repeat(s.flags).Etcdscope(subcommand).With(flags...), does)
}
