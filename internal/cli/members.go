package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/members"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/live"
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
	target, err := a.chooseMembers(ctx, files)
	if err != nil {
		return err
	}
	_, stop := a.progress("")
	doc, err := source.Checked(func() (report.Members, error) {
		if len(files) > 0 {
			return members.Compare(ctx, target, a.openMembers(ctx, files))
		}
		return members.Compare(ctx, target, a.dialMembers(ctx, target))
	})
	stop()
	if err != nil {
		return err
	}
	if err := emit(a, output, doc, func(t *render.Text, doc report.Members) { t.Members(doc, output == "wide") }); err != nil {
		return err
	}
	return verdict(doc.Result)
}

// chooseMembers checks that two members or more are named, and returns the way to read them.
func (a *app) chooseMembers(ctx context.Context, files []string) (target cluster.Target, err error) {
	const hint = "give each member's address in --endpoints, or each member's file as an argument"
	s := &a.source
	for _, name := range []string{"file", "demo", "base", "at"} {
		if s.flags.Changed(name) {
			return target, fault.Errorf(hint, "members does not take --%s", name)
		}
	}
	switch {
	case len(files) > 0 && s.named():
		return target, fault.Errorf(hint, "members takes files or --endpoints, and not both")
	case len(files) > 0:
		s.file = files[0] // so that nothing is looked for on the node, or in etcdctl's variables
		if err = refuseSameFile(files); err == nil {
			err = s.settle()
		}
		if err == nil {
			target, err = a.settings(ctx)
		}
	default:
		target, err = a.choose(ctx)
	}
	if err == nil && max(len(files), len(s.live.Endpoints)) < 2 {
		err = fault.Errorf(hint, "members needs two members or more")
	}
	if err == nil && len(files) == 0 {
		err = s.live.Check()
	}
	return target, err
}

func refuseSameFile(paths []string) error {
	var seen []os.FileInfo
	for i, path := range paths {
		stat, err := os.Stat(path)
		if slices.Contains(paths[:i], path) || slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(stat, other) }) {
			return fault.Errorf("give one file for each member", "%s is given twice", path)
		}
		if err == nil {
			seen = append(seen, stat)
		}
	}
	return nil
}

func (a *app) openMembers(ctx context.Context, files []string) (opened []members.Member) {
	for _, path := range files {
		store, err := a.openFile(ctx, path, a.source.options())
		opened = append(opened, members.Member{Name: path, Store: store, Err: err})
	}
	return opened
}

// dialMembers gives each endpoint a store of its own, so that none can answer for another.
func (a *app) dialMembers(ctx context.Context, target cluster.Target) []members.Member {
	dialed := make([]members.Member, len(a.source.live.Endpoints))
	var dialing sync.WaitGroup
	for i, endpoint := range a.source.live.Endpoints {
		config := a.source.live
		config.Endpoints, config.Serializable, config.Prefix = []string{endpoint}, true, target.Scope()
		dialing.Go(func() {
			store, err := live.Dial(ctx, config)
			dialed[i] = members.Member{Name: strings.TrimSpace(endpoint), Store: store, Err: err}
		})
	}
	dialing.Wait()
	for i := range dialed {
		dialed[i].Store, _ = a.keep(dialed[i].Store, dialed[i].Err)
	}
	return dialed
}
