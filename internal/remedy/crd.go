package remedy

import (
	"slices"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitzero"`
}

// patchCRD is refused by another cluster, and by this one once the CRD's spec has changed.
func (p *Plan) patchCRD(crd *schema.CRD, operations []operation, flags ...string) report.Command {
	stored, err := crd.Brief()
	if err != nil {
		p.Fail(err)
		return report.Command{}
	}
	guards := []operation{{"test", "/metadata/uid", stored.UID}, {"test", "/metadata/generation", stored.Generation}}
	return kubectl("patch", "crd/"+crd.Name).With(flags...).With("--type=json", "-p", compactJSON(append(guards, operations...)))
}

func versionPath(crd *schema.CRD, name string) string {
	return "/spec/versions/" + strconv.Itoa(slices.Index(crd.Versions, crd.Version(name)))
}

// ServeStorageVersion adds the step that lets writes avoid the schemas of the other versions.
func (p *Plan) ServeStorageVersion(crd *schema.CRD) {
	p.Run(p.patchCRD(crd, []operation{{"replace", versionPath(crd, crd.StorageVersion) + "/served", true}}),
		"Serve %s of %s. A write through any other version is pruned by that version's schema too.", crd.StorageVersion, crd.Name)
}

// AddVersions is a patch that adds versions to a CRD, not served and with a schema that prunes nothing.
func (p *Plan) AddVersions(crd *schema.CRD, names []string) report.Command {
	var operations []operation
	for _, name := range names {
		operations = append(operations, operation{"add", "/spec/versions/-", object{
			"name": name, "served": false, "storage": false,
			"schema": object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		}})
	}
	return p.patchCRD(crd, operations)
}

// RemoveVersion is a patch that takes a version out of a CRD.
func (p *Plan) RemoveVersion(crd *schema.CRD, name string) report.Command {
	path := versionPath(crd, name)
	return p.patchCRD(crd, []operation{{"test", path + "/name", name}, {"remove", path, nil}})
}

// SetStoredVersions is a patch of a CRD's status.storedVersions.
func (p *Plan) SetStoredVersions(crd *schema.CRD, names ...string) report.Command {
	return p.patchCRD(crd, []operation{{"replace", "/status/storedVersions", names}}, "--subresource=status")
}
