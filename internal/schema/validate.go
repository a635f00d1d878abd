package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Violation is one way in which an object fails its schema.
type Violation struct {
	Path fieldpath.Path
	// Message is made of the CRD's words and ours, and never holds a value from the object.
	Message string
}

type validator struct {
	structural *structuralschema.Structural
	openAPI    validation.SchemaValidator
	rules      *rules
}

func (s *compiled) newValidator() (*validator, error) {
	props, err := s.props()
	if err != nil {
		return nil, err
	}
	structural, err := s.whole()
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(props)
	return &validator{structural, openAPI, newRules(structural)}, err
}

// Validate returns how a result of v.Read fails the schema, its list types, the metadata of embedded resources
// and its CEL rules, sorted. Rules about a change (oldSelf) do not apply to an object at rest.
// An error means that it cannot be told.
func (v *Version) Validate(ctx context.Context, served map[string]any) ([]Violation, error) {
	s, err := v.compiled()
	if err != nil {
		return nil, err
	}
	check, err := s.validator()
	if err != nil {
		return nil, fmt.Errorf("version %s of CRD %s cannot validate: %w", v.Name, v.crd.Name, err)
	}
	var violations []Violation
	blocked := false
	add := func(errs field.ErrorList, describe func(*field.Error) (path, message string)) {
		for _, e := range errs {
			path, message := describe(e)
			violations = append(violations, Violation{pathIn(served, path), message})
			blocked = blocked || blocksRules(e)
		}
	}
	add(validation.ValidateCustomResource(nil, served, check.openAPI), describeSchemaError)
	add(objectmeta.Validate(ctx, nil, served, check.structural, false), describeMetadataError)
	add(listtype.ValidateListSetsAndMaps(nil, check.structural, served), describeListError)
	if !blocked {
		failed, err := check.rules.evaluate(ctx, served)
		if err != nil {
			return nil, fmt.Errorf("version %s of CRD %s cannot validate: %w", v.Name, v.crd.Name, err)
		}
		add(failed, check.rules.describe)
	}
	slices.SortFunc(violations, func(a, b Violation) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(violations), nil
}

// blocksRules reports whether the API server skips CEL after this error, as rules rely on types and sizes.
func blocksRules(e *field.Error) bool {
	switch e.Type {
	case field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	}
	return false
}
