package schema

import (
	"errors"
	"fmt"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
)

// Version is one entry of a CRD's spec.versions. Its schema is compiled on first use.
type Version struct {
	Name            string
	Served, Storage bool

	crd       *CRD
	compiled  func() (*compiled, error)
	validator func() (*validator, error)
}

// compiled is a version's schema in the forms that reading needs.
type compiled struct {
	// props and structural may be nil only where prunes is false: nil would prune everything.
	props      *apiextensions.JSONSchemaProps
	structural *structuralschema.Structural
	// prunes is false under spec.preserveUnknownFields.
	prunes bool
	root   *node
}

func newVersion(c *CRD, h versionHeadline) *Version {
	v := &Version{Name: h.Name, Served: h.Served, Storage: h.Storage, crd: c}
	v.compiled = sync.OnceValues(func() (*compiled, error) {
		definition, err := c.definition()
		if err != nil {
			return nil, err
		}
		s, err := compile(definition, v.Name)
		if err != nil {
			return nil, fmt.Errorf("version %s of CRD %s has no usable schema: %w", v.Name, c.Name, err)
		}
		return s, nil
	})
	v.validator = sync.OnceValues(v.newValidator)
	return v
}

// Check compiles the schema. After an error, the methods that return none know nothing of this version.
func (v *Version) Check() error {
	_, err := v.compiled()
	return err
}

func compile(definition *apiextensions.CustomResourceDefinition, version string) (*compiled, error) {
	validation, err := apiextensions.GetSchemaForVersion(definition, version)
	if err != nil {
		return nil, err
	}
	preserve := definition.Spec.PreserveUnknownFields
	s := &compiled{prunes: preserve == nil || !*preserve}
	if validation != nil {
		s.props = validation.OpenAPIV3Schema
	}
	// CRDs from before pruning may have any schema or none, and are served all the same.
	s.structural, err = structuralschema.NewStructural(s.props)
	if s.prunes {
		if err != nil {
			return nil, err
		}
		if s.structural == nil {
			return nil, errors.New("openAPIV3Schema is missing")
		}
		s.structural = s.structural.DeepCopy()
		if err := defaulting.PruneDefaults(s.structural); err != nil {
			return nil, err
		}
	}
	s.root = s.newNode(s.structural, false)
	return s, nil
}
