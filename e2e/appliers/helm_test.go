//go:build e2e

package appliers

import "strings"

func (s *scene) helmDropsCRDs(method string) {
	silo, bin, chute := plain("Silo", ""), plain("Bin", ""), plain("Chute", "annotations: {helm.sh/resource-policy: keep},")
	s.chart("old", "templates/silo.yaml", silo, "templates/bin.yaml", bin, "templates/chute.yaml", chute)
	s.expect("helm install NAME ./old "+method, 0)
	for _, kind := range []string{"Silo", "Bin", "Chute"} {
		s.create(kind, "v1", "size: 1")
	}
	s.expect("etcdscope preflight old", 0, "helm upgrade default/NAME")

	s.chart("keeps", "templates/silo.yaml", silo, "templates/bin.yaml", bin)
	s.expect("etcdscope preflight keeps", 0, "resource-policy keeps it")

	// The file in crds/ is what helm template once printed, comments and all.
	s.chart("next", "crds/silo.yaml", "---\n# Source: NAME/templates/silo.yaml\n"+silo)
	for _, command := range []string{"etcdscope preflight next", "helm template --include-crds NAME ./next | etcdscope preflight -"} {
		s.expect(command, 3, "is in crds/ now, so helm upgrade would delete it and 1 stored object", "is not in the chart now, so helm upgrade would delete")
	}
	s.expect("helm upgrade NAME ./next", 0)
	s.await("! kubectl get crd silos.NAME.example.com && ! kubectl get crd bins.NAME.example.com")
	s.expect("kubectl get chutes.NAME.example.com one", 0)
}

func (s *scene) helmOmitsConversion(method string) {
	const renamed = "count: {type: integer}"
	s.chart("old", "templates/crd.yaml", crd("Silo", "", webhook, version("v1", true, size)))
	s.chart("next", "templates/crd.yaml", crd("Silo", "", "", version("v1", false, size), version("v2", true, renamed)))
	s.expect("helm install NAME ./old "+method, 0)
	s.create("Silo", "v1", "size: 1")
	s.expect("etcdscope preflight next", 3, "lost-on-rewrite", ".spec.size")
	// kubectl would leave the webhook with Helm.
	if output := s.expect("etcdscope preflight next --server-side; true", 0, ".spec.conversion.strategy (manager helm)"); strings.Contains(output, "lost-on-rewrite") {
		s.Error(output)
	}
	s.expect("helm upgrade NAME ./next && kubectl get crd silos.NAME.example.com -o jsonpath={.spec.conversion}", 0, `{"strategy":"None"}`)
}

func (s *scene) helmMeetsAConflict() {
	const patch = `kubectl patch crd silos.NAME.example.com --type=json -p '[{"op":"add","path":"/spec/versions/0/deprecated","value":true}]'`
	s.chart("old", "templates/crd.yaml", plain("Silo", ""))
	s.chart("next", "templates/crd.yaml", crd("Silo", "", "", version("v1", true, sizeAndTint)))
	s.expect("helm install NAME ./old --server-side=false && "+patch, 0)
	s.expect("etcdscope preflight next --applier helm-ssa", 3, "apply-conflict")
	s.expect("etcdscope preflight next && helm upgrade NAME ./next", 0, "client-side")
	s.expect("etcdscope preflight old --applier helm-ssa && helm upgrade NAME ./old --server-side=true && "+patch, 0)

	const conflict = `conflict with "kubectl-patch" using apiextensions.k8s.io/v1`
	s.expect("etcdscope preflight next", 3, "apply-conflict", ".spec.versions", conflict)
	s.expect("helm upgrade NAME ./next", 1, conflict)
	s.expect("helm upgrade NAME ./next --force-conflicts && etcdscope preflight next", 0)
}

func (s *scene) helmLeavesTheCRDsFolder() {
	tinted := crd("Silo", "", "", version("v1", true, sizeAndTint))
	s.chart("old", "crds/crd.yaml", plain("Silo", ""))
	s.chart("next", "crds/crd.yaml", tinted)
	s.expect("helm install NAME ./old", 0)
	s.expect("etcdscope preflight next", 0, "helm upgrade does not keep up to date")
	s.expect("helm upgrade NAME ./next && kubectl get crd silos.NAME.example.com -o json | grep -c tint", 1, "0")

	s.chart("adopts", "templates/crd.yaml", plain("Silo", ""))
	s.expect("etcdscope preflight adopts", 3, "helm-cannot-adopt")
	s.expect("helm upgrade NAME ./adopts", 1, "cannot be imported")
	s.expect("helm upgrade NAME ./adopts --take-ownership && etcdscope preflight adopts", 0)

	s.write("adopts/Chart.yaml", "{apiVersion: v2, name: NAME, version: 1.0.0, dependencies: [{name: more, version: 1.0.0}]}")
	s.expect("etcdscope preflight adopts", 4, "dependency more")
	s.expect("helm upgrade NAME ./adopts", 1, "missing in charts/")
}

func (s *scene) anInjectedBundleStays() {
	s.chart("old", "templates/crd.yaml", crd("Silo", "", webhook, version("v1", true, size)))
	s.chart("next", "templates/crd.yaml", plain("Silo", ""))
	s.write("patch.yaml", "spec: {conversion: {webhook: {clientConfig: {caBundle: "+s.caBundle()+"}}}}")
	s.expect("helm install NAME ./old && kubectl patch crd silos.NAME.example.com --type=merge --patch-file patch.yaml --field-manager injector", 0)
	s.expect("etcdscope preflight old", 0)
	s.expect("etcdscope preflight next", 3, "held-field", "caBundle (manager injector)")
	s.expect("helm upgrade NAME ./next", 1, "spec.conversion")
	s.expect(`kubectl patch crd silos.NAME.example.com --type=json -p '[{"op":"remove","path":"/spec/conversion/webhook/clientConfig/caBundle"}]'`, 0)
	s.expect("etcdscope preflight next && helm upgrade NAME ./next", 0)
}

func (s *scene) caBundle() string {
	return s.expect("kubectl config view --flatten -o jsonpath={.clusters[0].cluster.certificate-authority-data}", 0)
}
