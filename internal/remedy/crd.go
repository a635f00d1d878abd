package remedy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

type operation = script.Operation

func test(path string, value any) operation { return operation{Op: "test", Path: path, Value: value} }

func add(path string, value any) operation { return operation{Op: "add", Path: path, Value: value} }

func replace(path string, value any) operation {
	return operation{Op: "replace", Path: path, Value: value}
}

func remove(path string) operation { return operation{Op: "remove", Path: path} }

// guardsOf makes a patch fail in another cluster, and in this one once the CRD's spec has changed.
func guardsOf(crd *schema.CRD) ([]operation, error) {
	stored, err := crd.Brief()
	if err != nil {
		return nil, err
	}
	return []operation{test("/metadata/uid", string(stored.UID)), test("/metadata/generation", stored.Generation)}, nil
}

func (p *Plan) patchCRD(crd *schema.CRD, operations []operation, flags ...string) report.Command {
	guards, err := guardsOf(crd)
	p.Fail(err)
	return kubectl("patch", "crd/"+crd.Name).With(flags...).With("--type=json", "-p", compactJSON(append(guards, operations...)))
}

// Applier names the tool that applies a CRD on the server's side, or is "". A patch would take the versions from it,
// and its next apply would fail on the conflict.
func Applier(crd *schema.CRD) string {
	switch holders := crd.Holders(); {
	case holders.HelmServerSide:
		return "Helm release " + holders.Release
	case holders.ServerSide != "":
		return "field manager " + holders.ServerSide
	}
	return ""
}

// ApplierNote is a sentence to go with a patch of a CRD's versions, or "".
func ApplierNote(crd *schema.CRD) string {
	if applier := Applier(crd); applier != "" {
		return fmt.Sprintf(" It is better to make the change in the chart or manifest of %s, which holds this CRD: "+
			"after this patch, an apply of other versions fails without --force-conflicts.", applier)
	}
	return ""
}

func versionPath(crd *schema.CRD, name string) string {
	return "/spec/versions/" + strconv.Itoa(slices.Index(crd.Versions, crd.Version(name)))
}

// ServeStorageVersion adds the step that lets writes avoid the schemas of the other versions.
func (p *Plan) ServeStorageVersion(crd *schema.CRD) {
	p.Run(p.patchCRD(crd, []operation{replace(versionPath(crd, crd.StorageVersion)+"/served", true)}),
		"Serve %s of %s. A write through any other version is pruned by that version's schema too.%s", crd.StorageVersion, crd.Name, ApplierNote(crd))
}

// AddVersions is a patch that adds versions to a CRD, not served and with a schema that prunes nothing.
func (p *Plan) AddVersions(crd *schema.CRD, names []string) report.Command {
	var operations []operation
	for _, name := range names {
		operations = append(operations, add("/spec/versions/-", object{
			"name": name, "served": false, "storage": false,
			"schema": object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		}))
	}
	return p.patchCRD(crd, operations)
}

// RemoveVersion is a patch that takes a version out of a CRD.
func (p *Plan) RemoveVersion(crd *schema.CRD, name string) report.Command {
	return p.patchCRD(crd, removal(crd, name))
}

func removal(crd *schema.CRD, version string) []operation {
	path := versionPath(crd, version)
	return []operation{test(path+"/name", version), remove(path)}
}

// SetStoredVersions is a patch of a CRD's status.storedVersions.
func (p *Plan) SetStoredVersions(crd *schema.CRD, names ...string) report.Command {
	return p.patchCRD(crd, []operation{replace("/status/storedVersions", names)}, "--subresource=status")
}

// CRDName names a CRD for a script.
func CRDName(name string) script.Name {
	return script.Name{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: name}
}

// PinDefaults adds the steps that write a CRD's read-time defaults into its objects.
func (p *Plan) PinDefaults(crd *schema.CRD) {
	if p.Cluster.NoBytes { // migrate needs etcd
		p.Say("Keep today's defaults in the CRD. Or first write them into each object's manifest, and apply that with --server-side.")
		return
	}
	folder := "pin-" + notInFolderName.ReplaceAllString(crd.Name, "_")
	// To preflight, --kubernetes is the release to go to.
	p.Run(p.Cluster.Flags.Newest().Without("kubernetes").Etcdscope("migrate", folder, crd.Name).With("--pin-defaults"),
		"To keep today's defaults in these objects, write them into the objects first. Otherwise they change with the apply. This makes the plan.")
	p.Run(script.Command(folder), "Run it, and then preflight again.")
}

var notInFolderName = regexp.MustCompile(`[^a-z0-9.-]`)
