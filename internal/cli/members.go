package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/members"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

func newMembersCommand(a *app) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "members [FILE...]",
		Short: "Say whether etcd's members hold the same data",
		Long: `Members reads each of the --endpoints, or each snapshot or data directory given,
and compares every key, revision and value. It reads each member's own copy, needs
no quorum, and never turns to another member. It compares at the newest revision
that most of them have, or at --revision. It shows no value.

  agrees   holds what more than half of those that were read hold
  odd      more than half of them agree against it on some key
  differs  differs on a key about which no majority agrees
  unknown  could not be read, is damaged, or does not have the revision

It exits 3 if a key differs, and 4 if a member is unknown.`,
		Example: `  etcdscope members --endpoints https://10.0.0.1:2379,https://10.0.0.2:2379,https://10.0.0.3:2379
  etcdscope members cp-1.db cp-2.db cp-3.db`,
		RunE: func(cmd *cobra.Command, args []string) error { return runMembers(cmd.Context(), a, output, args) },
	}
	outputFlag(cmd, &output, "wide")
	refuseNamespace(cmd)
	return cmd
}

func runMembers(ctx context.Context, a *app, output string, files []string) error {
	const hint = "give each member's address in --endpoints, or each member's file as an argument"
	for _, name := range []string{"file", "demo", "base", "at"} {
		if a.source.flags.Changed(name) {
			return fault.Errorf(hint, "members does not take --%s", name)
		}
	}
	settings := a.source.settings()
	if len(files) > 0 && settings.Named() {
		return fault.Errorf(hint, "members takes files or --endpoints, and not both")
	}
	if len(files) > 0 {
		settings = settings.WithFile(files[0]) // so that nothing is looked for on the node, or in etcdctl's variables
	}
	prepared, err := a.prepare(ctx, settings)
	if err != nil {
		return err
	}
	if max(len(files), len(prepared.Live.Endpoints)) < 2 {
		return fault.Errorf(hint, "members needs two members or more")
	}
	var stop func()
	prepared.Target.Progress, stop = a.progress("keys")
	doc, err := source.Checked(func() (report.Members, error) {
		opened, err := a.opener.Members(ctx, prepared, files)
		if err != nil {
			return report.Members{}, err
		}
		return members.Compare(ctx, prepared.Target, opened)
	})
	stop()
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, output, doc, func(t *render.Text, doc report.Members) { t.Members(doc, output == "wide") }), verdict(doc.Result))
}
