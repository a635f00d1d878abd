apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.home.example.com}
spec:
  group: home.example.com
  scope: Namespaced
  names: {plural: lamps, kind: Lamp}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                serial: {type: integer}
                color: {type: string}
                note: {type: string}
                scenes: {type: array, items: {type: string}}
                bulbs:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [socket]
                  items: {type: object, required: [socket], properties: {socket: {type: integer}, watts: {type: integer}}}
