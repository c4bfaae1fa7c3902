---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta1: ""
    cluster.x-k8s.io/v1beta2: v1beta1
  name: azuremanagedclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureManagedClusterTemplate
    listKind: AzureManagedClusterTemplateList
    plural: azuremanagedclustertemplates
    shortNames:
    - amct
    singular: azuremanagedclustertemplate
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: AzureManagedClusterTemplate is the AzureManagedCluster of a ClusterClass.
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
              template:
                description: template is what each AzureManagedCluster is made from.
                properties:
                  metadata:
                    description: metadata is copied to each AzureManagedCluster.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: annotations are added to each object.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: labels are added to each object.
                        type: object
                    type: object
                  spec:
                    description: spec is copied to each AzureManagedCluster, after
                      the class's patches.
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
