// Package schema knows a CRD's versions and what the API server does to a custom resource by them:
// what a read defaults and prunes, what a rewrite loses, and what is invalid.
package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/install"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/runtime/serializer/json"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

const (
	crdKind    = "CustomResourceDefinition"
	crdV1      = apiextensions.GroupName + "/v1"
	crdV1beta1 = apiextensions.GroupName + "/v1beta1"
)

// lenient accepts the JSON that Kubernetes accepts.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	install.Install(s)
	return s
})

// CRD is a stored CustomResourceDefinition. It is safe for concurrent use.
type CRD struct {
	Name, Group, Plural, Singular, Kind string
	ShortNames                          []string
	Namespaced                          bool
	Versions                            []*Version
	StorageVersion                      string
	StoredVersions                      []string
	// Webhook is true where a webhook converts between versions.
	Webhook bool
	// AwaitsCA is true where an annotation asks a controller to fill in the webhook's caBundle.
	AwaitsCA bool
	// Deleting is true once the CRD has a deletionTimestamp.
	Deleting bool
	// Migrating is the StorageMigrating condition, which the built-in migrator sets from Kubernetes 1.36.
	Migrating Condition
	// NameConflict says why the API server has not accepted all of the CRD's names, or is "".
	NameConflict string
	// Established is true once it has accepted them all. A later conflict does not end that.
	Established bool

	wanted, accepted []name
	stored, outlined []byte
	schemas          rawSchemas
	// decodes is true where definition is sure to succeed.
	decodes bool
	// definition decodes the outline, so its schemas only stand in for the real ones. It has no status.
	definition func() (*apiextensions.CustomResourceDefinition, error)
}

// Condition is one of a CRD's status.conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// The reasons of the StorageMigrating condition.
const (
	MigrationRunning   = "MigrationRunning"
	MigrationSucceeded = "MigrationSucceeded"
	MigrationFailed    = "MigrationFailed"
)

