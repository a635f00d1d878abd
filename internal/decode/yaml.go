package decode

import (
	"bytes"
	"errors"
	"slices"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

var (
	errYAML      = errors.New("the YAML is malformed or cut short")
	errYAMLAlias = errors.New("the YAML has an alias, which the API server never writes and etcdscope does not expand")
)

// looksLikeYAML goes by a field that every object has, as YAML has no mark of its own.
func looksLikeYAML(plain []byte) bool {
	return len(plain) <= maxParsedBytes && (bytes.HasPrefix(plain, []byte("apiVersion: ")) || bytes.Contains(plain, []byte("\napiVersion: ")))
}

// readYAML reads what --storage-media-type=application/yaml writes, by way of JSON as the API server does.
func (v *Value) readYAML(deep bool) error {
	var root yamlnode.Node
	if yamlnode.Unmarshal(v.Plain, &root) != nil {
		return errYAML
	}
	if hasAlias(&root) {
		return errYAMLAlias
	}
	document, err := yaml.YAMLToJSON(v.Plain)
	if err != nil || document[0] != '{' {
		return errYAML
	}
	return v.readJSON(document, deep)
}

func hasAlias(n *yamlnode.Node) bool {
	return n.Kind == yamlnode.AliasNode || slices.ContainsFunc(n.Content, hasAlias)
}

// Document returns a value that is not protobuf as JSON.
func (v *Value) Document() []byte { return v.body }
