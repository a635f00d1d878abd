package node

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

const sqlite = "/db/state.db"

// rancher finds the store of k3s or RKE2, which share a layout.
func (h host) rancher(product string) (Found, error) {
	configPath := "/etc/rancher/" + product + "/config.yaml"
	config, err := h.rancherConfig(configPath)
	if err != nil {
		return Found{}, err
	}
	data := cmp.Or(config.Last("data-dir"), "/var/lib/rancher/"+product)
	if found, err := h.staticPod(data + "/agent/pod-manifests"); !errors.Is(err, errAbsent) {
		return found, err
	}

	server, origin, f := data+"/server", configPath, cmdline.Flags{}
	if encryption := server + "/cred/encryption-config.json"; h.has(encryption) == nil {
		f["encryption-provider-config"] = []string{encryption}
	}
	switch datastore := config.Last("datastore-endpoint"); {
	case strings.HasPrefix(datastore, "http"):
		f["etcd-servers"] = []string{datastore}
		for _, file := range []string{"cafile", "certfile", "keyfile"} {
			f["etcd-"+file] = config["datastore-"+file]
		}
	case datastore != "":
		// The endpoint is not repeated, because it holds a password.
		return Found{}, fault.Errorf("read it through kine with --endpoints unix://"+h.outside(server+"/kine.sock"),
			"%s keeps the cluster in an SQL server", h.outside(configPath))
	default:
		if origin, err = h.embeddedStore(server, f); err != nil {
			return Found{}, err
		}
	}
	for _, argument := range config["kube-apiserver-arg"] {
		name, value, _ := strings.Cut(strings.TrimLeft(argument, "-"), "=")
		f[name] = []string{value}
	}
	found := fromAPIServer(h.outside(origin), f, h.outside)
	switch {
	case len(found.Live.Endpoints) > 0:
	case origin == server+sqlite:
		found.Live, found.File = nil, found.Origin
	default:
		return Found{}, h.failure(origin, errors.New("it names no endpoint"))
	}
	return found, nil
}

// embeddedStore returns the SQLite database, or else etcd's configuration after adding its flags to f.
// Etcd goes first: a database may be left over from before it.
func (h host) embeddedStore(server string, f cmdline.Flags) (origin string, err error) {
	var etcd struct {
		Advertised string `json:"advertise-client-urls"`
		Listening  string `json:"listen-client-urls"`
	}
	origin = server + "/db/etcd/config"
	if err = h.readYAML(origin, &etcd); errors.Is(err, errAbsent) {
		origin = server + "/db/etcd/member/snap/db"
		err = h.has(origin)
	}
	if errors.Is(err, errAbsent) {
		origin = server + sqlite
		return origin, h.has(origin)
	}
	f["etcd-servers"] = []string{cmp.Or(etcd.Listening, etcd.Advertised, localEtcd)}
	tls := server + "/tls/etcd/"
	f["etcd-cafile"] = []string{tls + "server-ca.crt"}
	f["etcd-certfile"] = []string{tls + "server-client.crt"}
	f["etcd-keyfile"] = []string{tls + "server-client.key"}
	return origin, err
}

// rancherConfig merges config.yaml with its drop-ins. A later value replaces an earlier one, unless
// its key ends in "+".
func (h host) rancherConfig(main string) (cmdline.Flags, error) {
	dropIns, err := h.list(main + ".d")
	if err != nil {
		return nil, err
	}
	merged := cmdline.Flags{}
	for _, name := range append([]string{main}, dropIns...) {
		if ext := path.Ext(name); ext != ".yaml" && ext != ".yml" {
			continue
		}
		var settings map[string]any
		if err := h.readYAML(name, &settings); unlessAbsent(err) != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			setting := settings[key]
			key, adds := strings.CutSuffix(key, "+")
			if !adds {
				delete(merged, key)
			}
			values, isList := setting.([]any)
			if !isList {
				values = []any{setting}
			}
			for _, value := range values {
				if text, ok := value.(string); ok {
					merged[key] = append(merged[key], text)
				}
			}
		}
	}
	return merged, nil
}
