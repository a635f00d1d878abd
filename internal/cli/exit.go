package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// A command that has written its output ends with one of these where it does not end well.
var (
	errGateFailed = errors.New("a gate failed")
	errCannotTell = errors.New("cannot tell")
)

var errInterrupted = fault.Errorf("nothing was changed, and no file is left behind", "interrupted")

// exit is the one mapping from errors to exit statuses. Status 2 is left to Go's panic.
func (a *app) exit(command *cobra.Command, err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errGateFailed):
		return 3
	case errors.Is(err, errCannotTell):
		return 4
	}
	cause := strings.Join(strings.Fields(err.Error()), " ")
	hint := cmp.Or(fault.Hint(err), fmt.Sprintf("see `%s --help`", command.CommandPath()))
	fmt.Fprintf(a.Stderr, "etcdscope: %s\nhint: %s\n", render.Safe(cause), render.Safe(hint))
	return 1
}

// verdict ends a gate.
func verdict(result report.Result) error {
	switch result {
	case report.Pass:
		return nil
	case report.Fail:
		return errGateFailed
	}
	return errCannotTell
}

// conclude ends a command whose output does not itself tell of the source's damage and caveats.
func (a *app) conclude(source report.Source) error {
	for _, caveat := range source.Caveats {
		a.warn("%s", caveat)
	}
	if source.Damaged() {
		a.warn("%s is damaged, so objects may be missing or altered: %s", source.Location, report.Some(source.Damage, 3))
		return errCannotTell
	}
	return nil
}

// warn writes one line to standard error.
func (a *app) warn(format string, args ...any) {
	fmt.Fprintln(a.Stderr, "etcdscope: "+render.Safe(fmt.Sprintf(format, args...)))
}
