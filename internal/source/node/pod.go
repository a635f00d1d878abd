package node

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

const manifests = "/etc/kubernetes/manifests"

// pod is the part of a static Pod's manifest that says how its programs are run.
type pod struct {
	Spec struct {
		Containers []container
		Volumes    []struct {
			Name     string
			HostPath struct{ Path string }
		}
	}
}

type container struct {
	cmdline.Container
	VolumeMounts []struct{ Name, MountPath, SubPath string }
}

// staticPod reads the API server's flags from a folder of manifests.
func (h host) staticPod(folder string) (Found, error) {
	names, err := h.list(folder)
	if err != nil {
		return Found{}, err
	}
	// A backup has another extension, or a name that is less like the usual one than its original's.
	names = slices.DeleteFunc(names, func(name string) bool {
		return !slices.Contains([]string{".yaml", ".yml", ".json", ".manifest"}, path.Ext(name))
	})
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(unusual(a), unusual(b)) })
	for _, name := range names {
		var p pod
		if err := h.readYAML(name, &p); unlessAbsent(err) != nil && strings.Contains(path.Base(name), "apiserver") {
			return Found{}, err
		}
		for _, c := range p.Spec.Containers {
			words := c.Words()
			f := cmdline.Parse(words)
			if len(f.List("etcd-servers")) > 0 && strings.Contains(c.Name+c.Image+strings.Join(words, " "), "kube-apiserver") {
				return fromAPIServer(h.outside(name), f, func(inside string) string { return h.outside(p.onHost(c, inside)) }), nil
			}
		}
	}
	return Found{}, errAbsent
}

func unusual(name string) int {
	if base := path.Base(name); strings.Contains(base, "kube-apiserver") {
		return len(strings.TrimSuffix(base, path.Ext(base)))
	}
	return math.MaxInt
}

func (h host) readYAML(name string, into any) error {
	text, err := h.read(name)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		return h.failure(name, err)
	}
	return nil
}

// onHost maps a path in a container through the deepest hostPath volume that holds it.
func (p pod) onHost(c container, inside string) string {
	mapped, depth := inside, -1
	for _, mount := range c.VolumeMounts {
		at := path.Clean(mount.MountPath)
		rest, holds := strings.CutPrefix(path.Clean(inside)+"/", strings.TrimSuffix(at, "/")+"/")
		for _, volume := range p.Spec.Volumes {
			if holds && inside != "" && len(at) > depth && volume.Name == mount.Name && volume.HostPath.Path != "" {
				mapped, depth = path.Join(volume.HostPath.Path, mount.SubPath, rest), len(at)
			}
		}
	}
	return mapped
}
