package upgrade

import (
	"fmt"
	"path"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
)

// FromAudit is Preflight's verdict from a saved audit, which has the versions at which built-ins
// are stored. It gives no warning and no step.
func FromAudit(saved report.Audit, to catalog.Release) report.Preflight {
	doc := report.Preflight{Result: report.Pass}
	if saved.Kubernetes == nil {
		doc.Unread = append(doc.Unread, "the audit does not tell which release runs")
	} else if newest, _ := catalog.ParseRelease(saved.Kubernetes.To); newest > catalog.Newest {
		doc.Unread = append(doc.Unread, fmt.Sprintf("the cluster runs %s, and etcdscope knows the releases up to %s", newest, catalog.Newest))
	}
	for _, finding := range saved.Findings {
		if finding.Severity == report.Error && slices.Contains(alwaysTold, finding.Rule) {
			doc.Findings = append(doc.Findings, finding)
		}
	}
	for _, resource := range saved.Resources {
		if resource.Unknown > 0 {
			doc.Unread = append(doc.Unread, fmt.Sprintf("%s of %s, not read", report.Count(resource.Unknown, "object"), resource.Name))
		}
		if resource.Type == report.Builtin {
			doc.Findings = append(doc.Findings, undecodableIn(resource, to)...)
		}
	}
	if len(doc.Unread) > 0 {
		doc.Result = report.Unknown
	}
	if len(doc.Findings) > 0 {
		doc.Result = report.Fail
	}
	return doc
}

// undecodableIn goes by a version's name alone, so where two groups share it, both must be decodable.
func undecodableIn(resource report.Resource, to catalog.Release) (findings []report.Finding) {
	for _, stored := range resource.Versions {
		apiVersions := []string{stored.Name}
		for _, v := range catalog.Versions(resource.Kind) {
			if path.Base(v.APIVersion) == stored.Name {
				apiVersions = append(apiVersions, v.APIVersion)
			}
		}
		// The bare name stays only if no release has such a version.
		apiVersions = apiVersions[min(1, len(apiVersions)-1):]
		undecodable := func(apiVersion string) bool {
			return catalog.FateOf(apiVersion, resource.Kind, to) == catalog.Undecodable
		}
		if stored.Objects > 0 && slices.ContainsFunc(apiVersions, undecodable) {
			message := fmt.Sprintf("%s stored as %s, which Kubernetes %s cannot decode", report.Count(stored.Objects, "object"), stored.Name, to)
			finding := audit.RuleNamed(audit.MissingType).Finding(resource.Name, message, nil)
			finding.Count = stored.Objects
			findings = append(findings, finding)
		}
	}
	return findings
}
