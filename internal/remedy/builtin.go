package remedy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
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
func (p *Plan) RemoveKeys(ctx context.Context, store report.Source, resource *cluster.Resource, objects Objects) {
	if !p.trustsRelease() {
		return
	}
	p.BackUp(store)
	for _, key := range objects.Keys {
		record, _, err := source.Get(ctx, p.Cluster.View, key)
		p.Fail(err)
		p.Run(p.txn(deleteAt(key, record.ModRevision)),
			"No kubectl command can reach this object of %s, so its key has to leave the store. etcdctl needs the address and the certificates "+
				"of the cluster's etcd. It says FAILURE, and deletes nothing, if the key there is not as it was read.", resource.Name)
	}
	p.sayRest(resource, objects)
}

// trustsRelease weighs a release that the user gave against the store's word, before anything is deleted on it.
// The store can be behind: a new API server that exits at once leaves no trace.
func (p *Plan) trustsRelease() bool {
	given := p.Cluster.Release()
	switch told, differs := p.Cluster.Contradiction(); {
	case differs && told.From > given.To:
		p.Say("Delete nothing: %s was given as the release that runs, but the store shows %s. Run this again without naming that release. "+
			"If the cluster really went back, go forward again or restore a backup.", given.Releases, told)
		return false
	case differs:
		p.Say("Go on only if %s runs already: the store shows %s. Before an upgrade, `%s` has steps that lose less.",
			given.Releases, told, p.Cluster.Flags.Without("kubernetes").Etcdscope("preflight").With("--kubernetes", given.To.String()))
	}
	return true
}

// deleteAt is the input of `etcdctl txn` that deletes a key only at one revision. A plain del would also take the
// sound object that was made again since, or another cluster's. kine takes this shape alone, with the get.
func deleteAt(key string, revision int64) report.Command {
	quoted := strconv.QuoteToASCII(key)
	return command.New("printf", `%s\n\n`, fmt.Sprintf(`mod(%s) = "%d"`, quoted, revision), "del "+quoted, "get --keys-only "+quoted)
}

func (p *Plan) sayRest(resource *cluster.Resource, objects Objects) {
	if rest := objects.Count - len(objects.Keys); rest > 0 {
		p.Say("%d more of %s must go in the same way. The next run names them.", rest, resource.Name)
	}
}

// txn gives the output of a command to `etcdctl txn`. That reaches the etcd that was read, where flags named it.
// They become variables, because etcdctl refuses a flag whose variable is set too.
func (p *Plan) txn(input report.Command) report.Command {
	var variables []string
	for _, flag := range p.Cluster.Flags {
		if slices.Contains([]string{"endpoints", "cacert", "cert", "key", "user", "insecure-skip-tls-verify"}, flag.Name) {
			variables = append(variables, "ETCDCTL_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))+"="+cmp.Or(flag.Value, "true"))
		}
	}
	if variables == nil {
		return input.Pipe(command.New("etcdctl", "txn"))
	}
	if slices.ContainsFunc(p.Cluster.Flags, func(flag command.Flag) bool { return flag.Name == "user" }) {
		return command.New("env", append(variables, "sh", "-c", askPassword+`"$@" | etcdctl txn`, "sh")...).Running(input)
	}
	return input.Pipe(command.New("env", append(variables, "etcdctl", "txn")...))
}

// askPassword reads the terminal once, before the pipe starts. etcdctl would take the first line of its input for the password,
// and two prompts at once would share the typed letters and show them.
const askPassword = `[ -n "$ETCDCTL_PASSWORD" ] || { stty -echo; printf "etcd password: " >&2; IFS= read -r ETCDCTL_PASSWORD; stty echo; echo >&2; } ` +
	`</dev/tty || exit; export ETCDCTL_PASSWORD; `

// ServedNow returns a version of a built-in resource whose API the cluster has registered, or "" if kubectl cannot reach it.
func (p *Plan) ServedNow(ctx context.Context, resource *cluster.Resource) string {
	for _, apiVersion := range resource.ServedAs {
		group, version := cluster.SplitAPIVersion(apiVersion)
		served, err := p.Cluster.Serves(ctx, group, version)
		if p.Fail(err); served {
			return version
		}
	}
	return ""
}

// Delete adds the steps that save some objects as YAML, and then delete them. all says that the resource has no others.
func (w *Writer) Delete(ctx context.Context, store report.Source, objects Objects, all bool, reason string) {
	p, resource := w.plan, w.write.Resource
	if !p.trustsRelease() {
		return
	}
	// With today's version in the name, the commands fail after the upgrade, where they would delete sound objects.
	pinned := resource.Plural + "." + p.ServedNow(ctx, resource) + "." + resource.Group
	p.BackUp(store)
	// tee would empty the saved file if the plan were run twice.
	p.Run(kubectl("get", pinned, "-A", "-o", "yaml").Pipe(command.New("tee", "-a", resource.Name+".yaml")),
		"Save the objects of %s as YAML, to make those that you need again after the upgrade.", resource.Name)
	const why = "%s Delete %s, and stop whatever creates them."
	if all {
		p.Run(kubectl("delete", pinned, "--all", "-A"), why, reason, "all of them")
		return
	}
	for _, key := range objects.Keys {
		namespace, name := resource.Split([]byte(key))
		p.Run(kubectl("delete", pinned, "--ignore-not-found", "--namespace="+string(namespace), "--", string(name)), why, reason, "this one")
	}
	p.sayRest(resource, objects)
}
