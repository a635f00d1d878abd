package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/analysis/access"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

func newWhoCanCommand(a *app) *cobra.Command {
	var request access.Request
	var output string
	cmd := &cobra.Command{
		Use:   "who-can VERB (RESOURCE[/SUBRESOURCE] [NAME] | /PATH)",
		Short: "Show who the stored roles allow to do something",
		Long: `Who-can lists every user, group and service account that a binding allows to
make a request, also through a "*" in a role. It reads RBAC alone: an API server's
Node authorizer or a webhook may allow more.

Exit status: 0 done, 4 a role or a binding could not be read, so more may be allowed.`,
		Example: `  etcdscope who-can get secrets -n shop --demo
  etcdscope who-can create pods/exec -f snapshot.db
  etcdscope who-can '*' '*' -f snapshot.db`,
		Args: cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Verb, request.Resource = args[0], args[1]
			if len(args) == 3 {
				request.Name = args[2]
			}
			return runWhoCan(cmd.Context(), a, request, output)
		},
	}
	outputFlag(cmd, &output)
	namespaceFlags(cmd, &request.Namespace)
	revealFlag(cmd, &request.Reveal)
	return cmd
}

func runWhoCan(ctx context.Context, a *app, request access.Request, output string) error {
	doc, err := read(ctx, a, func(c *cluster.Cluster) (report.Access, error) { return access.WhoCan(ctx, c, request) })
	if err != nil {
		return err
	}
	return cmp.Or(emit(a, output, doc, (*render.Text).Access), verdict(doc.Coverage.Result()))
}
