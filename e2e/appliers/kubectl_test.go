//go:build e2e

package appliers

func (s *scene) kubectlMovesToServerSide() {
	const apply = "kubectl apply --server-side --force-conflicts -f "
	s.write("old.yaml", crd("Silo", "", webhook, version("v1", true, size)))
	s.write("none.yaml", crd("Silo", "", "conversion: {strategy: None},", version("v1", true, size)))
	s.write("omits.yaml", plain("Silo", ""))
	s.expect("kubectl apply -f old.yaml && etcdscope preflight none.yaml -o json", 0, `"manager": "kubectl-client-side-apply"`)
	// kubectl's first request leaves the webhook with its client-side self, and only the second removes it.
	s.expect("etcdscope preflight none.yaml --server-side", 3, "held-field")
	s.expect(apply+"none.yaml", 1, "spec.conversion")
	s.expect("etcdscope preflight omits.yaml --server-side && "+apply+"omits.yaml", 0)
	s.expect("kubectl get crd silos.NAME.example.com -o jsonpath={.spec.conversion}", 0, `{"strategy":"None"}`)
	s.expect("etcdscope preflight omits.yaml", 0, "kubectl apply --server-side")

	s.write("bin.yaml", plain("Bin", ""))
	s.expect(apply+"bin.yaml --field-manager gitops && etcdscope preflight bin.yaml", 0, "server-side apply by gitops")
}

func (s *scene) kustomizeChooses() {
	s.write("k/crds.yaml", plain("Silo", "")+"---\n"+plain("Bin", `annotations: {config.kubernetes.io/local-config: "true"},`)+
		"---\n"+plain("Chute", `annotations: {config.kubernetes.io/local-config: "false"},`))
	s.write("k/kustomization.yaml", `
resources: [crds.yaml]
patches:
- {target: {name: silos.*, namespace: default}, patch: '[{"op": "add", "path": "/spec/fromSilos", "value": 1}]'}
- {target: {name: chutes.*, namespace: .*}, patch: '[{"op": "add", "path": "/spec/fromChutes", "value": 1}]'}
`)
	const gist = ` -o json | grep -o '"name": "[a-z]*s\.[^"]*"\|from[A-Z][a-z]*' | sort`
	ours, theirs := s.expect("etcdscope preflight k"+gist, 0, "fromChutes", "silos"), s.expect("kubectl kustomize k | etcdscope preflight -"+gist, 0)
	if ours != theirs {
		s.Errorf("we read\n%s\nand kustomize makes\n%s", ours, theirs)
	}
}

func (s *scene) oldManagersMeetANewDefault() {
	const defaulted = size + ", tint: {type: string, default: red}"
	const apply = "printf 'apiVersion: NAME.example.com/v2\\nkind: Silo\\nmetadata: {name: one}\\nspec: {size: 1}' | kubectl apply --server-side --validate=false --field-manager new -f -"
	for _, kind := range []string{"Silo", "Bin"} {
		s.write("old.yaml", plain(kind, ""))
		s.write("next.yaml", crd(kind, "", "", version("v1", false, size), version("v2", true, defaulted)))
		s.expect("kubectl apply -f old.yaml", 0)
		s.create(kind, "v1", "size: 1")
		s.expect("kubectl apply -f next.yaml", 0)
	}
	// The migration that verify prints keeps the manager.
	s.await("kubectl get bins.v2.NAME.example.com one")
	s.follow("etcdscope verify bins.NAME.example.com")
	s.expect("kubectl get bins.NAME.example.com one -o jsonpath='{.metadata.managedFields[0].manager} {.metadata.managedFields[0].apiVersion}'",
		0, "kubectl NAME.example.com/v2")

	// One apply at the new version stores the default, and the next one fails.
	s.await(apply + " 2>&1 | grep -q 'field not declared in schema'")
	s.expect("etcdscope audit silos.NAME.example.com -o json", 0, "unfit-field-manager", ".spec.tint")
	s.follow("etcdscope verify silos.NAME.example.com")
	s.expect(apply+" && etcdscope verify silos.NAME.example.com", 0)
}
