package cli

import "github.com/spf13/cobra"

func addRelease(*app, *cobra.Command) {}
