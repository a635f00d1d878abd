package listing

import "maps"

// Hidden stands in for a value. It is not base64, so no API server takes it for a Secret's data.
const Hidden = "<hidden>"

// Mask hides the values in a view of the object, if it is hidden. Field names and the metadata
// that identifies the object stay. Annotations do not: tools copy whole objects into them.
func (o *Object) Mask(view map[string]any) map[string]any {
	if !o.Hidden || view == nil {
		return view
	}
	masked := map[string]any{}
	for name, value := range view {
		metadata, isMap := value.(map[string]any)
		switch {
		case name == "apiVersion" || name == "kind" || view["kind"] == "Secret" && (name == "type" || name == "immutable"):
			masked[name] = value
		case name == "metadata" && isMap:
			masked[name] = maskMetadata(metadata)
		default:
			masked[name] = maskValue(value)
		}
	}
	return masked
}

func maskMetadata(metadata map[string]any) map[string]any {
	masked := maps.Clone(metadata)
	if annotations, ok := metadata["annotations"]; ok {
		masked["annotations"] = maskValue(annotations)
	}
	// The entries' field sets spell out list keys and set members, which are values.
	if entries, ok := metadata["managedFields"].([]any); ok {
		shown := make([]any, len(entries))
		for i, entry := range entries {
			fields, _ := entry.(map[string]any)
			if fields = maps.Clone(fields); fields["fieldsV1"] != nil {
				fields["fieldsV1"] = Hidden
			}
			shown[i] = fields
		}
		masked["managedFields"] = shown
	}
	return masked
}

func maskValue(value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		masked := make(map[string]any, len(value))
		for name, child := range value {
			masked[name] = maskValue(child)
		}
		return masked
	case []any:
		masked := make([]any, len(value))
		for i, child := range value {
			masked[i] = maskValue(child)
		}
		return masked
	}
	return Hidden
}
