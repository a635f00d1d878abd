package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func newEvidenceCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "evidence",
		Short: "Make or check a signed record of a migration",
		Long: `Evidence is an archive that outlives the cluster: the verdict on a migration, a
report to read, and a fingerprint of each object. Unlike a snapshot it holds no
Secret, so it can be attached to a ticket.`,
		// Left to cobra, a mistyped "verify" would print the help and exit 0.
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("evidence needs a command: create or verify") },
	}
	cmd.AddCommand(newEvidenceCreateCommand(a), newEvidenceVerifyCommand(a))
	return cmd
}
