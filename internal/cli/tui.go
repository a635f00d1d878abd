package cli

import "github.com/spf13/cobra"

func addTUI(*app, *cobra.Command) {}
