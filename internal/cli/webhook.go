package cli

import (
	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/schema/webhook"
)

func webhookFlag(cmd *cobra.Command, address *string) {
	cmd.Flags().Var((*webhookAddress)(address), "webhook", "send each stale object to the conversion webhook at this address and back, and compare")
}

type webhookAddress string

func (a *webhookAddress) String() string { return string(*a) }
func (a *webhookAddress) Type() string   { return "HOST:PORT" }

func (a *webhookAddress) Set(text string) error {
	*a = webhookAddress(text)
	return webhook.CheckAddress(text)
}