// headline is the part of a CRD that Parse reads; v1beta1 and v1 agree on it.
type headline struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name              string `json:"name"`
		DeletionTimestamp string `json:"deletionTimestamp"`
		Annotations       struct {
			FromCertificate string `json:"cert-manager.io/inject-ca-from"`
			FromSecret      string `json:"cert-manager.io/inject-ca-from-secret"`
			FromOpenShift   string `json:"service.beta.openshift.io/inject-cabundle"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Group      string                                        `json:"group"`
		Names      apiextensionsv1.CustomResourceDefinitionNames `json:"names"`
		Scope      apiextensions.ResourceScope                   `json:"scope"`
		Version    string                                        `json:"version"`
		Versions   []versionHeadline                             `json:"versions"`
		Conversion struct {
			Strategy apiextensions.ConversionStrategyType `json:"strategy"`
		} `json:"conversion"`
	} `json:"spec"`
	Status struct {
		AcceptedNames  apiextensionsv1.CustomResourceDefinitionNames `json:"acceptedNames"`
		StoredVersions []string                                      `json:"storedVersions"`
		Conditions     []Condition                                   `json:"conditions"`
	} `json:"status"`
}

type versionHeadline struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
}

// Parse reads the names and versions of a CRD stored as v1beta1 or v1 JSON, and leaves its schemas for later.
// Inside those, stored must be sound JSON. It is kept, and must not change afterwards.
func Parse(stored []byte) (*CRD, error) {
	c, err := parse(stored)
	if err != nil {
		return nil, err
	}
	if c.Name == "" || c.Group == "" || c.Plural == "" || c.Kind == "" || c.StorageVersion == "" {
		return nil, errors.New("the CRD lacks its name, group, plural, kind or storage version")
	}
	return c, nil
}

func parse(stored []byte) (*CRD, error) {
	var h headline
	outline := newOutline(stored)
	if err := json.Unmarshal(outline.text, &h, lenient); err != nil {
		return nil, fmt.Errorf("cannot read the CRD: %w", withoutValue(err))
	}
	if h.Kind != crdKind || h.APIVersion != crdV1 && h.APIVersion != crdV1beta1 {
		return nil, fmt.Errorf("not a %s of %s or v1beta1", crdKind, crdV1)
	}
	spec, inject := h.Spec, h.Metadata.Annotations
	c := &CRD{
		Name:           h.Metadata.Name,
		Group:          spec.Group,
		Plural:         spec.Names.Plural,
		Singular:       cmp.Or(spec.Names.Singular, strings.ToLower(spec.Names.Kind)),
		Kind:           spec.Names.Kind,
		ShortNames:     spec.Names.ShortNames,
		Namespaced:     spec.Scope != apiextensions.ClusterScoped,
		StoredVersions: h.Status.StoredVersions,
		Webhook:        spec.Conversion.Strategy == apiextensions.WebhookConverter,
		AwaitsCA:       inject.FromCertificate != "" || inject.FromSecret != "" || inject.FromOpenShift == "true",
		Deleting:       h.Metadata.DeletionTimestamp != "",
		wanted:         namesIn(spec.Names),
		accepted:       namesIn(h.Status.AcceptedNames),
		stored:         stored,
		outlined:       outline.text,
		schemas:        outline.schemas,
		decodes:        outlineShapes()[h.APIVersion].fits(new(jsonscan.Start(outline.text)), nil),
	}
	for _, condition := range h.Status.Conditions {
		c.note(condition)
	}
	if len(spec.Versions) == 0 && spec.Version != "" && h.APIVersion == crdV1beta1 {
		spec.Versions = []versionHeadline{{Name: spec.Version, Served: true, Storage: true}}
	}
	for _, v := range spec.Versions {
		c.Versions = append(c.Versions, newVersion(c, v))
		if v.Storage && c.StorageVersion == "" {
			c.StorageVersion = v.Name
		}
	}
	if len(c.StoredVersions) == 0 && c.StorageVersion != "" {
		c.StoredVersions = []string{c.StorageVersion}
	}
	c.definition = sync.OnceValues(func() (*apiextensions.CustomResourceDefinition, error) {
		definition, err := c.decodeText(outline.text)
		if err != nil {
			return nil, err
		}
		// The metadata can hold all the schemas again, in an annotation.
		identity := metav1.ObjectMeta{Name: definition.Name, UID: definition.UID, Generation: definition.Generation}
		return &apiextensions.CustomResourceDefinition{ObjectMeta: identity, Spec: definition.Spec}, nil
	})
	return c, nil
}

func (c *CRD) note(condition Condition) {
	switch status := apiextensionsv1.ConditionStatus(condition.Status); apiextensionsv1.CustomResourceDefinitionConditionType(condition.Type) {
	case apiextensionsv1.StorageMigrating:
		c.Migrating = condition
	case apiextensionsv1.Established:
		c.Established = status == apiextensionsv1.ConditionTrue
	case apiextensionsv1.NamesAccepted:
		if status == apiextensionsv1.ConditionFalse {
			c.NameConflict = cmp.Or(condition.Message, condition.Reason)
		}
	default:
	}
}

// withoutValue restates a JSON error, whose own text quotes the input and varies from run to run.
func withoutValue(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("wrong type at %q", semantic.JSONPointer)
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON at byte %d", syntactic.ByteOffset)
	}
	return err
}

// Check returns an error if the API server could not decode the CRD.
func (c *CRD) Check() error {
	if c.decodes {
		return nil
	}
	_, err := c.definition()
	return err
}

// V1 returns a copy of the CRD as the API server would serve it. That takes milliseconds.
func (c *CRD) V1() (*apiextensionsv1.CustomResourceDefinition, error) { return c.asV1(c.decode()) }

// Brief is V1 with the name, UID, generation and spec alone, and no schema. It is quick, and
// shares memory with the CRD, so it must not be changed.
func (c *CRD) Brief() (*apiextensionsv1.CustomResourceDefinition, error) {
	brief, err := c.asV1(c.definition())
	if err != nil {
		return nil, err
	}
	for i := range brief.Spec.Versions {
		brief.Spec.Versions[i].Schema = nil
	}
	return brief, nil
}

func (c *CRD) asV1(internal *apiextensions.CustomResourceDefinition, err error) (*apiextensionsv1.CustomResourceDefinition, error) {
	if err != nil {
		return nil, err
	}
	return toV1(internal)
}

func toV1(internal *apiextensions.CustomResourceDefinition) (*apiextensionsv1.CustomResourceDefinition, error) {
	out := &apiextensionsv1.CustomResourceDefinition{}
	if err := scheme().Convert(internal, out, nil); err != nil {
		return nil, fmt.Errorf("cannot convert CRD %s to v1: %w", internal.Name, err)
	}
	out.APIVersion, out.Kind = crdV1, crdKind
	return out, nil
}

// WebhookClient says how the API server reaches the conversion webhook. It is zero if the CRD does not say.
func (c *CRD) WebhookClient() apiextensions.WebhookClientConfig {
	definition, err := c.definition()
	if err != nil || definition.Spec.Conversion == nil || definition.Spec.Conversion.WebhookClientConfig == nil {
		return apiextensions.WebhookClientConfig{}
	}
	return *definition.Spec.Conversion.WebhookClientConfig
}

// Version returns the named version, or nil if the CRD does not define it.
func (c *CRD) Version(name string) *Version {
	if i := slices.IndexFunc(c.Versions, func(v *Version) bool { return v.Name == name }); i >= 0 {
		return c.Versions[i]
	}
	return nil
}

// decode returns the whole CRD, which can take megabytes.
func (c *CRD) decode() (*apiextensions.CustomResourceDefinition, error) {
	return c.decodeText(c.stored)
}

func (c *CRD) decodeText(text []byte) (*apiextensions.CustomResourceDefinition, error) {
	internal, err := decodeDefinition(text, false)
	if err != nil {
		return nil, fmt.Errorf("cannot decode CRD %s: %w", c.Name, err)
	}
	return internal, nil
}

// decodeDefinition decodes, defaults and converts a CRD as the API server does.
// Under strict, unknown fields give a strict decoding error beside the result.
func decodeDefinition(data []byte, strict bool) (*apiextensions.CustomResourceDefinition, error) {
	serializer := kjson.NewSerializerWithOptions(kjson.DefaultMetaFactory, scheme(), scheme(), kjson.SerializerOptions{Strict: strict})
	external, _, unknown := serializer.Decode(data, nil, nil)
	if unknown != nil && !runtime.IsStrictDecodingError(unknown) {
		return nil, unknown
	}
	scheme().Default(external)
	internal := &apiextensions.CustomResourceDefinition{}
	if err := scheme().Convert(external, internal, nil); err != nil {
		return nil, err
	}
	return internal, unknown
}
