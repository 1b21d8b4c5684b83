apiVersion: v1
kind: Service
metadata:
  name: ipam-operator-webhook
  namespace: ipam-operator-system
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
spec:
  selector:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
  ports:
    - name: https
      port: 443
      targetPort: webhook
