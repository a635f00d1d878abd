package node

import (
	"cmp"
	"path"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source/cmdline"
	"github.com/etcdscope/etcdscope/internal/source/live"
)

// fromAPIServer reads the API server's flags. locate turns its paths into ours.
func fromAPIServer(origin string, f cmdline.Flags, locate func(string) string) Found {
	found := Found{
		Origin:           origin,
		APIServer:        f,
		Prefix:           strings.TrimSuffix(path.Join("/", cmp.Or(f.Last("etcd-prefix"), "/registry")), "/"),
		EncryptionConfig: locate(f.Last("encryption-provider-config")),
		Live: &live.Config{
			CACert: locate(f.Last("etcd-cafile")), Cert: locate(f.Last("etcd-certfile")), Key: locate(f.Last("etcd-keyfile")),
		},
	}
	if found.Prefix != "" {
		found.Live.Prefix = found.Prefix + "/"
	}
	for _, server := range f.List("etcd-servers") {
		if scheme, socket, _ := strings.Cut(server, "://"); strings.HasPrefix(scheme, "unix") && path.IsAbs(socket) {
			server = scheme + "://" + locate(socket)
		}
		found.Live.Endpoints = append(found.Live.Endpoints, server)
	}
	return found
}
