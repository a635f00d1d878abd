package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/report"
)

// allowFlag adds --allow to a gate. rules returns the ids of those that it can raise.
func allowFlag(cmd *cobra.Command, allowed *report.Allowed, rules func() []string) {
	value := &allowValue{allowed: allowed, rules: rules}
	cmd.Flags().Var(value, "allow", "accept this rule's findings: they are shown, and fail nothing; can be repeated")
}

// allowValue is a pflag.SliceValue, which is what may be given twice.
type allowValue struct {
	allowed *report.Allowed
	rules   func() []string
}

func (v *allowValue) Type() string   { return "RULE[=RESOURCE]" }
func (v *allowValue) String() string { return strings.Join(v.GetSlice(), ",") }
func (v *allowValue) Set(text string) error {
	return v.Replace(append(v.GetSlice(), strings.Split(text, ",")...))
}

func (v *allowValue) GetSlice() (texts []string) {
	for _, allowance := range *v.allowed {
		texts = append(texts, allowance.String())
	}
	return texts
}

func (v *allowValue) Replace(texts []string) error {
	*v.allowed = nil
	for _, text := range texts {
		if err := v.Append(text); err != nil {
			return err
		}
	}
	return nil
}

func (v *allowValue) Append(text string) error {
	rule, resource, narrowed := strings.Cut(text, "=")
	switch {
	case !slices.Contains(v.rules(), rule):
		return errors.New("there is no such rule; give the id that the finding or the check shows")
	case narrowed && resource == "":
		// An empty shell variable must not widen it to every resource.
		return errors.New("no resource follows the =")
	}
	*v.allowed = append(*v.allowed, report.Allowance{Rule: rule, Resource: resource})
	return nil
}
