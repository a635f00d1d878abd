package open

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
)

// addGateResults migrates an audit from a release that recorded neither its coverage nor the results of the gates.
// Its counts show most failures. They lack what else the gates ask, so any other question stays unanswered.
func addGateResults(doc *report.Audit, upgradeTo catalog.Release) {
	recorded := doc.Coverage != nil
	var undecodable []string
	for i := range doc.Resources {
		resource := &doc.Resources[i]
		if !recorded {
			doc.Coverage = append(doc.Coverage, gapsIn(*resource)...)
		}
		if resource.Retire == nil && resource.Type != report.Builtin {
			resource.Retire = heldVersions(*resource)
		}
		if resource.Type == report.Builtin && upgradeTo != 0 && lacksType(*resource, upgradeTo) {
			undecodable = append(undecodable, resource.Name+" cannot be decoded")
		}
	}
	if to := upgradeTo.String(); undecodable != nil && doc.Upgrades[to].Result == "" {
		doc.Upgrades = map[string]report.Answer{to: {Result: report.Fail, Reason: strings.Join(undecodable, "; ")}}
	}
}

func gapsIn(resource report.Resource) (gaps report.Coverage) {
	if resource.Unknown > 0 || resource.CRDError != "" {
		gaps.Add(report.Gap{Cause: report.Unreadable, Resource: resource.Name, Why: "not all could be read"})
	}
	if resource.Elsewhere {
		gaps.Add(report.InAnotherEtcd(resource.Name))
	}
	return gaps
}

func heldVersions(resource report.Resource) map[string]report.Answer {
	held := map[string]report.Answer{}
	for _, v := range resource.Versions {
		if v.Objects+v.FieldManagers+v.OwnerReferences > 0 || slices.Contains(resource.StoredVersions, v.Name) {
			reason := fmt.Sprintf("held by storedVersions or references, with %s", report.Count(v.Objects, "stored object"))
			held[v.Name] = report.Answer{Result: report.Fail, Reason: reason}
		}
	}
	return held
}

// lacksType goes by a version's name alone, so where two groups share it, either may be the one.
func lacksType(resource report.Resource, to catalog.Release) bool {
	return slices.ContainsFunc(catalog.Versions(resource.Kind), func(v catalog.Version) bool {
		return resource.Version(path.Base(v.APIVersion)).Objects > 0 && catalog.FateOf(v.APIVersion, v.Kind, to) == catalog.Undecodable
	})
}
