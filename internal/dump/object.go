package dump

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/meta"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/spool"
)

// Object is an object as compact JSON. Its resourceVersion is taken out, as etcd would hold it.
type Object struct {
	JSON                 []byte
	APIVersion, Kind     string
	Namespace, Name, UID string
	Revision             int64
	HasManagers          bool
}

var errNoObject = errors.New("it is no Kubernetes object, which has an apiVersion, a kind and a metadata.name")

// Parse reads sound JSON. The object does not share its bytes.
func Parse(document []byte) (o Object, err error) {
	if err := limit.CheckJSON(document); err != nil {
		return o, err
	}
	o.JSON, err = jsontext.AppendFormat(make([]byte, 0, len(document)), document,
		jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return o, errors.New("invalid JSON")
	}
	var revision []byte
	jsonscan.Members(o.JSON, func(name, value []byte) {
		switch string(name) {
		case "apiVersion":
			o.APIVersion = jsonscan.String(value)
		case "kind":
			o.Kind = jsonscan.String(value)
		case "metadata":
			revision = o.readMetadata(value)
		}
	})
	switch {
	case o.APIVersion == "" || o.Kind == "" || o.Name == "":
		return o, errNoObject
	case strings.Contains(o.Namespace+o.Name+o.Kind, "/") || strings.Count(o.APIVersion, "/") > 1:
		return o, errors.New("its name, namespace, kind or apiVersion has a slash too many")
	case revision != nil:
		o.Revision, _ = strconv.ParseInt(jsonscan.String(revision), 10, 64) // it need not be a number
		o.cutRevision(revision)
	}
	return o, nil
}

func (o *Object) readMetadata(metadata []byte) (revision []byte) {
	jsonscan.Members(metadata, func(name, value []byte) {
		switch string(name) {
		case "name":
			o.Name = jsonscan.String(value)
		case "namespace":
			o.Namespace = jsonscan.String(value)
		case "uid":
			o.UID = jsonscan.String(value)
		case "resourceVersion":
			revision = value
		case "managedFields":
			o.HasManagers = len(value) > len("null")
		}
	})
	return revision
}

// cutRevision takes out the member whose value is this part of the JSON, with one of its commas.
func (o *Object) cutRevision(value []byte) {
	const name = `"resourceVersion":`
	at := cap(o.JSON) - cap(value)
	start, end := at-len(name), at+len(value)
	switch {
	case start < 0 || string(o.JSON[start:at]) != name: // its name is spelled with escapes
	case o.JSON[end] == ',':
		o.JSON = slices.Delete(o.JSON, start, end+1)
	default:
		o.JSON = slices.Delete(o.JSON, start-1, end)
	}
}

// Item returns the object under its key in a folder, such as "pods".
func (o Object) Item(folder string) spool.Item {
	key := source.Home + "/" + folder + "/" + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
	return spool.Item{Key: []byte(key), Value: o.JSON, Revision: o.Revision}
}

// IsSample reports whether the object was written by hand, and has never been through an API server.
func (o Object) IsSample() bool { return o.UID == "" && o.Revision == 0 && !o.HasManagers }

func (o Object) groupKind() kubeschema.GroupKind {
	group, _ := cluster.SplitAPIVersion(o.APIVersion)
	return kubeschema.GroupKind{Group: group, Kind: o.Kind}
}

func (o Object) fields() (fields map[string]any, err error) {
	if utiljson.Unmarshal(o.JSON, &fields) != nil {
		return nil, errors.New("a number is out of range")
	}
	return fields, nil
}

// with returns the object with other content.
func (o Object) with(fields map[string]any) (Object, error) {
	text, err := utiljson.Marshal(fields)
	if err != nil {
		return o, err
	}
	changed, err := Parse(text)
	changed.Revision = o.Revision
	return changed, err
}

// withMetadata sets one field of the metadata, or removes it for "".
func (o Object) withMetadata(name, value string) (Object, error) {
	fields, err := o.fields()
	if err != nil {
		return o, err
	}
	metadata, isObject := fields["metadata"].(map[string]any)
	if !isObject {
		return o, errNoObject
	}
	if metadata[name] = value; value == "" {
		delete(metadata, name)
	}
	return o.with(fields)
}

// home is where the objects of a kind lie.
type home struct {
	folder     string
	namespaced bool
}

// place gives an object the namespace that kubectl would.
func (h home) place(o Object) (Object, error) {
	switch {
	case h.namespaced && o.Namespace == "":
		return o.withMetadata("namespace", "default")
	case !h.namespaced && o.Namespace != "":
		return o.withMetadata("namespace", "")
	}
	return o, nil
}

var builtinHomes = sync.OnceValue(func() map[kubeschema.GroupKind]home {
	homes := map[kubeschema.GroupKind]home{}
	for _, b := range catalog.All() {
		if b.Internal {
			continue
		}
		// Some kinds are, or were, in a second group too.
		for _, group := range []string{b.Group, "extensions"} {
			homes[kubeschema.GroupKind{Group: group, Kind: b.Kind}] = home{b.Folder, b.Namespaced}
		}
	}
	homes[kubeschema.GroupKind{Group: "events.k8s.io", Kind: "Event"}] = homes[kubeschema.GroupKind{Kind: "Event"}]
	return homes
})

// guessHome is for a kind whose CRD is not there.
func guessHome(o Object) home {
	resource, _ := meta.UnsafeGuessKindToResource(o.groupKind().WithVersion(""))
	if !strings.Contains(resource.Group, ".") {
		resource.Group = ""
	}
	return home{path.Join(resource.Group, resource.Resource), o.Namespace != ""}
}
