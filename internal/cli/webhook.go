package cli

import (
	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/sandbox"
)

func webhookFlag(cmd *cobra.Command, address *string) {
	cmd.Flags().Var((*webhookAddress)(address), "webhook", "try the conversion webhook at this address with the stored objects")
}

type webhookAddress string

func (a *webhookAddress) String() string { return string(*a) }
func (a *webhookAddress) Type() string   { return "HOST:PORT" }

func (a *webhookAddress) Set(text string) error {
	*a = webhookAddress(text)
	return sandbox.CheckAddress(text)
}
