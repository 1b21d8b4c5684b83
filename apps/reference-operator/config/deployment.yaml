apiVersion: apps/v1
kind: Deployment
metadata:
  name: ipam-operator
  namespace: ipam-operator-system
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ipam-operator
      app.kubernetes.io/component: operator
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ipam-operator
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: ipam-operator
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ipam-operator
              app.kubernetes.io/component: operator
      containers:
        - name: operator
          image: ipam-operator:latest
          args:
            - --leader-elect
            - --leader-elect-fence
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
            - --webhook-bind-address=:9443
          ports:
            - name: probes
              containerPort: 8081
            - name: metrics
              containerPort: 8080
            - name: webhook
              containerPort: 9443
          startupProbe:
            httpGet:
              path: /healthz
              port: probes
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            timeoutSeconds: 5
            periodSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ipam-operator
  namespace: ipam-operator-system
  labels:
    app.kubernetes.io/name: ipam-operator
    app.kubernetes.io/component: operator
    keelson.dev/uninstall: "true"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ipam-operator
      app.kubernetes.io/component: operator
