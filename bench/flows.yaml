apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: flows.bench.example.com}
spec:
  group: bench.example.com
  scope: Namespaced
  names: {plural: flows, singular: flow, kind: Flow, listKind: FlowList}
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              hosts: {type: array, items: {type: string}}
              retries: {type: integer, default: 3}
              steps:
                type: array
                items:
                  type: object
                  properties:
                    when:
                      type: object
                      properties:
                        path: {type: string, default: /}
                        mode: {type: string, default: Prefix}
                        headers: {type: object, additionalProperties: {type: string}}
                    targets:
                      type: array
                      items:
                        type: object
                        properties:
                          kind: {type: string, default: Service}
                          name: {type: string}
                          port: {type: integer}
                          weight: {type: integer, default: 1}
  - {name: v1, served: true, storage: false, schema: *schema}
status:
  storedVersions: [v1beta1, v1]
---
apiVersion: bench.example.com/VERSION
kind: Flow
metadata:
  name: NAME
  namespace: TEAM
  uid: uid-of-NAME
  generation: 1
  creationTimestamp: "2026-01-01T00:00:00Z"
  labels: {app.kubernetes.io/name: checkout, app.kubernetes.io/managed-by: deployer}
  managedFields:
  - apiVersion: bench.example.com/v1beta1
    manager: deployer
    operation: Update
    time: "2026-01-01T00:00:00Z"
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata: {"f:labels": {.: {}, "f:app.kubernetes.io/name": {}, "f:app.kubernetes.io/managed-by": {}}}
      f:spec: {.: {}, "f:hosts": {}, "f:retries": {}, "f:steps": {}}
spec:
  hosts: [shop.example.com, www.shop.example.com]
  retries: 3
  steps:
  - when: {path: /cart, mode: Prefix, headers: {x-canary: "true"}}
    targets:
    - {kind: Service, name: cart-canary, port: 8080, weight: 1}
  - when: {path: /cart, mode: Prefix}
    targets:
    - {kind: Service, name: cart-blue, port: 8080, weight: 90}
    - {kind: Service, name: cart-green, port: 8080, weight: 10}
  - when: {path: /, mode: Prefix}
    targets:
    - {kind: Service, name: storefront, port: 80, weight: 100}
