package open

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

// Member is one endpoint or file of an etcd. Its store reads that member alone, and never turns to another.
type Member struct {
	Name  string
	Store source.Store // nil if Err says why it could not be opened
	Err   error
}

// Members opens each of the files, or with none each of the endpoints.
func (o *Opener) Members(ctx context.Context, p Prepared, files []string) (members []Member, err error) {
	if len(files) == 0 {
		return o.dialEach(ctx, p.Live)
	}
	if err := refuseSameFile(files); err != nil {
		return nil, err
	}
	for _, path := range files {
		store, err := o.File(ctx, path, p.Options)
		members = append(members, Member{path, store, err})
	}
	return members, nil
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

func (o *Opener) dialEach(ctx context.Context, all live.Config) ([]Member, error) {
	if err := all.Check(); err != nil {
		return nil, err
	}
	members := make([]Member, len(all.Endpoints))
	var dialing sync.WaitGroup
	for i, endpoint := range all.Endpoints {
		one := all
		one.Endpoints, one.Serializable = []string{endpoint}, true
		dialing.Go(func() {
			store, err := live.Dial(ctx, one)
			members[i] = Member{strings.TrimSpace(endpoint), store, err}
		})
	}
	dialing.Wait()
	for i, member := range members {
		members[i].Store, _ = o.Keep(member.Store, member.Err)
	}
	return members, nil
}
