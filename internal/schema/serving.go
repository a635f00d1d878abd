package schema

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Spec returns the version's entry in its CRD's Brief. It is empty if the CRD fails Check.
func (v *Version) Spec() apiextensionsv1.CustomResourceDefinitionVersion {
	brief, err := v.crd.Brief()
	if err != nil {
		return apiextensionsv1.CustomResourceDefinitionVersion{}
	}
	return brief.Spec.Versions[slices.Index(v.crd.Versions, v)]
}
