package decode

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// MaxHelmReleaseBytes bounds a release once unpacked. Packed, it must fit a Secret's 1 MiB.
const MaxHelmReleaseBytes = 32 << 20

// HelmRelease is the deployed revision of a release.
type HelmRelease struct {
	Name, Namespace string
	// Objects has each type in the manifest once, sorted. Hooks are left out: an upgrade runs the new chart's.
	Objects []TypeName
}

// ReadHelmRelease reads a Secret or ConfigMap in which Helm keeps a deployed release.
// For any other value ok is false, and that answer is cheap. With an error ok is false too,
// but the release is still named.
func ReadHelmRelease(v *Value) (release HelmRelease, ok bool, err error) {
	labels, packed := v.helmRecord()
	if labels["owner"] != "helm" || labels["status"] != "deployed" || len(packed) == 0 {
		return HelmRelease{}, false, nil
	}
	release = HelmRelease{Name: cmp.Or(labels["name"], string(v.Meta.Name)), Namespace: string(v.Meta.Namespace)}
	manifest, err := unpackManifest(packed)
	if err == nil {
		release.Objects, err = manifestTypes(manifest)
	}
	return release, err == nil, err
}

// helmRecord returns the labels and the release of a value that could be Helm's.
func (v *Value) helmRecord() (labels map[string]string, packed []byte) {
	if v.Err != nil || v.APIVersion != "v1" || v.Kind != "Secret" && v.Kind != "ConfigMap" || !bytes.Contains(v.body, []byte("deployed")) {
		return nil, nil
	}
	// A value that does not decode gives nil, and Read reports it.
	var object unmarshaler
	if v.Encoding == Protobuf {
		object, _ = v.unmarshalProtobuf(v.kind)
	} else {
		object, _ = v.unmarshalJSON(v.body)
	}
	switch record := object.(type) {
	case *corev1.Secret:
		if record.Type == "helm.sh/release.v1" {
			return record.Labels, record.Data["release"]
		}
	case *corev1.ConfigMap:
		return record.Labels, []byte(record.Data["release"])
	}
	return nil, nil
}

func unpackManifest(packed []byte) (string, error) {
	document, err := base64.StdEncoding.AppendDecode(nil, packed)
	if err != nil {
		return "", errors.New("the Helm release is not base64")
	}
	// Helm also reads releases from before it compressed them.
	if unzipped, err := gzip.NewReader(bytes.NewReader(document)); err == nil {
		if document, err = io.ReadAll(io.LimitReader(unzipped, MaxHelmReleaseBytes+1)); err != nil {
			return "", errors.New("the Helm release's gzip stream is damaged")
		}
	}
	if len(document) > MaxHelmReleaseBytes {
		return "", fmt.Errorf("the Helm release unpacks to over the limit of %d MiB", MaxHelmReleaseBytes>>20)
	}
	var release struct{ Manifest string }
	if json.Unmarshal(document, &release) != nil {
		return "", errors.New("the Helm release is not valid JSON")
	}
	return release.Manifest, nil
}

func manifestTypes(manifest string) ([]TypeName, error) {
	found := map[TypeName]bool{}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest)))
	for position := 1; ; position++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var object map[string]any
		if err != nil || yaml.Unmarshal(document, &object) != nil {
			return nil, fmt.Errorf("document %d of the Helm release's manifest is not a YAML object", position)
		}
		collectTypes(found, object, TypeName{})
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b TypeName) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
	}), nil
}

// collectTypes adds the type of an object, or of a list's items. These may leave theirs to the list.
func collectTypes(found map[TypeName]bool, object map[string]any, implied TypeName) {
	apiVersion, _ := object["apiVersion"].(string)
	kind, _ := object["kind"].(string)
	name := cmp.Or(TypeName{apiVersion, kind}, implied)
	items, hasItems := object["items"].([]any)
	if itemKind, isList := strings.CutSuffix(name.Kind, "List"); isList && hasItems {
		for _, item := range items {
			member, _ := item.(map[string]any)
			collectTypes(found, member, TypeName{name.APIVersion, itemKind})
		}
	} else if name.APIVersion != "" && name.Kind != "" {
		found[name] = true
	}
}
