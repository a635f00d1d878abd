package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
)

// ErrNoGroup is wrapped by the error for a group that no CRD is in.
var ErrNoGroup = errors.New("no CRD is in group")

// InGroup reports whether --group covers the CRD of this name. An operator's groups share their end,
// as in acme.cert-manager.io. A single word such as "io" is the end of too many.
func InGroup(crd, group string) bool {
	_, own, _ := strings.Cut(crd, ".")
	return own == group || strings.Contains(group, ".") && strings.HasSuffix(own, "."+group)
}

// Group returns the resources of the CRDs that --group covers, sorted by name. It is an error if there is none.
func Group(ctx context.Context, c *cluster.Cluster, group string) ([]*cluster.Resource, error) {
	known, err := c.Known(ctx)
	if err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(known, func(r *cluster.Resource) bool { return r.Type != report.Custom || !InGroup(r.Name, group) })
	if len(members) == 0 {
		return nil, fault.Errorf(fmt.Sprintf("`%s` lists the CRDs", c.Flags.Etcdscope("ls", "crds")), "%w %q", ErrNoGroup, group)
	}
	return members, nil
}
