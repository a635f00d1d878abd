package decode

import "time"

// readJSONMeta reports whether metadata is an object or null. A field of the wrong type is
// dropped whole, as the API server drops it from a custom resource.
func (v *Value) readJSONMeta(r *jsonReader) bool {
	m := &v.Meta
	m.reset()
	entered, fits := r.enter('{')
	for entered && r.more('}') {
		switch string(r.name()) {
		case "name":
			m.Name, _ = r.text()
		case "namespace":
			m.Namespace, _ = r.text()
		case "uid":
			m.UID, _ = r.text()
		case "generation":
			m.Generation = r.integer()
		case "creationTimestamp":
			m.Created = r.seconds()
		case "deletionTimestamp":
			m.Deleted = r.seconds()
		case "annotations":
			m.readAnnotations(r)
		case "finalizers":
			m.readFinalizers(r)
		case "ownerReferences":
			m.Owners, m.OwnerIDs = v.readReferences(r, m.Owners[:0], m.OwnerIDs[:0])
		case "managedFields":
			v.readManagedFields(r)
		default:
			r.skip()
		}
	}
	return fits
}

func (r *jsonReader) seconds() int64 {
	var moment time.Time
	if text, _ := r.text(); len(text) == 0 || moment.UnmarshalText(text) != nil || moment.IsZero() {
		return 0
	}
	return moment.Unix()
}

func (m *Meta) readAnnotations(r *jsonReader) {
	m.resetAnnotations()
	entered, allFit := r.enter('{')
	for entered && r.more('}') {
		name := r.name()
		length, fits := r.textLength()
		allFit = allFit && fits
		m.addAnnotation(name, length)
	}
	if !allFit {
		m.resetAnnotations()
	}
}

func (m *Meta) readFinalizers(r *jsonReader) {
	m.Finalizers = m.Finalizers[:0]
	entered, allFit := r.enter('[')
	for entered && r.more(']') {
		finalizer, fits := r.text()
		allFit = allFit && fits
		m.Finalizers = append(m.Finalizers, finalizer)
	}
	if !allFit {
		m.Finalizers = m.Finalizers[:0]
	}
}

func (v *Value) readManagedFields(r *jsonReader) {
	m, d := &v.Meta, v.decoder
	start := r.at - len(`"managedFields":`)
	d.managers, d.unusedIDs = v.readReferences(r, d.managers[:0], d.unusedIDs[:0])
	m.ManagedFieldsBytes = r.at - start
	m.ManagerVersions = m.ManagerVersions[:0]
	for _, manager := range d.managers {
		m.ManagerVersions = append(m.ManagerVersions, manager.APIVersion)
	}
}

// readReferences appends the apiVersion, kind, name and uid of each object in a list, or nothing if one is malformed.
func (v *Value) readReferences(r *jsonReader, found []TypeName, ids []ObjectID) ([]TypeName, []ObjectID) {
	names := v.decoder.names
	inList, allFit := r.enter('[')
	for inList && r.more(']') {
		var name TypeName
		var id ObjectID
		inItem, fits := r.enter('{')
		allFit = allFit && fits
		for inItem && r.more('}') {
			var target *string
			switch string(r.name()) {
			case "apiVersion":
				target = &name.APIVersion
			case "kind":
				target = &name.Kind
			case "name":
				id.Name, _ = r.text()
				continue
			case "uid":
				id.UID, _ = r.text()
				continue
			default:
				r.skip()
				continue
			}
			text, fits := r.text()
			*target, allFit = names.intern(text), allFit && fits
		}
		found, ids = append(found, name), append(ids, id)
	}
	if !allFit {
		return found[:0], ids[:0]
	}
	return found, ids
}
