package schema

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Spec returns the CRD's spec without its schemas, at a small part of the cost of V1.
func (c *CRD) Spec() (*apiextensionsv1.CustomResourceDefinitionSpec, error) {
	definition, err := c.definition()
	if err != nil {
		return nil, err
	}
	var out apiextensionsv1.CustomResourceDefinition
	if err := scheme().Convert(definition.DeepCopy(), &out, nil); err != nil {
		return nil, fmt.Errorf("cannot convert CRD %s to v1: %w", c.Name, err)
	}
	for i := range out.Spec.Versions {
		out.Spec.Versions[i].Schema = nil
	}
	return &out.Spec, nil
}

// Spec returns the version's entry in its CRD's Spec. It is empty if the CRD fails Check.
func (v *Version) Spec() apiextensionsv1.CustomResourceDefinitionVersion {
	spec, err := v.crd.Spec()
	if err != nil {
		return apiextensionsv1.CustomResourceDefinitionVersion{}
	}
	return spec.Versions[slices.Index(v.crd.Versions, v)]
}
