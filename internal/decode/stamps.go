package decode

import (
	"bytes"
	"hash/crc32"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Stamps are the times that the API server put into an object, in Unix seconds, or 0.
type Stamps struct {
	Created int64
	// Deleting is when its deletion was asked for. deletionTimestamp is that plus the grace period.
	Deleting int64
	// Renewed is the renewTime of a Lease in kube-system, which its holder sets.
	Renewed  int64
	Managers []Manager
	// Versioned is set if the value has a resourceVersion, which the API server takes out before it writes.
	Versioned bool
}

// Manager is an entry of managedFields, without its fields.
type Manager struct {
	Name, Operation, Subresource string
	Time                         int64
}

// Stamps reads the metadata, and no more but for a Lease. It returns none for a value that is damaged or sealed.
func (v *Value) Stamps() (s Stamps) {
	if v.Err != nil || v.Sealed != "" {
		return s
	}
	var grace int64
	if v.Encoding == Protobuf {
		s, grace = v.protobufStamps()
	} else {
		s, grace = v.jsonStamps()
	}
	s.Created = v.Meta.Created
	if v.Kind == "Lease" && string(v.Meta.Namespace) == metav1.NamespaceSystem {
		s.Renewed = v.renewTime()
	}
	if v.Meta.Deleted > 0 {
		s.Deleting = max(v.Meta.Deleted-grace, 1)
	}
	return s
}

// BodySum is a checksum of all but the metadata, as it is encoded.
func (v *Value) BodySum() uint32 {
	if v.Encoding == Protobuf {
		metadata, _ := pair(v.body)
		_, rest, _ := bytes.Cut(v.body, metadata)
		return crc32.ChecksumIEEE(rest)
	}
	return crc32.Update(crc32.ChecksumIEEE(v.body[:v.metaStart]), crc32.IEEETable, v.body[v.metaEnd:])
}

func (v *Value) renewTime() int64 {
	lease, _, _ := v.Object() // one that is unreadable tells no time
	text, _, _ := unstructured.NestedString(lease, "spec", "renewTime")
	renewed, _ := time.Parse(time.RFC3339, text)
	return max(renewed.Unix(), 0)
}

// More field numbers of ObjectMeta and of an entry of managedFields.
const (
	metaResourceVersion = 6
	metaGracePeriod     = 10

	managerOperation   = 2
	managerTime        = 4
	managerSubresource = 8
)

func (v *Value) protobufStamps() (s Stamps, grace int64) {
	if !v.kind.hasMeta {
		return s, 0
	}
	metadata, _ := pair(v.body)
	c := cursor{rest: metadata}
	for c.next() {
		switch c.number {
		case metaResourceVersion:
			s.Versioned = len(c.data) > 0
		case metaGracePeriod:
			grace = int64(c.integer)
		case metaManagedFields:
			s.Managers = append(s.Managers, v.protobufManager(c.data))
		}
	}
	return s, grace
}

func (v *Value) protobufManager(entry []byte) (m Manager) {
	c, names := cursor{rest: entry}, v.decoder.names
	for c.next() {
		switch c.number {
		case managerName:
			m.Name = names.intern(c.data)
		case managerOperation:
			m.Operation = names.intern(c.data)
		case managerSubresource:
			m.Subresource = names.intern(c.data)
		case managerTime:
			_, seconds := find(c.data, timeSeconds)
			m.Time = max(seconds, 0)
		}
	}
	return m
}

// jsonStamps returns none if managedFields are malformed.
func (v *Value) jsonStamps() (s Stamps, grace int64) {
	r := &jsonReader{document: v.Metadata()}
	entered, fits := r.enter('{')
	for entered && r.more('}') {
		switch string(r.name()) {
		case "resourceVersion":
			version, isText := r.text()
			s.Versioned = len(version) > 0 || !isText
		case "deletionGracePeriodSeconds":
			grace = r.integer()
		case "managedFields":
			s.Managers, fits = v.jsonManagers(r)
		default:
			r.skip()
		}
	}
	if !fits {
		return Stamps{}, 0
	}
	return s, grace
}

func (v *Value) jsonManagers(r *jsonReader) (managers []Manager, allFit bool) {
	inList, allFit := r.enter('[')
	text := func() string {
		text, fits := r.text()
		allFit = allFit && fits
		return v.decoder.names.intern(text)
	}
	for inList && r.more(']') {
		var m Manager
		inItem, fits := r.enter('{')
		allFit = allFit && fits
		for inItem && r.more('}') {
			switch string(r.name()) {
			case "manager":
				m.Name = text()
			case "operation":
				m.Operation = text()
			case "subresource":
				m.Subresource = text()
			case "time":
				m.Time = max(r.seconds(), 0)
			default:
				r.skip()
			}
		}
		managers = append(managers, m)
	}
	return managers, allFit
}
