package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
)

// Version is one entry of a CRD's spec.versions. Its schema is compiled when it is needed.
type Version struct {
	Name            string
	Served, Storage bool

	crd       *CRD
	schema    func() *lazySchema
	own       lazySchema
	narrower  func() []*Version
	mayNotFit sync.Map // *Version to bool
}

// compiled is a schema in the forms that reading needs.
type compiled struct {
	// structural may lack what only validation uses. It is nil only where prunes is false: nil would prune everything.
	structural *structuralschema.Structural
	// props is the whole schema, less its descriptions.
	props func() (*apiextensions.JSONSchemaProps, error)
	// prunes is false under spec.preserveUnknownFields.
	prunes          bool
	root            *node
	hasSetOfObjects bool
	hasDefaults     bool
	validator       func() (*validator, error)
}

func newVersion(c *CRD, h versionHeadline) *Version {
	v := &Version{Name: h.Name, Served: h.Served, Storage: h.Storage, crd: c}
	v.own.compile = v.compile
	// Upstream keeps one schema for versions that are alike, and they share its compiled form.
	v.schema = sync.OnceValue(func() *lazySchema {
		return &c.Versions[slices.IndexFunc(c.Versions, func(other *Version) bool { return other.standIn() == v.standIn() })].own
	})
	v.narrower = sync.OnceValue(v.findNarrower)
	return v
}

// standIn returns the version's schema in the CRD's outline, or nil.
func (v *Version) standIn() *apiextensions.JSONSchemaProps {
	definition, err := v.crd.definition()
	if err != nil {
		return nil
	}
	// It fails only for a version that the CRD lacks.
	if validation, _ := apiextensions.GetSchemaForVersion(definition, v.Name); validation != nil {
		return validation.OpenAPIV3Schema
	}
	return nil
}

func (v *Version) compiled() (*compiled, error) {
	s, err := v.schema().get()
	if err != nil {
		return nil, cmp.Or(v.crd.Check(), fmt.Errorf("version %s of CRD %s has no usable schema: %w", v.Name, v.crd.Name, err))
	}
	return s, nil
}

// Check compiles the schema. After an error, the methods that return none know nothing of this version.
func (v *Version) Check() error {
	_, err := v.compiled()
	return err
}

func (v *Version) compile() (*compiled, error) {
	definition, err := v.crd.definition()
	if err != nil {
		return nil, err
	}
	preserve := definition.Spec.PreserveUnknownFields
	s := &compiled{prunes: preserve == nil || !*preserve}
	s.props = sync.OnceValues(func() (*apiextensions.JSONSchemaProps, error) { return v.crd.schemas.expand(v.standIn()) })
	if s.structural = v.crd.schemas.skeleton(v.standIn()); s.structural == nil {
		s.structural, err = s.whole()
	} else if s.prunes {
		err = defaulting.PruneDefaults(s.structural)
	}
	if err != nil {
		return nil, err
	}
	s.root, s.validator = s.newNode(s.structural, false), sync.OnceValues(s.newValidator)
	return s, nil
}

// whole returns the structural schema as upstream makes it.
func (s *compiled) whole() (*structuralschema.Structural, error) {
	props, err := s.props()
	if err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(props)
	switch {
	case !s.prunes:
		// CRDs from before pruning may have any schema or none, and are served all the same.
		return structural, nil
	case err != nil:
		return nil, err
	case structural == nil:
		return nil, errors.New("openAPIV3Schema is missing")
	}
	return structural, defaulting.PruneDefaults(structural)
}
