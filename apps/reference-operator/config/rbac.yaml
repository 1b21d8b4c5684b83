apiVersion: v1
kind: ServiceAccount
metadata:
  name: ipam-operator
  namespace: ipam-operator-system
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ipam-operator
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
rules:
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - create
      - delete
      - get
      - list
      - patch
      - watch
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - validatingwebhookconfigurations
    resourceNames:
      - ipam-operator
    verbs:
      - get
      - patch
  - apiGroups:
      - authentication.k8s.io
    resources:
      - userextras/keelson.dev/lease
    resourceNames:
      - ipam-operator-system/ipam-operator
    verbs:
      - impersonate
  - apiGroups:
      - authentication.k8s.io
    resources:
      - userextras/keelson.dev/term
    verbs:
      - impersonate
  - apiGroups:
      - events.k8s.io
    resources:
      - events
    verbs:
      - create
      - patch
  - apiGroups:
      - externaldns.k8s.io
    resources:
      - dnsendpoints
    verbs:
      - create
      - delete
      - get
      - list
      - patch
      - watch
  - apiGroups:
      - ipam.example.com
    resources:
      - ipclaims
    verbs:
      - list
      - patch
      - watch
  - apiGroups:
      - ipam.example.com
    resources:
      - ipclaims/finalizers
    verbs:
      - update
  - apiGroups:
      - ipam.example.com
    resources:
      - ipclaims/status
    verbs:
      - patch
  - apiGroups:
      - ipam.example.com
    resources:
      - ippools
    verbs:
      - list
      - watch
  - apiGroups:
      - ipam.example.com
    resources:
      - ippools/status
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ipam-operator
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ipam-operator
subjects:
  - kind: ServiceAccount
    name: ipam-operator
    namespace: ipam-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ipam-operator
  namespace: ipam-operator-system
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - ipam-operator-webhook-certificates
    verbs:
      - create
      - get
      - patch
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
    resourceNames:
      - ipam-operator
    verbs:
      - impersonate
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - ipam-operator
    verbs:
      - get
      - update
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ipam-operator
  namespace: ipam-operator-system
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ipam-operator
subjects:
  - kind: ServiceAccount
    name: ipam-operator
    namespace: ipam-operator-system
