apiVersion: apps/v1
kind: Deployment
metadata:
  name: capz-controller-manager
  labels:
    control-plane: capz-controller-manager
spec:
  replicas: 1
  selector:
    matchLabels:
      cluster.x-k8s.io/provider: infrastructure-aks
      control-plane: capz-controller-manager
  template:
    metadata:
      labels:
        cluster.x-k8s.io/provider: infrastructure-aks
        control-plane: capz-controller-manager
        azure.workload.identity/use: "true"
      annotations:
        kubectl.kubernetes.io/default-container: manager
    spec:
      serviceAccountName: capz-manager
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
          # A placeholder, since no image is published: `make release` replaces it.
          image: localhost/cluster-api-provider-aks:dev
          args:
            - --leader-elect
            - --diagnostics-address=${CAPZ_DIAGNOSTICS_ADDRESS:=:8443}
            - --insecure-diagnostics=${CAPZ_INSECURE_DIAGNOSTICS:=false}
            - --feature-gates=MachinePool=${EXP_MACHINE_POOL:=true},AKSResourceHealth=${EXP_AKS_RESOURCE_HEALTH:=false}
          env:
            - name: AZURE_FEDERATED_TOKEN_FILE
              value: /var/run/secrets/azure/tokens/azure-identity-token
            - name: AZURE_SUBSCRIPTION_ID
              valueFrom:
                secretKeyRef:
                  name: capz-manager-bootstrap-credentials
                  key: subscription-id
                  optional: true
          ports:
            - name: webhook-server
              containerPort: 9443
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
            # Enough for a thousand clusters; see docs/performance.md.
            requests:
              cpu: 50m
              memory: 150Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: cert
              mountPath: /tmp/k8s-webhook-server/serving-certs
              readOnly: true
            - name: azure-identity-token
              mountPath: /var/run/secrets/azure/tokens
              readOnly: true
      volumes:
        - name: cert
          secret:
            secretName: capz-webhook-service-cert
        - name: azure-identity-token
          projected:
            sources:
              - serviceAccountToken:
                  path: azure-identity-token
                  audience: api://AzureADTokenExchange
                  expirationSeconds: 3600
