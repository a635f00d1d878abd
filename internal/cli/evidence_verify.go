package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/evidence"
	"github.com/etcdscope/etcdscope/internal/evidence/signature"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type evidenceVerifyOptions struct{ output, signers, time string }

func newEvidenceVerifyCommand(a *app) *cobra.Command {
	var o evidenceVerifyOptions
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check that an archive is as it was signed, and print its verdict",
		Long: `Verify checks every file of an archive against its manifests, and the signature
against --allowed-signers, without unpacking it. Given --file, --endpoints or
--demo, it also compares that store with the recorded objects.

The exit status is about the archive and the store, not about the migration:
0 if they are as recorded, and 3 if anything differs.`,
		Example: `  etcdscope evidence verify CHG-1042.tar.gz --allowed-signers allowed_signers
  etcdscope evidence verify CHG-1042.tar.gz -f after.db`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runEvidenceVerify(cmd.Context(), a, o, args[0])
		},
	}
	outputFlag(cmd, &o.output)
	refuseNamespace(cmd)
	cmd.Flags().StringVar(&o.signers, "allowed-signers", "", "require a signature by a key in this file, in ssh-keygen's format")
	cmd.Flags().StringVar(&o.time, "verify-time", "", "when the key must be valid, as YYYYMMDD[HHMM[SS]][Z] (default now)")
	return cmd
}

func runEvidenceVerify(ctx context.Context, a *app, o evidenceVerifyOptions, path string) error {
	settings := a.source.settings()
	if (settings.Revision != 0 || !settings.At.IsZero()) && !settings.Named() {
		return fault.Errorf("add --file or --endpoints", "--revision is given, and no store to check")
	}
	trust, err := o.trust()
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fault.WithHint(err, "give the archive that `etcdscope evidence create` wrote")
	}
	defer file.Close()
	archive, err := evidence.Verify(ctx, file, trust)
	if err != nil {
		return err
	}
	doc := archive.Check
	if doc.Evidence != nil && settings.Named() {
		settings.Prefix = cmp.Or(settings.Prefix, doc.Evidence.Scope.Prefix)
		store, err := readFrom(ctx, a, settings, func(c *cluster.Cluster) (report.StoreCheck, error) { return archive.CheckStore(ctx, c) })
		if err != nil {
			return err
		}
		doc.Store, doc.Result, doc.Coverage = &store, doc.Result.And(store.Result), store.Source.Coverage()
	}
	return cmp.Or(emit(a, o.output, doc, (*render.Text).EvidenceCheck), verdict(doc.Result))
}

func (o evidenceVerifyOptions) trust() (trust evidence.Trust, err error) {
	trust.At = time.Now()
	if o.time != "" {
		if trust.At, err = signature.ParseTime(o.time); err != nil {
			return trust, err
		}
	}
	if o.signers != "" {
		trust.Signers, err = signature.LoadSigners(o.signers)
	}
	return trust, err
}
