---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta1: ""
    cluster.x-k8s.io/v1beta2: v1beta1
  name: azuremanagedclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureManagedCluster
    listKind: AzureManagedClusterList
    plural: azuremanagedclusters
    shortNames:
    - amc
    singular: azuremanagedcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Endpoint
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          AzureManagedCluster fills a Cluster's infrastructureRef. It stands for nothing in Azure:
          the AzureManagedControlPlane describes the cluster and its network.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is the desired state.
            properties:
              controlPlaneEndpoint:
                description: controlPlaneEndpoint is copied from the AzureManagedControlPlane
                  by the controller.
                properties:
                  host:
                    description: host is the DNS name of the API server.
                    maxLength: 512
                    type: string
                  port:
                    description: port is the TCP port of the API server.
                    format: int32
                    type: integer
                type: object
            type: object
          status:
            description: status is the observed state.
            properties:
              conditions:
                description: conditions describe present health and whether the last
                  change was applied.
                items:
                  description: |-
                    Condition is one observation about an object. Its schema admits both the standard Kubernetes form
                    and CAPZ's, which has a severity and may lack a reason.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is when the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: message explains the cause and the remedy.
                      maxLength: 10240
                      type: string
                    observedGeneration:
                      description: observedGeneration is the generation of the object
                        that was observed.
                      format: int64
                      type: integer
                    reason:
                      description: reason is the cause, as one CamelCase word.
                      maxLength: 256
                      type: string
                    severity:
                      description: severity is Info, Warning or Error when something
                        is amiss.
                      maxLength: 32
                      type: string
                    status:
                      description: status is True, False or Unknown.
                      type: string
                    type:
                      description: type names what was observed.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              initialization:
                description: initialization reports first provisioning to Cluster
                  API.
                properties:
                  provisioned:
                    description: provisioned turns true once the infrastructure is
                      first provisioned, and stays true.
                    type: boolean
                type: object
              observedGeneration:
                description: observedGeneration is the generation that the controller
                  last acted on.
                format: int64
                type: integer
              ready:
                description: ready turns true once the Cluster's control plane object
                  exists, and stays true.
                type: boolean
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
