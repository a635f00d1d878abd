package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/rotation"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type encryptionOptions struct {
	rotation.Options
	output string
}

func newEncryptionCommand(a *app) *cobra.Command {
	var o encryptionOptions
	cmd := &cobra.Command{
		Use:   "encryption",
		Short: "Say what is encrypted under which key, and whether a key can go",
		Long: `Encryption counts objects, and the values left in history, by resource, provider
and key. It needs no key material. With --encryption-provider-config it tries each
value, and exits 3 if an API server with that file could not decrypt one.

--retire is a gate. It exits 3 while a live object is under the key, or while the
file given as --encryption-provider-config writes with it.`,
		Example: `  etcdscope encryption --demo
  etcdscope encryption --retire key1 --encryption-provider-config enc.yaml
  etcdscope encryption --retire identity`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runEncryption(cmd.Context(), a, o) },
	}
	outputFlag(cmd, &o.output)
	namespaceFlags(cmd, &o.Namespace)
	cmd.Flags().StringVar(&o.Retire, "retire", "", "is this `KEY` still needed? A name, PROVIDER:NAME, a provider, a KMS plugin or key id, or identity")
	return cmd
}

func runEncryption(ctx context.Context, a *app, o encryptionOptions) error {
	if o.Retire != "" && o.Namespace != "" {
		return fault.Errorf("leave out -n: one object in any namespace needs its key", "--retire judges all namespaces, and refuses -n")
	}
	doc, err := read(ctx, a, func(c *cluster.Cluster) (report.KeyUsage, error) { return rotation.Survey(ctx, c, o.Options) })
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, o.output, doc, (*render.Text).KeyUsage), verdict(doc.Result))
}
