package dump

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Create sends an object to the API server's code as a user and then a controller would: a server-side apply, and a write
// of its status. It returns what etcd would hold, without the UID and the times that differ from run to run.
// If the answer is not OK, there is no such object. A second manager applies the shares, which are parts of the object.
func Create(ctx context.Context, server *sandbox.Server, fields map[string]any, shares ...map[string]any,
) (stored map[string]any, _ sandbox.Answer, _ error) {
	sent, store := unstructured.Unstructured{Object: fields}, &sandbox.Store{}
	request := sandbox.Request{Verb: sandbox.Apply, Body: fields, Manager: schema.KubectlServerSide.Manager}
	request.Version, request.Namespace, request.Name = sent.GroupVersionKind().Version, sent.GetNamespace(), sent.GetName()
	answer, err := server.Do(ctx, store, request)
	if err != nil || !answer.OK() {
		return nil, answer, err
	}
	for _, share := range shares {
		request.Body, request.Manager = share, "second-applier"
		if _, err := server.Do(ctx, store, request); err != nil {
			return nil, answer, err
		}
	}
	if status := fields["status"]; status != nil {
		request.Verb, request.Subresource, request.Manager = sandbox.Merge, "status", "controller"
		request.Body = map[string]any{"status": status}
		// Without the subresource this is refused, and the apply has written the status.
		if _, err := server.Do(ctx, store, request); err != nil {
			return nil, answer, err
		}
	}
	if stored, err = store.Stored(ctx, request.Namespace, request.Name); err != nil {
		return nil, answer, err
	}
	timeless(stored)
	return stored, answer, nil
}

func timeless(fields map[string]any) {
	metadata, _ := fields["metadata"].(map[string]any)
	delete(metadata, "uid")
	delete(metadata, "creationTimestamp")
	entries, _ := metadata["managedFields"].([]any)
	for _, entry := range entries {
		if entry, isObject := entry.(map[string]any); isObject {
			delete(entry, "time")
		}
	}
}

// samples gives hand-written objects the defaults and managers that real ones would have. They come kind by kind.
type samples struct {
	crds    source.View
	refused []string

	// These are for the latest kind. server is nil if its CRD cannot be served.
	crd      string
	server   *sandbox.Server
	versions map[string]string // by namespace/name
}

// installed returns a CRD's manifest as a cluster holds it after a server-side apply. Any other CRD stays as it is.
func (s *samples) installed(ctx context.Context, o Object) Object {
	written, err := schema.Parse(o.JSON)
	if err != nil || o.UID != "" || o.HasManagers {
		return o
	}
	fields, _ := o.fields() // without them, the apply fails
	outcome, err := schema.Apply(ctx, nil, fields, schema.KubectlServerSide)
	if err != nil || outcome.Next == nil {
		s.refused = append(s.refused, "CRD "+o.Name)
		return o
	}
	crd, err := outcome.Next.V1()
	if err != nil {
		return o
	}
	crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{AcceptedNames: crd.Spec.Names, StoredVersions: written.StoredVersions}
	for _, done := range []apiextensionsv1.CustomResourceDefinitionConditionType{apiextensionsv1.NamesAccepted, apiextensionsv1.Established} {
		condition := apiextensionsv1.CustomResourceDefinitionCondition{Type: done, Status: apiextensionsv1.ConditionTrue}
		crd.Status.Conditions = append(crd.Status.Conditions, condition)
	}
	if fields, err = runtime.DefaultUnstructuredConverter.ToUnstructured(crd); err != nil {
		return o
	}
	timeless(fields)
	if created, err := o.with(fields); err == nil {
		return created
	}
	return o
}

func (s *samples) start(ctx context.Context, name string) error {
	record, _, err := source.Get(ctx, s.crds, source.Home+"/"+crdFolder+"/"+name)
	if err != nil {
		return err
	}
	s.crd, s.server, s.versions = name, nil, map[string]string{}
	if crd, err := schema.Parse(record.Value); err == nil {
		s.server, _ = sandbox.Start(crd, sandbox.Options{ServeAll: true}) // an audit tells of such a CRD
	}
	return nil
}

// created returns a sample as it would be stored. One that cannot be created stays as it was written.
func (s *samples) created(ctx context.Context, of definition, o Object) (_ Object, err error) {
	if s.crd != of.name {
		if err := s.start(ctx, of.name); err != nil {
			return o, err
		}
	}
	if o, err = of.place(o); err != nil || s.server == nil {
		return o, err
	}
	// kubebuilder gives the samples of all versions one name.
	_, version := cluster.SplitAPIVersion(o.APIVersion)
	if first := s.versions[o.Namespace+"/"+o.Name]; first == "" {
		s.versions[o.Namespace+"/"+o.Name] = version
	} else if first != version {
		if o, err = o.withMetadata("name", o.Name+"-"+version); err != nil {
			return o, err
		}
	}
	fields, err := o.fields()
	if err != nil {
		return o, err
	}
	stored, answer, err := Create(ctx, s.server, fields)
	if answer.Refused() {
		hidden := object.SecrecyOf(nil, decode.NewDecoder(nil).Read(o.Item(of.folder).Key, o.JSON)) != object.Public
		s.refused = append(s.refused, fmt.Sprintf("%s %s (%s)", o.Kind, o.Name, answer.Words(hidden)))
	}
	if err != nil || stored == nil {
		return o, err
	}
	return o.with(stored)
}

// withoutStringData moves a Secret's stringData into its data, as the API server does.
func withoutStringData(o Object) (Object, error) {
	if !bytes.Contains(o.JSON, []byte(`"stringData"`)) {
		return o, nil
	}
	fields, err := o.fields()
	if err != nil {
		return o, err
	}
	plain, _ := fields["stringData"].(map[string]any)
	for name, value := range plain {
		text, isText := value.(string)
		if !isText || unstructured.SetNestedField(fields, base64.StdEncoding.EncodeToString([]byte(text)), "data", name) != nil {
			return o, errors.New("the Secret's data and stringData must be maps of strings")
		}
	}
	delete(fields, "stringData")
	return o.with(fields)
}
