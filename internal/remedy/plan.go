// Package remedy builds every printed kubectl command, and decides whether a write through the API
// server is safe. A command that writes objects comes only from a Writer, and a Writer only from that check.
// Package command, below this one, has the type of a command and builds those of etcdscope itself.
package remedy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Plan gathers the steps to print for one cluster.
type Plan struct {
	Cluster *cluster.Cluster
	Loss    Loss
	// Migrator is needed by the steps that write objects.
	Migrator Migrator

	steps     []report.Step
	err       error
	rewritten int64 // the bytes that the steps so far may write
}

// Say adds a step that no command can do.
func (p *Plan) Say(format string, args ...any) { p.Run(report.Command{}, format, args...) }

// Run adds a command, with the reason for it. A step that the plan has already is not added again.
func (p *Plan) Run(command report.Command, format string, args ...any) {
	if p.Cluster != nil {
		command = command.On(p.Cluster.Flags)
	}
	step := report.Step{Why: fmt.Sprintf(format, args...), Command: command}
	if strings.Contains(command.String(), " --subresource=") {
		step.Why += " It needs kubectl 1.24 or later."
	}
	if !slices.Contains(p.steps, step) {
		p.steps = append(p.steps, step)
	}
}

// Fail keeps the first error, for Steps. It takes nil too.
func (p *Plan) Fail(err error) { p.err = cmp.Or(p.err, err) }

// Len counts the steps so far.
func (p *Plan) Len() int { return len(p.steps) }

// Steps ends the plan. Half a plan is not safe to follow, so after an error there are no steps.
func (p *Plan) Steps() ([]report.Step, error) {
	if p.err != nil {
		return nil, p.err
	}
	return p.steps, nil
}

func some(items []string) string { return report.Some(items, 3) }
