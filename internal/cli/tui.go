package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/tui"
)

// addTUI makes the terminal interface what the root command runs.
func addTUI(a *app, root *cobra.Command) {
	var before open.Earlier
	registerBefore(root, &before)
	root.RunE = func(cmd *cobra.Command, _ []string) error { return runTUI(cmd.Context(), a, before) }
}

func runTUI(ctx context.Context, a *app, before open.Earlier) error {
	if _, ok := terminal(a.Stdout); !ok || os.Getenv("TERM") == "dumb" {
		return fault.Errorf(a.source.suggest("prints a report instead; over ssh, `ssh -t` gives a terminal", "audit"),
			"with no command etcdscope opens its terminal interface, and this is no terminal")
	}
	settings := a.source.settings()
	if _, err := a.pipedStdin(); err != nil && (settings.File == "-" || before.Path == "-") {
		return err
	}
	prepared, err := a.prepare(ctx, settings)
	if err != nil {
		return err
	}
	return tui.Run(ctx, tui.Options{
		Output:  a.Stdout,
		NoColor: a.noColor || os.Getenv("NO_COLOR") != "",
		Open: func(ctx context.Context) (stores tui.Stores, err error) {
			stores.Live = prepared.IsLive()
			if stores.Now, err = a.opener.Open(ctx, prepared); err == nil {
				stores.Before, err = a.opener.Before(ctx, settings, before, stores.Now)
			}
			return stores, err
		},
	})
}
