package remedy

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/report"
)

func kubectl(args ...string) report.Command { return command.New("kubectl", args...) }

// Reachable reports whether kubectl can name a resource. A name that no API server would accept,
// such as one that starts with "-", never becomes an argument.
func Reachable(resource *cluster.Resource) bool {
	return !resource.Internal && resource.Type != report.Orphaned && len(validation.IsDNS1123Subdomain(resource.Name)) == 0
}

// endpoint names a resource for kubectl. Objects go through their storage version where it is
// served, because any other version's schema could prune them on the way.
func endpoint(resource *cluster.Resource) string {
	if crd, err := resource.CRD(); err == nil && crd.Version(crd.StorageVersion).Served {
		return crd.Plural + "." + crd.StorageVersion + "." + crd.Group
	}
	return resource.Name
}

// object is a part of a manifest.
type object = map[string]any

func compactJSON[T any](value T) string {
	// Maps, lists, strings and numbers always encode.
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(encoded)
}

// apply sends a stream and no List: to check a List, kubectl first downloads the cluster's whole OpenAPI document.
func apply(manifests ...object) report.Command {
	stream := []string{"%s"}
	for _, manifest := range manifests {
		stream = append(stream, compactJSON(manifest))
	}
	return command.New("printf", stream...).Pipe(kubectl("apply", "-f", "-"))
}
