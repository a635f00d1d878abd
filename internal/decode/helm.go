package decode

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/klauspost/compress/gzip"
	corev1 "k8s.io/api/core/v1"
)

// MaxHelmReleaseBytes bounds a release once unpacked. Packed, it must fit a Secret's 1 MiB.
const MaxHelmReleaseBytes = 32 << 20

var errHelmJSON = errors.New("it is not valid JSON")

// HelmRecord is one revision of a release, as its labels describe it. It holds as long as its Value.
type HelmRecord struct {
	Name, Status string
	Revision     int

	packed []byte
}

// HelmRecord reads the labels of a Secret or ConfigMap that Helm would take for its own. It unpacks nothing.
func (v *Value) HelmRecord() (record HelmRecord, ok bool) {
	if v.Err != nil || v.APIVersion != "v1" || v.Kind != "Secret" && v.Kind != "ConfigMap" {
		return HelmRecord{}, false
	}
	labels, packed := v.labelsAndRelease()
	revision, _ := strconv.Atoi(labels["version"]) // without one, it counts as the oldest
	return HelmRecord{cmp.Or(labels["name"], string(v.Meta.Name)), labels["status"], revision, packed}, labels["owner"] == "helm"
}

func (v *Value) labelsAndRelease() (labels map[string]string, packed []byte) {
	if v.Encoding != Protobuf {
		// A value that does not decode gives nil, and Read reports it.
		switch object, _ := v.unmarshalJSON(v.body); record := object.(type) {
		case *corev1.Secret:
			return record.Labels, record.Data["release"]
		case *corev1.ConfigMap:
			return record.Labels, []byte(record.Data["release"])
		}
		return nil, nil
	}
	// Unmarshal would copy the data, and most revisions are never unpacked.
	const metadataField, dataField, labelsField = 1, 2, 11
	labels = map[string]string{}
	for object := (cursor{rest: v.body}); object.next(); {
		switch object.number {
		case metadataField:
			for meta := (cursor{rest: object.data}); meta.next(); {
				if meta.number == labelsField {
					name, value := pair(meta.data)
					labels[string(name)] = string(value)
				}
			}
		case dataField:
			if name, value := pair(object.data); string(name) == "release" {
				packed = value
			}
		}
	}
	return labels, packed
}

// HelmReader unpacks releases, reusing its memory. The zero value is ready.
type HelmReader struct {
	unzip                       gzip.Reader
	zipped, unescaped, manifest []byte
	document                    bytes.Buffer
}

// Types returns each type in a release's manifest once, sorted. Hooks are left out: an upgrade runs
// the new chart's. With an error, it returns the types of the documents that could be read.
func (r *HelmReader) Types(record HelmRecord) ([]TypeName, error) {
	document, err := r.unpack(record.packed)
	if err == nil {
		err = r.findManifest(document)
	}
	if err != nil {
		return nil, err
	}
	return manifestTypes(r.manifest)
}

// HelmRelease is what an upgrade takes from the revision that it builds on. Its manifest may hold Secrets.
type HelmRelease struct {
	Chart, Manifest string
	ServerSide      bool
}

// Release unpacks one revision.
func (r *HelmReader) Release(record HelmRecord) (HelmRelease, error) {
	document, err := r.unpack(record.packed)
	if err != nil {
		return HelmRelease{}, err
	}
	var release struct {
		Chart       struct{ Metadata struct{ Name string } }
		Manifest    string
		ApplyMethod string `json:"apply_method"`
	}
	if json.Unmarshal(document, &release) != nil {
		return HelmRelease{}, errHelmJSON
	}
	return HelmRelease{release.Chart.Metadata.Name, release.Manifest, release.ApplyMethod == "ssa"}, nil
}

func (r *HelmReader) unpack(packed []byte) (_ []byte, err error) {
	if r.zipped, err = base64.StdEncoding.AppendDecode(r.zipped[:0], packed); err != nil {
		return nil, errors.New("it is not base64, or is cut short")
	}
	// Helm also reads releases from before it compressed them.
	if !bytes.HasPrefix(r.zipped, []byte("\x1f\x8b")) {
		return r.zipped, nil
	}
	r.document.Reset()
	if err = r.unzip.Reset(bytes.NewReader(r.zipped)); err == nil {
		_, err = r.document.ReadFrom(io.LimitReader(&r.unzip, MaxHelmReleaseBytes+1))
	}
	switch {
	case err != nil:
		return nil, errors.New("its gzip stream is damaged or cut short")
	case r.document.Len() > MaxHelmReleaseBytes:
		return nil, fmt.Errorf("it unpacks to over the limit of %d MiB", MaxHelmReleaseBytes>>20)
	}
	return r.document.Bytes(), nil
}

func (r *HelmReader) findManifest(document []byte) error {
	reader := jsonReader{document: document, unescaped: r.unescaped[:0]}
	entered, fits := reader.enter('{')
	for r.manifest = nil; entered && fits && reader.more('}'); {
		if string(reader.name()) != "manifest" {
			reader.skip()
		} else if text, isText := reader.text(); text != nil || !isText {
			r.manifest, fits = text, isText
		}
	}
	if r.unescaped = reader.unescaped; !entered || !fits || reader.err != nil {
		return errHelmJSON
	}
	return nil
}
