package object

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
)

// Secrecy says how much of a value is shown only on request. A greater one hides more.
type Secrecy int

const (
	// Public holds nothing that we know to be secret.
	Public Secrecy = iota
	// HoldsSecret has a Secret or a Helm release inside it, as an object or as text, or a private or
	// encryption key, or a message that may quote one. The rest is public.
	HoldsSecret
	// Secret is a Secret, a Helm release, a value that is encrypted at rest, or one that may be any of them.
	Secret
)

// SecrecyOf judges a value, nearly always without building its object. The resource may be nil.
func SecrecyOf(resource *cluster.Resource, value *decode.Value) Secrecy {
	if isSecret(resource, value) {
		return Secret
	}
	if mayEmbedSecret(value) {
		if stored, _, err := value.Object(); err != nil || embedsSecret(stored) {
			return HoldsSecret
		}
	}
	return Public
}

// mayEmbedSecret is false only where embedsSecret would be. It spares most values the building of an object.
func mayEmbedSecret(value *decode.Value) bool {
	plain := value.Plain
	return value.Encoding == decode.CBOR || value.Encoding == decode.YAML || follows(plain, "kind", "Secret") || hasHelmMarks(plain) ||
		hasWord(plain, `"data"`, `data"`) || hasWord(plain, "stringData", "Data") ||
		mayQuoteObject(plain) || mayHoldSecretText(plain)
}

// hasWord first looks for a part that starts with a rarer letter, which is several times as quick.
func hasWord(plain []byte, word, part string) bool {
	return bytes.Contains(plain, []byte(part)) && bytes.Contains(plain, []byte(word))
}

const secretsResource = "secrets"

// ShouldBeEncrypted reports whether a resource's plaintext is meant to be kept from readers of etcd.
// keys may be nil. someEncrypted says that one of its values, live or not, is encrypted.
func ShouldBeEncrypted(resource string, keys *crypt.Keyring, someEncrypted bool) bool {
	return resource == secretsResource || someEncrypted || keys.Writer(resource).Provider != crypt.Identity
}

// isSecret asks for no two signs at once, because damage may have taken one of them.
func isSecret(resource *cluster.Resource, value *decode.Value) bool {
	switch {
	case value.Encryption != nil, resource != nil && resource.Name == secretsResource:
		return true
	case value.Err != nil:
		// Nothing tells what it holds. k3s keeps the cluster's keys in such a value.
		return true
	case strings.Contains(value.APIVersion, "/"):
		return false
	case value.Kind == "ConfigMap" && value.Builtin():
		return bytes.HasPrefix(value.Meta.Name, []byte(helmNamePrefix)) || hasHelmMarks(value.Plain)
	}
	// Nobody can add a kind to the core group, so an unknown one is a damaged name, perhaps "Secret".
	return value.Kind == "Secret" || value.Kind == "SecretList" || !value.Builtin()
}

// A Helm release holds the chart's values and every Secret that it rendered.
const (
	helmNamePrefix = "sh.helm.release."
	gzipInBase64   = "H4sI"
)

// hasHelmMarks looks, in any encoding, for a packed release or for the label of Helm 2's Tiller.
func hasHelmMarks(plain []byte) bool {
	return follows(plain, "release", gzipInBase64) || follows(plain, "OWNER", "TILLER")
}

// follows reports whether value comes soon after name, with room for any encoding's bytes between.
func follows(plain []byte, name, value string) bool {
	const gap = 16
	// Text may have any amount of space and quoting there, escaped or not.
	const filler = " \t\r\n\f" + `\"':trnf`
	for at := 0; ; at += len(value) {
		next := bytes.Index(plain[at:], []byte(value))
		if next < 0 {
			return false
		}
		at += next
		if before := bytes.TrimRight(plain[:at], filler); bytes.Contains(before[max(0, len(before)-gap-len(name)):], []byte(name)) {
			return true
		}
	}
}

// embedsSecret reports whether an object has a secret part.
func embedsSecret(object map[string]any) bool {
	if object["kind"] != crdKind {
		return hasSecretPart(object)
	}
	// A CRD's descriptions show Secrets as examples, and its annotations copy them.
	return hasSecretDefault(object["spec"]) || quotesObject(object)
}

const crdKind = "CustomResourceDefinition"

func hasSecretDefault(schema any) bool {
	switch schema := schema.(type) {
	case map[string]any:
		for name, child := range schema {
			if name == "default" && hasSecretPart(child) || hasSecretDefault(child) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(schema, hasSecretDefault)
	}
	return false
}

func hasSecretPart(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		if isSecretObject(value) || quotesObject(value) {
			return true
		}
		for name, child := range value {
			if isSecretText(name) || hasSecretPart(child) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, hasSecretPart)
	case string:
		return isSecretText(value)
	}
	return false
}

// isSecretObject is isSecret for an object inside another. A mere reference to a Secret is none.
func isSecretObject(object map[string]any) bool {
	if isSecretPatch(object) || isKeyedProvider(object) {
		return true
	}
	apiVersion, _ := object["apiVersion"].(string)
	hasData, hasMetadata := object["data"] != nil || object["stringData"] != nil, object["metadata"] != nil
	switch kind := object["kind"]; {
	case strings.Contains(apiVersion, "/"):
		return false
	case kind == "Secret":
		return hasData || hasMetadata
	case kind == "SecretList":
		return object["items"] != nil
	case !hasData:
		return false
	case apiVersion == "v1" && hasMetadata && kind != "ConfigMap" && kind != "RangeAllocation":
		return true // no other kind in the core group has data
	}
	name, _, _ := unstructured.NestedString(object, "metadata", "name")
	owner, _, _ := unstructured.NestedString(object, "metadata", "labels", "OWNER")
	release, _, _ := unstructured.NestedString(object, "data", "release")
	return strings.HasPrefix(name, helmNamePrefix) || strings.HasPrefix(release, gzipInBase64) || owner == "TILLER"
}

// isSecretPatch reports whether an object is a patch of a Secret, as Kustomize and Flux write one.
func isSecretPatch(object map[string]any) bool {
	target, _ := object["target"].(map[string]any)
	return target["kind"] == "Secret" && object["patch"] != nil
}

// isKeyedProvider reports whether an object is a provider of an encryption configuration, with its keys.
func isKeyedProvider(object map[string]any) bool {
	return slices.ContainsFunc(keyedProviders, func(name string) bool {
		provider, _ := object[name].(map[string]any)
		return provider["keys"] != nil
	})
}
