apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ipam-operator.ipam-operator-system.fence.keelson.dev
  labels:
    keelson.dev/uninstall: "true"
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: coordination.k8s.io/v1
    kind: Lease
  matchConstraints:
    resourceRules:
      - apiGroups:
          - "*"
        apiVersions:
          - "*"
        resources:
          - "*/*"
        operations:
          - CREATE
          - UPDATE
          - DELETE
  matchConditions:
    - name: carries-a-term
      expression: has(request.userInfo.extra) && "keelson.dev/lease" in request.userInfo.extra && "ipam-operator-system/ipam-operator" in request.userInfo.extra["keelson.dev/lease"]
  validations:
    - expression: int(request.userInfo.extra["keelson.dev/term"][0]) >= params.spec.?leaseTransitions.orValue(0)
      message: the write comes from a term that has ended
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ipam-operator.ipam-operator-system.fence.keelson.dev
  labels:
    keelson.dev/uninstall: "true"
spec:
  policyName: ipam-operator.ipam-operator-system.fence.keelson.dev
  paramRef:
    namespace: ipam-operator-system
    name: ipam-operator
    parameterNotFoundAction: Allow
  validationActions:
    - Deny
