# A class for any number of AKS clusters. Each cluster brings its location, subscription, identity and VM size.
# No name in Azure has a random part, so applying a topology to an empty management cluster finds the same Azure resources.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: "${CLUSTER_CLASS_NAME:=aks}"
spec:
  infrastructure:
    naming:
      template: "{{ .cluster.name }}"
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: AzureManagedClusterTemplate
      name: "${CLUSTER_CLASS_NAME:=aks}"
  controlPlane:
    naming:
      template: "{{ .cluster.name }}"
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: AzureManagedControlPlaneTemplate
      name: "${CLUSTER_CLASS_NAME:=aks}"
  workers:
    machinePools:
      - class: default-system
        naming:
          template: "{{ .cluster.name }}-{{ .machinePool.topologyName }}"
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: "${CLUSTER_CLASS_NAME:=aks}"
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: AzureManagedMachinePoolTemplate
            name: "${CLUSTER_CLASS_NAME:=aks}-system"
      - class: default-worker
        naming:
          template: "{{ .cluster.name }}-{{ .machinePool.topologyName }}"
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: "${CLUSTER_CLASS_NAME:=aks}"
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: AzureManagedMachinePoolTemplate
            name: "${CLUSTER_CLASS_NAME:=aks}-worker"
  variables:
    - name: subscriptionID
      required: true
      schema:
        openAPIV3Schema:
          type: string
          minLength: 1
          description: The Azure subscription.
    - name: location
      required: true
      schema:
        openAPIV3Schema:
          type: string
          minLength: 1
          description: The Azure region.
    - name: resourceGroup
      required: false
      schema:
        openAPIV3Schema:
          type: string
          minLength: 1
          description: The resource group. It defaults to the cluster's name.
    - name: identityName
      required: true
      schema:
        openAPIV3Schema:
          type: string
          minLength: 1
          description: The AzureClusterIdentity to sign in with, in the cluster's namespace.
    - name: vmSize
      required: true
      schema:
        openAPIV3Schema:
          type: string
          minLength: 1
          description: The VM size of the nodes. A pool can override it.
  patches:
    - name: controlPlane
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: AzureManagedControlPlaneTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/subscriptionID
              valueFrom:
                variable: subscriptionID
            - op: add
              path: /spec/template/spec/location
              valueFrom:
                variable: location
            - op: add
              path: /spec/template/spec/resourceGroupName
              valueFrom:
                template: "{{ .resourceGroup | default .builtin.cluster.name | toJson }}"
            - op: add
              path: /spec/template/spec/identityRef
              valueFrom:
                template: |
                  kind: AzureClusterIdentity
                  name: {{ .identityName | toJson }}
    - name: pools
      description: A pool's name in the topology is its name in AKS, so it is at most 12 lowercase letters and digits.
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: AzureManagedMachinePoolTemplate
            matchResources:
              machinePoolClass:
                names: [default-system, default-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/name
              valueFrom:
                variable: builtin.machinePool.topologyName
            - op: add
              path: /spec/template/spec/sku
              valueFrom:
                variable: vmSize
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedClusterTemplate
metadata:
  name: "${CLUSTER_CLASS_NAME:=aks}"
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlaneTemplate
metadata:
  name: "${CLUSTER_CLASS_NAME:=aks}"
spec:
  template:
    spec:
      oidcIssuerProfile:
        enabled: true
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePoolTemplate
metadata:
  name: "${CLUSTER_CLASS_NAME:=aks}-system"
spec:
  template:
    spec:
      mode: System
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePoolTemplate
metadata:
  name: "${CLUSTER_CLASS_NAME:=aks}-worker"
spec:
  template:
    spec:
      mode: User
---
# Cluster API insists on a bootstrap template for each pool class. AKS joins its own nodes and never reads the result.
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "${CLUSTER_CLASS_NAME:=aks}"
spec:
  template:
    spec:
      format: cloud-config
