package object

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Hidden stands in for a value. It is not base64, so no API server takes it for a Secret's data.
const Hidden = "<hidden>"

// masker builds a masked copy of a view. It copies only what the allow-list names.
type masker struct {
	// irregular is set where the bytes may have moved between fields, so that being valid proves nothing.
	irregular bool
	// key is the object's key, which is public.
	key string
	// standIn, if set, gives what replaces a value.
	standIn func(value any) any
}

// view masks a view. guide is another state of the same object: what is a Secret there is masked here
// too, because a read may prune the kind that tells so.
func (m masker) view(secrecy Secrecy, view, guide map[string]any) map[string]any {
	if secrecy == Secret {
		return m.object(view, false)
	}
	masked, _ := m.secretParts(view, guide).(map[string]any)
	return masked
}

func (m masker) secretParts(value, guide any) any {
	switch value := value.(type) {
	case map[string]any:
		guides, _ := guide.(map[string]any)
		if isSecretObject(value) || isSecretObject(guides) {
			return m.object(value, false)
		}
		if quotesObject(value) {
			value = m.migrationMessages(value)
		}
		// managedFields spell out each member of a set as a name.
		return m.members(value, func(name string) bool { return !isSecretText(name) }, func(name string, child any) any {
			return m.secretParts(child, guides[name])
		})
	case []any:
		guides, _ := guide.([]any)
		masked := make([]any, len(value))
		for i, item := range value {
			var itemGuide any
			if i < len(guides) {
				itemGuide = guides[i]
			}
			masked[i] = m.secretParts(item, itemGuide)
		}
		return masked
	case string:
		if guideText, _ := guide.(string); isSecretText(value) || isSecretText(guideText) {
			return m.hide(value)
		}
	}
	return value
}

// object masks a secret object. The items of a SecretList need not say their kind.
func (m masker) object(object map[string]any, inSecretList bool) map[string]any {
	kind, shown := object["kind"], allowedInObject
	if kind == "Secret" || inSecretList {
		shown = allowedInSecret
	}
	return m.members(object, isPrintable, func(name string, value any) any {
		switch {
		case name == "metadata":
			return m.inMap(value, isPrintable, m.metadataField)
		case m.irregular && allowedInObject[name] == nil:
			return m.hide(value)
		case shown[name] != nil:
			return m.ifValid(value, shown[name])
		case name == "items" && kind == "SecretList":
			return m.inList(value, func(item any) any {
				if secret, ok := item.(map[string]any); ok {
					return m.object(secret, true)
				}
				return m.hide(item)
			})
		case name == "data" && (kind == "Secret" || kind == "ConfigMap" || inSecretList):
			return m.inMap(value, isDataKey, m.hideField)
		}
		return m.shape(value)
	})
}

func (m masker) metadataField(name string, value any) any {
	if m.irregular {
		if s, ok := value.(string); ok && (name == "name" || name == "namespace") && slices.Contains(strings.Split(m.key, "/"), s) {
			return value
		}
		return m.hide(value)
	}
	switch name {
	case "labels":
		return m.inMap(value, isQualifiedName, func(_ string, label any) any { return m.ifValid(label, text(isLabelValue)) })
	case "annotations":
		// Tools copy whole objects into them.
		return m.inMap(value, isAnnotationName, m.hideField)
	case "finalizers":
		return m.inList(value, func(finalizer any) any { return m.ifValid(finalizer, text(isQualifiedName)) })
	case "ownerReferences":
		return m.inList(value, func(owner any) any { return m.record(owner, allowedInOwner) })
	case "managedFields":
		return m.inList(value, func(manager any) any { return m.record(manager, allowedInManager) })
	}
	return m.ifValid(value, allowedInMetadata[name])
}

// shape hides every value, and keeps the names of fields and the lengths of lists.
func (m masker) shape(value any) any {
	if is[[]any](value) {
		return m.inList(value, m.shape)
	}
	return m.inMap(value, isPrintable, func(_ string, child any) any { return m.shape(child) })
}

func (m masker) record(value any, shown allowed) any {
	return m.inMap(value, isPrintable, func(name string, field any) any { return m.ifValid(field, shown[name]) })
}

// inMap masks the members of a map, and hides anything else.
func (m masker) inMap(value any, validName func(string) bool, mask func(name string, value any) any) any {
	if members, ok := value.(map[string]any); ok {
		return m.members(members, validName, mask)
	}
	return m.hide(value)
}

// members hides a name that is not valid, and numbers it to keep it apart from the others.
func (m masker) members(members map[string]any, validName func(string) bool, mask func(name string, value any) any) map[string]any {
	masked, hiddenNames := make(map[string]any, len(members)), 0
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if validName(name) {
			masked[name] = mask(name, members[name])
			continue
		}
		hiddenNames++
		masked[fmt.Sprintf("<hidden name %d>", hiddenNames)] = m.hide(map[string]any{name: members[name]})
	}
	return masked
}

// inList masks the items of a list, and hides anything else.
func (m masker) inList(value any, mask func(item any) any) any {
	items, ok := value.([]any)
	if !ok {
		return m.hide(value)
	}
	masked := make([]any, len(items))
	for i, item := range items {
		masked[i] = mask(item)
	}
	return masked
}

func (m masker) ifValid(value any, valid func(any) bool) any {
	if valid != nil && valid(value) {
		return value
	}
	return m.hide(value)
}

func (m masker) hideField(_ string, value any) any { return m.hide(value) }

func (m masker) hide(value any) any {
	switch {
	case value == nil:
		return nil
	case m.standIn != nil:
		return m.standIn(value)
	}
	return Hidden
}

// MaskDefault returns a CRD's default as it may be shown without reveal.
func MaskDefault(value jsontext.Value) jsontext.Value {
	if isSecretDefault(value) {
		return jsontext.Value(`"` + Hidden + `"`)
	}
	return value
}

func isSecretDefault(value jsontext.Value) bool { return isSecretText(string(value)) }
