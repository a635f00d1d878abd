package cli

import (
	"context"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/evidence"
	"github.com/etcdscope/etcdscope/internal/evidence/signature"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type evidenceCreateOptions struct {
	evidence.Request
	before       open.Earlier
	output, sign string
}

func newEvidenceCreateCommand(a *app) *cobra.Command {
	var o evidenceCreateOptions
	cmd := &cobra.Command{
		Use:   "create OUT.tar.gz [RESOURCE...]",
		Short: "Record one revision of a store, with the verdict on each CRD",
		Long: `Create audits and verifies one revision, and writes the result as a BagIt bag in
a new tar.gz. The only stored values in it are CRDs and migrations.

A failed migration is recorded like a good one, with exit status 0. A damaged
store is recorded too, with status 4. The same input and SOURCE_DATE_EPOCH give
the same bytes.`,
		Example: `  etcdscope evidence create demo.tar.gz --demo
  sudo etcdscope evidence create CHG-1042.tar.gz crontabs --retire v1alpha1 \
      --before before.db --sign ~/.ssh/id_ed25519 --note CHG-1042`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runEvidenceCreate(cmd.Context(), a, o, args[0], args[1:])
		},
	}
	outputFlag(cmd, &o.output)
	refuseNamespace(cmd)
	registerBefore(cmd, &o.before)
	webhookFlag(cmd, &o.Webhook)
	allowFlag(cmd, &o.Allowed, migration.Allowable)
	groupFlag(cmd, &o.Group)
	cmd.Flags().StringVar(&o.Retire, "retire", "", "record whether this version may leave the CRD")
	cmd.Flags().StringVar(&o.sign, "sign", "", "sign with this SSH private key, or the .pub of one in ssh-agent")
	cmd.Flags().StringVar(&o.Note, "note", "", "text to record, such as the number of the change")
	cmd.Flags().BoolVar(&o.Reveal, "reveal", false, "also record CRDs and migrations that are encrypted at rest; never a Secret")
	return cmd
}

func runEvidenceCreate(ctx context.Context, a *app, o evidenceCreateOptions, path string, names []string) (err error) {
	if o.Group != "" && len(names) > 0 {
		return fault.Errorf("leave out one of them", "give either resources or --group")
	}
	if o.Created, err = creationTime(); err != nil {
		return err
	}
	defer allowGarbage(smallGrowth, usualRoom)()
	var doc report.EvidenceArchive
	err = newfile.Write(path, 0o600, func(file *os.File) (err error) {
		doc, err = writeEvidence(ctx, a, o, path, names, file)
		return err
	})
	if err != nil {
		return err
	}
	doc.Path = path
	if err := emit(a, o.output, doc, (*render.Text).EvidenceArchive); err != nil {
		return err
	}
	return verdict(census(doc.Coverage).Result())
}

func writeEvidence(ctx context.Context, a *app, o evidenceCreateOptions, path string, names []string, file *os.File) (none report.EvidenceArchive, err error) {
	var key *signature.Key
	if o.sign != "" {
		key, err = signature.LoadKey(o.sign, os.Getenv("SSH_AUTH_SOCK"), func() (string, error) {
			return a.askSecret(ctx, "passphrase for "+render.Safe(o.sign), "load the key into ssh-agent with ssh-add")
		})
		if err != nil {
			return none, err
		}
		defer key.Close()
	}
	stores, err := a.openPair(ctx, a.source.settings(), o.before)
	if err != nil {
		return none, err
	}
	draft, err := readPair(ctx, a, stores, func(c, before *cluster.Cluster) (_ *evidence.Draft, err error) {
		if _, err := query.Resources(ctx, c, path); err == nil {
			return nil, fault.Errorf("the archive's name comes first: etcdscope evidence create OUT.tar.gz [RESOURCE...]", "%s is a resource, not a file's name", path)
		}
		if o.Group != "" {
			o.Resources, err = query.Group(ctx, c, o.Group)
		} else {
			o.Resources, err = query.Resources(ctx, c, names...)
		}
		if err != nil {
			return nil, err
		}
		o.Before = before
		return evidence.Collect(ctx, c, o.Request)
	})
	if err != nil {
		return none, err
	}
	defer draft.Close()
	var stop func()
	draft.Progress, stop = a.progress("MB packed")
	defer stop()
	return draft.Write(ctx, file, key)
}

// creationTime follows https://reproducible-builds.org/specs/source-date-epoch/.
func creationTime() (time.Time, error) {
	const year10000 = 253402300800
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		return time.Now(), nil
	}
	seconds, err := strconv.ParseUint(text, 10, 64)
	if err != nil || seconds >= year10000 {
		return time.Time{}, fault.Errorf("unset it, or set it as `date +%s` prints", "SOURCE_DATE_EPOCH is %q, which is no time in seconds since 1970", text)
	}
	return time.Unix(int64(seconds), 0), nil
}
