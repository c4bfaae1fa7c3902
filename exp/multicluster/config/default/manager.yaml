apiVersion: apps/v1
kind: Deployment
metadata:
  name: capaks-multicluster-manager
spec:
  replicas: 1
  selector:
    matchLabels:
      cluster.x-k8s.io/provider: addon-aks-multicluster
  template:
    metadata:
      labels:
        cluster.x-k8s.io/provider: addon-aks-multicluster
    spec:
      serviceAccountName: capaks-multicluster
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          # A placeholder, which a release replaces.
          image: localhost/cluster-api-provider-aks-multicluster:dev
          args:
            - --leader-elect
            # To clusterctl an empty default is none at all, so each is a space, which YAML then drops.
            - --allowed-registry-addresses=${CAPAKS_ALLOWED_REGISTRY_ADDRESSES:= }
            - --pod-identity-namespaces=${CAPAKS_POD_IDENTITY_NAMESPACES:= }
          ports:
            - name: healthz
              containerPort: 9440
            - name: metrics
              containerPort: 8443
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
            initialDelaySeconds: 10
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
