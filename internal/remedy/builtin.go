package remedy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Objects are some objects of one resource.
type Objects struct {
	Count int
	Keys  []string // the first few
}

// BackUp adds the step that comes before anything is deleted.
func (p *Plan) BackUp(store report.Source) {
	if source.Type(store.Type) == source.Etcd {
		p.Run(p.Cluster.Flags.Newest().Etcdscope("snapshot", fmt.Sprintf("backup-%d.db", store.Revision)), "Save a backup first.")
	} else {
		p.Say("Save a fresh backup of the cluster's etcd first. If the file that was read is old, take the steps from that backup instead.")
	}
}

// RemoveKeys adds the steps for objects that the API server cannot decode, and so cannot delete either.
func (p *Plan) RemoveKeys(store report.Source, resource *cluster.Resource, objects Objects) {
	p.BackUp(store)
	const why = "No kubectl command can reach this object of %s, so its key has to leave the store"
	for _, key := range objects.Keys {
		if source.Type(store.Type) == source.Kine {
			p.Say(why+": %s. kine takes no etcdctl del; stop it, and delete the rows with that name from its database.", resource.Name, key)
		} else {
			p.Run(p.etcdctl("del", key), why+". etcdctl needs the address and the certificates of the cluster's etcd.", resource.Name)
		}
	}
	p.sayRest(resource, objects)
}

func (p *Plan) sayRest(resource *cluster.Resource, objects Objects) {
	if rest := objects.Count - len(objects.Keys); rest > 0 {
		p.Say("%d more of %s must go in the same way. The next run names them.", rest, resource.Name)
	}
}

// etcdctl reaches the etcd that was read, where flags named it. They become variables, because
// etcdctl refuses a flag whose variable is set too.
func (p *Plan) etcdctl(verb, key string) report.Command {
	var variables []string
	for _, flag := range p.Cluster.Flags {
		if slices.Contains([]string{"endpoints", "cacert", "cert", "key", "user", "insecure-skip-tls-verify"}, flag.Name) {
			variables = append(variables, "ETCDCTL_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))+"="+cmp.Or(flag.Value, "true"))
		}
	}
	if variables == nil {
		return command.New("etcdctl", verb, key)
	}
	return command.New("env", append(variables, "etcdctl", verb, key)...)
}

// ServesNow reports whether the cluster has registered an API through which kubectl reaches a built-in resource.
func (p *Plan) ServesNow(ctx context.Context, resource *cluster.Resource) bool {
	return slices.ContainsFunc(resource.ServedAs, func(apiVersion string) bool {
		group, version := cluster.SplitAPIVersion(apiVersion)
		served, err := p.Cluster.Serves(ctx, group, version)
		p.Fail(err)
		return served
	})
}

// Delete adds the steps that save some objects as YAML, and then delete them. all says that the resource has no others.
func (w *Writer) Delete(store report.Source, objects Objects, all bool, reason string) {
	p, resource := w.plan, w.write.Resource
	p.BackUp(store)
	// tee would empty the saved file if the plan were run twice.
	p.Run(kubectl("get", resource.Name, "-A", "-o", "yaml").Pipe(command.New("tee", "-a", resource.Name+".yaml")),
		"Save the objects of %s as YAML, to make those that you need again after the upgrade.", resource.Name)
	const why = "%s Delete %s, and stop whatever creates them."
	if all {
		p.Run(kubectl("delete", resource.Name, "--all", "-A"), why, reason, "all of them")
		return
	}
	for _, key := range objects.Keys {
		namespace, name := resource.Split([]byte(key))
		p.Run(kubectl("delete", resource.Name, "--ignore-not-found", "--namespace="+string(namespace), "--", string(name)), why, reason, "this one")
	}
	p.sayRest(resource, objects)
}
