package decode

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stamps are the times that the API server put into an object, in Unix seconds, or 0.
type Stamps struct {
	Created int64
	// Deleting is when its deletion was asked for. deletionTimestamp is that plus the grace period.
	Deleting int64
	Managers []Manager
}

// Manager is an entry of managedFields, without its fields.
type Manager struct {
	Name, Operation, Subresource string
	Time                         int64
}

// Stamps reads the metadata alone. It returns none for a value that is damaged or sealed.
func (v *Value) Stamps() (s Stamps) {
	if v.Err != nil || v.Sealed != "" {
		return s
	}
	var grace int64
	if v.Encoding == Protobuf {
		s.Managers, grace = v.protobufManagers()
	} else {
		s.Managers, grace = v.jsonManagers()
	}
	if s.Created = v.Meta.Created; v.Meta.Deleted > 0 {
		s.Deleting = max(v.Meta.Deleted-grace, 1)
	}
	return s
}

func (v *Value) protobufManagers() (managers []Manager, grace int64) {
	var meta metav1.ObjectMeta
	if encoded, _ := pair(v.body); meta.Unmarshal(encoded) != nil {
		return nil, 0
	}
	for _, entry := range meta.ManagedFields {
		m := Manager{Name: entry.Manager, Operation: string(entry.Operation), Subresource: entry.Subresource}
		if !entry.Time.IsZero() {
			m.Time = entry.Time.Unix()
		}
		managers = append(managers, m)
	}
	if meta.DeletionGracePeriodSeconds != nil {
		grace = *meta.DeletionGracePeriodSeconds
	}
	return managers, grace
}

func (v *Value) jsonManagers() (managers []Manager, grace int64) {
	var meta struct {
		Grace   int64 `json:"deletionGracePeriodSeconds"`
		Entries []struct {
			Manager     string    `json:"manager"`
			Operation   string    `json:"operation"`
			Subresource string    `json:"subresource"`
			Time        time.Time `json:"time"`
		} `json:"managedFields"`
	}
	if json.Unmarshal(v.body[v.metaStart:v.metaEnd], &meta, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return nil, 0
	}
	for _, entry := range meta.Entries {
		managers = append(managers, Manager{entry.Manager, entry.Operation, entry.Subresource, max(entry.Time.Unix(), 0)})
	}
	return managers, meta.Grace
}
