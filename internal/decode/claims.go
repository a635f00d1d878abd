package decode

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Claim is what an entry of managedFields owns.
type Claim struct {
	Manager string         `json:"manager"`
	Fields  jsontext.Value `json:"fieldsV1"`
}

// Claims returns one for each entry of managedFields, and none for a value that is damaged or sealed.
func (v *Value) Claims() (claims []Claim) {
	if v.unreadable() != nil || len(v.Meta.ManagerVersions) == 0 {
		return nil
	}
	if v.Encoding != Protobuf {
		var meta struct {
			Claims []Claim `json:"managedFields"`
		}
		if json.Unmarshal(v.body[v.metaStart:v.metaEnd], &meta, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
			return nil
		}
		return meta.Claims
	}
	metadata, _ := pair(v.body)
	for c := (cursor{rest: metadata}); c.next(); {
		if c.number == metaManagedFields {
			name, _ := find(c.data, managerName)
			wrapped, _ := find(c.data, managerFields)
			fields, _ := pair(wrapped)
			claims = append(claims, Claim{v.decoder.names.intern(name), fields})
		}
	}
	return claims
}
