# A stand-in for external-dns's CRD, with only the fields that the operator writes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsendpoints.externaldns.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, a stand-in for tests
spec:
  group: externaldns.k8s.io
  scope: Namespaced
  names: { kind: DNSEndpoint, plural: dnsendpoints }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                endpoints:
                  type: array
                  items:
                    type: object
                    properties:
                      dnsName: { type: string }
                      recordType: { type: string }
                      targets: { type: array, items: { type: string } }
