package node

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/etcdscope/etcdscope/internal/source/live"
)

// flags holds every value that a command line gives each flag.
type flags map[string][]string

func parseFlags(words []string) flags {
	parsed := flags{}
	for i, word := range words {
		if !strings.HasPrefix(word, "--") {
			continue
		}
		name, value, joined := strings.Cut(word[2:], "=")
		if !joined && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		name = strings.ReplaceAll(name, "_", "-")
		parsed[name] = append(parsed[name], strings.TrimRight(value, ";"))
	}
	return parsed
}

// last is the value of a flag that takes one.
func (f flags) last(name string) string {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// list is the value of a flag that takes many, which add up when it is repeated.
func (f flags) list(name string) []string {
	return strings.FieldsFunc(strings.Join(f[name], ","), func(r rune) bool { return r == ',' })
}

// shellWords splits a script. It keeps the words before a quote that is never closed.
func shellWords(script string) []string {
	words, _ := shlex.Split(strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(script))
	return words
}

// fromAPIServer reads the API server's flags. locate turns its paths into ours.
func fromAPIServer(origin string, f flags, locate func(string) string) Found {
	found := Found{
		Origin:           origin,
		Prefix:           strings.TrimSuffix(path.Join("/", cmp.Or(f.last("etcd-prefix"), "/registry")), "/"),
		EncryptionConfig: locate(f.last("encryption-provider-config")),
		Live:             &live.Config{CACert: locate(f.last("etcd-cafile")), Cert: locate(f.last("etcd-certfile")), Key: locate(f.last("etcd-keyfile"))},
	}
	if found.Prefix != "" {
		found.Live.Prefix = found.Prefix + "/"
	}
	servers := f.list("etcd-servers")
	for _, server := range servers {
		if scheme, socket, _ := strings.Cut(server, "://"); strings.HasPrefix(scheme, "unix") && path.IsAbs(socket) {
			server = scheme + "://" + locate(socket)
		}
		found.Live.Endpoints = append(found.Live.Endpoints, server)
	}
	for _, override := range f.list("etcd-servers-overrides") {
		groupResource, others, _ := strings.Cut(override, "#")
		group, resource, _ := strings.Cut(groupResource, "/")
		another := func(server string) bool { return !slices.Contains(servers, server) }
		if resource != "" && slices.ContainsFunc(strings.Split(others, ";"), another) {
			found.Elsewhere = append(found.Elsewhere, strings.TrimSuffix(resource+"."+group, "."))
		}
	}
	slices.Sort(found.Elsewhere)
	found.Elsewhere = slices.Compact(found.Elsewhere)
	return found
}
