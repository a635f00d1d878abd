package node

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

const (
	k0sRunning = "/run/k0s/k0s.yaml" // a running controller's copy of its configuration and flags
	k0sConfig  = "/etc/k0s/k0s.yaml"
	k0sData    = "/var/lib/k0s"
)

// k0sCluster is the part of a ClusterConfig that says where the store is.
type k0sCluster struct {
	Spec struct {
		API struct {
			ExtraArgs map[string]string
			RawArgs   []string
		}
		Storage struct {
			Type string
			Kine struct{ DataSource string }
			Etcd struct {
				ExternalCluster struct {
					Endpoints                                         []string
					EtcdPrefix, CAFile, ClientCertFile, ClientKeyFile string
				}
			}
		}
	}
}

// k0s finds the store of a k0s controller, which runs its API server without a manifest.
func (h host) k0s() (Found, error) {
	var running struct {
		Spec struct {
			NodeConfig *k0sCluster
			K0sVars    struct{ DataDir string }
		}
	}
	if err := h.readYAML(k0sRunning, &running); unlessAbsent(err) != nil {
		return Found{}, err
	}
	cluster, origin, data := running.Spec.NodeConfig, k0sRunning, cmp.Or(running.Spec.K0sVars.DataDir, k0sData)
	if cluster == nil {
		cluster, origin = &k0sCluster{}, k0sConfig
		if err := h.readYAML(origin, cluster); errors.Is(err, errAbsent) {
			origin = ""
		} else if err != nil {
			return Found{}, err
		}
	}
	f, database, err := h.k0sStore(cluster, data)
	if err != nil {
		return Found{}, err
	}
	for name, value := range cluster.Spec.API.ExtraArgs {
		f[name] = []string{value}
	}
	for name, values := range cmdline.Parse(cluster.Spec.API.RawArgs) {
		f[name] = append(f[name], values...)
	}
	found := fromAPIServer(h.outside(cmp.Or(origin, database, f.Last("etcd-certfile"))), f, h.outside)
	if len(found.Live.Endpoints) == 0 {
		found.Live, found.File = nil, h.outside(database)
	}
	return found, nil
}

// k0sStore returns the flags that k0s gives the API server for etcd, or else kine's database.
func (h host) k0sStore(cluster *k0sCluster, data string) (f cmdline.Flags, database string, err error) {
	storage, database := cluster.Spec.Storage, data+sqlite
	if external := storage.Etcd.ExternalCluster; storage.Type != "kine" && len(external.Endpoints) > 0 {
		return cmdline.Flags{
			"etcd-servers": external.Endpoints, "etcd-prefix": {external.EtcdPrefix},
			"etcd-cafile": {external.CAFile}, "etcd-certfile": {external.ClientCertFile}, "etcd-keyfile": {external.ClientKeyFile},
		}, "", nil
	}
	if storage.Type != "kine" {
		pki := data + "/pki/"
		f = cmdline.Flags{
			"etcd-servers": {localEtcd}, "etcd-cafile": {pki + "etcd/ca.crt"},
			"etcd-certfile": {pki + "apiserver-etcd-client.crt"}, "etcd-keyfile": {pki + "apiserver-etcd-client.key"},
		}
		// `k0s controller --single` takes kine without a word in the configuration.
		if err := h.has(f.Last("etcd-certfile")); !errors.Is(err, errAbsent) {
			return f, "", err
		}
	} else if storage.Kine.DataSource != "" {
		database = sqlitePath(storage.Kine.DataSource, data)
		if database == "" {
			// The data source is not repeated, because it holds a password.
			return nil, "", fault.Errorf("read it through kine with --endpoints unix://"+h.outside("/run/k0s/kine/kine.sock:2379"),
				"k0s keeps the cluster in a database server")
		}
	}
	return cmdline.Flags{}, database, h.has(database)
}

// sqlitePath returns the file that a data source such as sqlite://file:db/state.db?mode=rwc names, or "".
func sqlitePath(dataSource, data string) string {
	name, ok := strings.CutPrefix(dataSource, "sqlite://")
	if !ok {
		return ""
	}
	name, _, _ = strings.Cut(name, "?")
	if escaped, isURL := strings.CutPrefix(name, "file:"); isURL {
		name, _ = url.PathUnescape(escaped)
	}
	if path.IsAbs(name) {
		return name
	}
	return path.Join(data, cmp.Or(name, sqlite))
}
