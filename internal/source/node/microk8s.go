package node

import (
	"errors"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

// microK8s reads the API server's arguments, which name dqlite's kine socket or an etcd.
func (h host) microK8s() (Found, error) {
	const data, common = "/var/snap/microk8s/current", "/var/snap/microk8s/common"
	const arguments = data + "/args/kube-apiserver"
	text, err := h.read(arguments)
	if err != nil {
		return Found{}, err
	}
	variables := strings.NewReplacer("${SNAP_DATA}", data, "$SNAP_DATA", data, "${SNAP_COMMON}", common, "$SNAP_COMMON", common)
	f := cmdline.Parse(cmdline.ShellWords(variables.Replace(string(text))))
	if len(f.List("etcd-servers")) == 0 {
		return Found{}, h.failure(arguments, errors.New("it names no endpoint"))
	}
	return fromAPIServer(h.outside(arguments), f, h.outside), nil
}
