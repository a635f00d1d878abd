package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// addCompletion makes each RESOURCE in a command's usage line complete from the chosen store.
func addCompletion(a *app, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		addCompletion(a, cmd)
		operands := strings.Fields(cmd.Use)[1:]
		first := slices.IndexFunc(operands, func(operand string) bool { return strings.Contains(operand, "RESOURCE") })
		if first < 0 {
			continue
		}
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			switch {
			case len(args) < first:
				return nil, cobra.ShellCompDirectiveDefault
			case len(args) > first && !strings.Contains(operands[first], "..."), a.source.parsed.File == "-":
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			names, err := a.resourceNames(cmd.Context(), typed)
			if err != nil {
				return nil, cobra.ShellCompDirectiveError | cobra.ShellCompDirectiveNoFileComp
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

func (a *app) resourceNames(ctx context.Context, typed string) ([]string, error) {
	// A tab key must neither prompt, nor print, nor hang.
	a.Stdin, a.Stderr = nil, io.Discard
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return read(ctx, a, func(c *cluster.Cluster) (names []string, err error) {
		resources, err := c.All(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range resources {
			// Completion scripts expand what they are given, so a stored name must be plain.
			if !strings.HasPrefix(r.Name, typed) || len(validation.IsDNS1123Subdomain(r.Name)) > 0 {
				continue
			}
			_, inUse, err := source.First(ctx, c.View, source.Query{Prefix: r.Folder, KeysOnly: true})
			if err != nil {
				return nil, err
			}
			if inUse || r.Type == report.Custom {
				names = append(names, r.Name)
			}
		}
		return names, nil
	})
}
