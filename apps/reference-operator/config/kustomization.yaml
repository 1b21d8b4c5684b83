apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crd/ipclaims.ipam.example.com.yaml
  - crd/ippools.ipam.example.com.yaml
  - rbac.yaml
  - fence.yaml
  - services.yaml
  - deployment.yaml
  - webhooks.yaml
