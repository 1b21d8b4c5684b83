apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ippools.ipam.example.com
spec:
  group: ipam.example.com
  scope: Cluster
  names:
    kind: IPPool
    listKind: IPPoolList
    plural: ippools
    singular: ippool
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: CIDR
          jsonPath: .spec.cidr
          type: string
        - name: Allocated
          jsonPath: .status.allocated
          type: integer
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - cidr
              properties:
                cidr:
                  type: string
                  anyOf:
                    - pattern: ^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9][0-9]|[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9][0-9]|[0-9])\/([0-9]|[1-2][0-9]|3[0-2])$
                    - pattern: ^((([0-9a-fA-F]{1,4}:){6}|::([0-9a-fA-F]{1,4}:){5}|(([0-9a-fA-F]{1,4}:){0,0}[0-9a-fA-F]{1,4})?::([0-9a-fA-F]{1,4}:){4}|(([0-9a-fA-F]{1,4}:){0,1}[0-9a-fA-F]{1,4})?::([0-9a-fA-F]{1,4}:){3}|(([0-9a-fA-F]{1,4}:){0,2}[0-9a-fA-F]{1,4})?::([0-9a-fA-F]{1,4}:){2}|(([0-9a-fA-F]{1,4}:){0,3}[0-9a-fA-F]{1,4})?::([0-9a-fA-F]{1,4}:){1}|(([0-9a-fA-F]{1,4}:){0,4}[0-9a-fA-F]{1,4})?::([0-9a-fA-F]{1,4}:){0})([0-9a-fA-F]{1,4}:[0-9a-fA-F]{1,4}|((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9]))|(([0-9a-fA-F]{1,4}:){0,5}[0-9a-fA-F]{1,4})?::[0-9a-fA-F]{1,4}|(([0-9a-fA-F]{1,4}:){0,6}[0-9a-fA-F]{1,4})?::)/(12[0-8]|1[01][0-9]|[1-9]?[0-9])$
                  description: An IPv4 or IPv6 range. Every address in it is handed out.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
            status:
              type: object
              properties:
                allocated:
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                  description: How many claims on this pool hold an address.
                conditions:
                  type: array
                  description: The latest observations of the state of this object.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: What is observed, such as Ready.
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      status:
                        type: string
                        description: Whether it holds.
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        description: Why, as a CamelCase identifier.
                        minLength: 1
                        maxLength: 1024
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      message:
                        type: string
                        description: Why, in words. It may be empty.
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        description: When status last changed.
                        format: date-time
                      observedGeneration:
                        type: integer
                        description: The metadata.generation that was observed.
                        format: int64
                        minimum: 0
          required:
            - spec
