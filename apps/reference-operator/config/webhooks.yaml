apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ipam-operator
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
webhooks:
  - name: ippools.v1.ipam.example.com
    admissionReviewVersions:
      - v1
    clientConfig:
      service:
        name: ipam-operator-webhook
        namespace: ipam-operator-system
        path: /validate-ipam-example-com-v1-ippool
        port: 443
    rules:
      - apiGroups:
          - ipam.example.com
        apiVersions:
          - v1
        resources:
          - ippools
        operations:
          - CREATE
        scope: Cluster
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
