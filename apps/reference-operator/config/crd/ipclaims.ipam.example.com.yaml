apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ipclaims.ipam.example.com
spec:
  group: ipam.example.com
  scope: Namespaced
  names:
    kind: IPClaim
    listKind: IPClaimList
    plural: ipclaims
    singular: ipclaim
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Pool
          jsonPath: .spec.pool
          type: string
        - name: Address
          jsonPath: .status.address
          type: string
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
                - pool
              properties:
                pool:
                  type: string
                  minLength: 1
                  maxLength: 253
                  description: The name of the IPPool to take an address from.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                hostname:
                  type: string
                  pattern: ^[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)*\.?$
                  allOf:
                    - pattern: ^.{1,253}\.?$
                  description: Published through a DNSEndpoint, where external-dns is installed.
            status:
              type: object
              properties:
                address:
                  type: string
                  description: Has no prefix length, and never changes.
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
