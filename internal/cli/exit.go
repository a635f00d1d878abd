package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// statuses is the one table of exit statuses, whatever the format of the output. An error is 1, and 2 is left to Go's panic.
var statuses = map[report.Result]exitStatus{report.Pass: 0, report.Fail: 3, report.Unknown: 4}

// exitStatus ends a run that has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

var errInterrupted = fault.Errorf("nothing was changed, and no file is left behind", "interrupted")

// verdict ends a gate, whose output gives the reasons. A gate needs all of its coverage.
func verdict(result report.Result) error {
	switch status, known := statuses[result]; {
	case !known:
		return fmt.Errorf("the result %q is no verdict", result)
	case status != 0:
		return status
	}
	return nil
}

// lookup returns the gaps that decide the status of a command that shows objects. Salvage is what the user asked for.
func lookup(gaps report.Coverage) report.Coverage {
	return gaps.Where(func(gap report.Gap) bool { return gap.Cause != report.Salvaged })
}

// census returns those of a command that counts what it could not read as a part of its answer.
func census(gaps report.Coverage) report.Coverage { return gaps.Of(report.Damaged) }

// conclude ends a command whose output does not itself tell of the source's caveats and of the gaps.
func (a *app) conclude(source report.Source, gaps report.Coverage) error {
	for _, caveat := range source.Caveats {
		a.warn("%s", caveat)
	}
	a.warnOfGaps(gaps)
	if len(source.Damage) > 0 {
		a.warn("the damage in %s: %s", source.Location, report.Some(source.Damage, 3))
	}
	return verdict(gaps.Result())
}

func (a *app) warnOfGaps(gaps report.Coverage) {
	const most = 10
	sentences := gaps.Sentences()
	for _, sentence := range sentences[:min(len(sentences), most)] {
		a.warn("%s", sentence)
	}
	if len(sentences) > most {
		a.warn("and %d more that -o json lists under coverage", len(sentences)-most)
	}
}

// exit prints an error, and returns the status of a run.
func (a *app) exit(command *cobra.Command, err error) int {
	a.status.clear()
	if status, ended := errors.AsType[exitStatus](err); ended || err == nil {
		return int(status)
	}
	cause := strings.Join(strings.Fields(err.Error()), " ")
	hint := cmp.Or(fault.Hint(err), fmt.Sprintf("see `%s --help`", command.CommandPath()))
	fmt.Fprintf(a.Stderr, "etcdscope: %s\nhint: %s\n", render.Safe(cause), render.Safe(hint))
	// "Not found" is no answer from a store that may have missed it.
	if doubted, ok := errors.AsType[query.Doubted](err); ok && len(lookup(doubted.Coverage)) > 0 {
		a.warn("it may exist all the same: %s", lookup(doubted.Coverage))
		return int(statuses[doubted.Coverage.Result()])
	}
	return 1
}

// warn writes one line to standard error.
func (a *app) warn(format string, args ...any) {
	a.status.clear()
	fmt.Fprintln(a.Stderr, "etcdscope: "+render.Safe(fmt.Sprintf(format, args...)))
}
