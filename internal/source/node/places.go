package node

import (
	"errors"
	"path"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source/cmdline"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

const localEtcd = "https://127.0.0.1:2379"

// kubeadm serves a node whose API server's manifest has been moved away, as it is for a restore.
func (h host) kubeadm() (Found, error) {
	const pki, manifest = "/etc/kubernetes/pki/", manifests + "/etcd.yaml"
	f := cmdline.Flags{
		"etcd-cafile":   {pki + "etcd/ca.crt"},
		"etcd-certfile": {pki + "apiserver-etcd-client.crt"}, "etcd-keyfile": {pki + "apiserver-etcd-client.key"},
	}
	if err := h.has(f.Last("etcd-certfile")); err != nil {
		return Found{}, err
	}
	var etcd pod
	if err := h.readYAML(manifest, &etcd); unlessAbsent(err) != nil {
		return Found{}, err
	}
	for _, c := range etcd.Spec.Containers {
		f["etcd-servers"] = c.Flags().List("advertise-client-urls")
		if len(f["etcd-servers"]) > 0 {
			return fromAPIServer(h.outside(manifest), f, h.outside), nil
		}
	}
	// Without a serving certificate the etcd is external, and its address is unknown.
	const serving = pki + "etcd/server.crt"
	f["etcd-servers"] = []string{localEtcd}
	return fromAPIServer(h.outside(serving), f, h.outside), h.has(serving)
}

func (h host) kOps() (Found, error) {
	for _, pki := range []string{"/srv/kubernetes/kube-apiserver/", "/etc/kubernetes/pki/kube-apiserver/"} {
		f := cmdline.Flags{
			"etcd-servers": {"https://127.0.0.1:4001"}, "etcd-servers-overrides": {"/events#https://127.0.0.1:4002"},
			"etcd-cafile": {pki + "etcd-ca.crt"}, "etcd-certfile": {pki + "etcd-client.crt"}, "etcd-keyfile": {pki + "etcd-client.key"},
		}
		if err := h.has(f.Last("etcd-certfile")); !errors.Is(err, errAbsent) {
			return fromAPIServer(h.outside(f.Last("etcd-certfile")), f, h.outside), err
		}
	}
	return Found{}, errAbsent
}

// openShift reads the variables that the etcd operator writes for etcdctl. The prefix is left open,
// because OpenShift has two.
func (h host) openShift() (Found, error) {
	const certs = "/etc/kubernetes/static-pod-resources/etcd-certs"
	const script = certs + "/configmaps/etcd-scripts/etcd.env"
	text, err := h.read(script)
	if err != nil {
		return Found{}, err
	}
	variables := cmdline.Flags{}
	for _, word := range cmdline.ShellWords(string(text)) {
		// The paths are those inside etcd's Pod.
		name, value, _ := strings.Cut(strings.Replace(word, "/etc/kubernetes/static-pod-certs", certs, 1), "=")
		variables[name] = []string{value}
	}
	endpoints := variables.List("ETCDCTL_ENDPOINTS")
	if len(endpoints) == 0 {
		return Found{}, h.failure(script, errors.New("it does not set ETCDCTL_ENDPOINTS"))
	}
	cert, key := variables.Last("ETCDCTL_CERT"), variables.Last("ETCDCTL_KEY")
	// Where the node's name is not filled in, any node's certificate will do.
	if before, after, open := strings.Cut(cert, "NODE_NAME"); open {
		names, err := h.list(path.Dir(cert))
		if err != nil {
			return Found{}, err
		}
		for _, name := range names {
			if rest, ok := strings.CutPrefix(name, before); ok && strings.HasSuffix(rest, after) {
				cert, key = name, strings.Replace(key, "NODE_NAME", strings.TrimSuffix(rest, after), 1)
				break
			}
		}
	}
	return Found{Origin: h.outside(script), Live: &live.Config{
		Endpoints: endpoints, CACert: h.outside(variables.Last("ETCDCTL_CACERT")), Cert: h.outside(cert), Key: h.outside(key),
	}}, nil
}
