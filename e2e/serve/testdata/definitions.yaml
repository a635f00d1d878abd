{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: blue}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.home.example.com}
spec:
  group: home.example.com
  scope: Namespaced
  names: {plural: lamps, singular: lamp, kind: Lamp, shortNames: [lp], categories: [all]}
  versions:
  - name: v1
    served: true
    storage: false
    subresources: {status: {}}
    selectableFields: [{jsonPath: .spec.colour}, {jsonPath: .spec.watts}]
    additionalPrinterColumns:
    - {name: Colour, type: string, jsonPath: .spec.colour}
    - {name: Watts, type: integer, jsonPath: .spec.watts, priority: 1}
    - {name: Lit, type: boolean, jsonPath: .status.lit}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A lamp gives light.
        properties:
          spec:
            type: object
            properties:
              colour: {type: string, description: The colour of its light.}
              watts: {type: integer}
          status: {type: object, properties: {lit: {type: boolean}}}
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {colour: {type: string, default: white}, watts: {type: integer}, socket: {type: string, default: E27}}}
