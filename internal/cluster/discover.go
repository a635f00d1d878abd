package cluster

import (
	"cmp"
	"path"
	"strings"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// discover names a folder that neither the catalog nor a CRD accounts for, by an object in it.
func (d *directory) discover(prefix, key string, value *decode.Value) (*Resource, error) {
	if r := openShiftResource(prefix, key); r != nil {
		return d.add(r), nil
	}
	home := d.cluster.Prefixes[0]
	found, ok := inferLayout(key, value)
	if ok && found.builtin && found.prefix != prefix && prefix == home {
		if d.cluster.Prefix == "" {
			return nil, twoClusters(prefix, found.prefix)
		}
		return nil, nil
	}
	// Other programs keep JSON in etcd too. It counts where it has a name, and lies where a built-in would.
	ok = ok || found.prefix == prefix && len(value.Meta.Name) > 0
	if !ok || len(found.folder) <= len(prefix) || found.prefix != prefix && value.Encoding != decode.Protobuf {
		if found, ok = guessLayout(prefix, key, value); !ok {
			return nil, nil
		}
	}
	r := &Resource{Plural: path.Base(found.folder), Kind: value.Kind, Singular: strings.ToLower(value.Kind), Folder: found.folder + "/"}
	r.Namespaced = strings.Contains(key[len(r.Folder):], "/")
	r.Group, _ = SplitAPIVersion(value.APIVersion)
	inGroupFolder := parent(found.folder) != prefix && strings.Contains(path.Base(parent(found.folder)), ".")
	if inGroupFolder {
		r.Group = path.Base(parent(found.folder))
	}
	switch {
	case prefix != home || d.delegated[r.Group]:
		r.Type, r.Group = report.Aggregated, cmp.Or(r.Group, path.Base(prefix))
	case inGroupFolder && value.Encoding != decode.Protobuf:
		r.Type = report.Orphaned
	case !inGroupFolder && (!strings.Contains(r.Group, ".") || strings.HasSuffix(r.Group, ".k8s.io")):
		r.Type = report.Builtin // from a release newer than the catalog
	default:
		r.Type = report.Aggregated
	}
	r.Name = strings.TrimSuffix(r.Plural+"."+r.Group, ".")
	return d.add(r), nil
}

// guessLayout goes by the key alone, for a value that is Kubernetes' but sealed or damaged.
func guessLayout(prefix, key string, value *decode.Value) (layout, bool) {
	segments := strings.Split(key[len(prefix)+1:], "/")
	depth := 1
	if strings.Contains(segments[0], ".") {
		depth = 2
	}
	unread := value.Encryption != nil || value.Err != nil && (depth == 2 || value.Encoding != decode.Unknown)
	if below := len(segments) - depth; !unread || below < 1 || below > 2 {
		return layout{}, false
	}
	return layout{prefix: prefix, folder: prefix + "/" + strings.Join(segments[:depth], "/")}, true
}

// openShiftFolders are those that one object cannot name: it may be encrypted, or the folder is not its plural.
var openShiftFolders = []struct{ folder, plural, group, kind string }{
	{"routes", "routes", "route", "Route"},
	{"useridentities", "identities", "user", "Identity"},
	{"oauth/accesstokens", "oauthaccesstokens", "oauth", "OAuthAccessToken"},
	{"oauth/authorizetokens", "oauthauthorizetokens", "oauth", "OAuthAuthorizeToken"},
	{"oauth/clients", "oauthclients", "oauth", "OAuthClient"},
	{"oauth/clientauthorizations", "oauthclientauthorizations", "oauth", "OAuthClientAuthorization"},
}

func openShiftResource(prefix, key string) *Resource {
	for _, known := range openShiftFolders {
		if folder := prefix + "/" + known.folder + "/"; path.Base(prefix) == "openshift.io" && strings.HasPrefix(key, folder) {
			group := known.group + ".openshift.io"
			return &Resource{
				Name: known.plural + "." + group, Group: group, Plural: known.plural, Kind: known.kind, Singular: strings.ToLower(known.kind),
				Type: report.Aggregated, Folder: folder, Namespaced: known.kind == "Route",
			}
		}
	}
	return nil
}
