---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io/move: ""
  name: clustersets.aks.addons.cluster.x-k8s.io
spec:
  group: aks.addons.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: ClusterSet
    listKind: ClusterSetList
    plural: clustersets
    singular: clusterset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterSet is a group of AKS clusters in which a Service that
          one exports is imported by all.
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
              clusterSelector:
                description: clusterSelector picks Clusters of this namespace by label.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: set matchLabels or matchExpressions
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
              dns:
                description: dns serves the zone clusterset.local in each member whose
                  CoreDNS is 1.12.2 or later.
                type: boolean
              failoverSeconds:
                description: |-
                  failoverSeconds shortens that period for a member that does not answer at all, and so may be dead. It defaults to 15,
                  unless gracePeriodSeconds has been raised above its own default.
                format: int32
                minimum: 1
                type: integer
              gracePeriodSeconds:
                default: 120
                description: |-
                  gracePeriodSeconds is how long a member may be unreachable before its endpoints are withdrawn. They stay even then
                  wherever nobody else can serve, unless the member is stopped.
                format: int32
                minimum: 1
                type: integer
              registries:
                description: registries share Services with what runs outside the
                  set's clusters.
                items:
                  description: Registry is a service registry outside Kubernetes.
                    The set's exported Services are registered in it, and listed ones
                    are imported.
                  properties:
                    cloudMap:
                      description: cloudMap makes this AWS Cloud Map in one account
                        and region.
                      properties:
                        clusterSetID:
                          description: |-
                            clusterSetID is the value of the ClusterProperty clusterset.k8s.io in the EKS clusters of the set. It defaults to the
                            ClusterSet's name.
                          maxLength: 253
                          pattern: ^[!-~]+$
                          type: string
                        endpoint:
                          description: endpoint replaces AWS's own address. The add-on's
                            flag --allowed-registry-addresses must list it.
                          maxLength: 300
                          type: string
                          x-kubernetes-validations:
                          - message: must be a scheme, a host and perhaps a port,
                              such as https://cloudmap.example.com
                            rule: self.matches('^https?://[^/@?#\\s]+/?$')
                        podIdentity:
                          description: podIdentity signs in as the add-on's own pod.
                            The add-on's flag --pod-identity-namespaces must list
                            the set's namespace.
                          type: boolean
                        region:
                          description: region is an AWS region, such as eu-west-1.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be an AWS region, such as eu-west-1
                            rule: self.matches('^[a-z]+(-[a-z]+)+-[0-9]+$')
                      required:
                      - region
                      type: object
                    consul:
                      description: consul makes this a Consul datacenter.
                      properties:
                        address:
                          description: |-
                            address is that of the HTTP API, such as https://consul.example.com:8501. The add-on's flag
                            --allowed-registry-addresses must list it.
                          maxLength: 300
                          type: string
                          x-kubernetes-validations:
                          - message: must be a scheme, a host and perhaps a port,
                              such as https://consul.example.com:8501
                            rule: self.matches('^https?://[^/@?#\\s]+/?$')
                        datacenter:
                          description: datacenter defaults to that of the agent at
                            the address.
                          maxLength: 63
                          pattern: ^[-_a-zA-Z0-9]+$
                          type: string
                      required:
                      - address
                      type: object
                    importOnly:
                      description: importOnly keeps the set's Services out of the
                        registry.
                      type: boolean
                    imports:
                      description: imports lists the registry's services that the
                        members import. No others are.
                      items:
                        description: RegistryImport makes one service of a registry
                          a multi-cluster Service.
                        properties:
                          from:
                            description: from is the service in the registry. It defaults
                              to <name> for Consul, and to <namespace>/<name> for
                              Cloud Map.
                            maxLength: 255
                            pattern: ^[_a-zA-Z0-9][-_.a-zA-Z0-9]*(/[_a-zA-Z0-9][-_.a-zA-Z0-9]*)?$
                            type: string
                          name:
                            description: name is that of the ServiceImport.
                            maxLength: 63
                            pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: namespace is that of the ServiceImport. A
                              member that lacks the namespace gets no import.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          port:
                            description: |-
                              port is the port that callers use, whichever ports the instances listen on. Only the Services of EKS clusters need none,
                              since they bring their own.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          protocol:
                            description: protocol is that of port. It defaults to
                              TCP.
                            enum:
                            - TCP
                            - UDP
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                      maxItems: 100
                      type: array
                      x-kubernetes-list-map-keys:
                      - namespace
                      - name
                      x-kubernetes-list-type: map
                    name:
                      description: name identifies the registry in the set's status,
                        and labels the EndpointSlices that come from it.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    secretName:
                      description: |-
                        secretName names a Secret of the set's namespace. For Consul it holds token, and ca.crt, tls.crt and tls.key as needed.
                        For Cloud Map it holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_SESSION_TOKEN.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set either consul or cloudMap
                    rule: has(self.consul) != has(self.cloudMap)
                  - message: 'Cloud Map needs either secretName or cloudMap.podIdentity:
                      true, and not both'
                    rule: '!has(self.cloudMap) || has(self.secretName) != (has(self.cloudMap.podIdentity)
                      && self.cloudMap.podIdentity)'
                  - message: each of imports needs a port, because Consul has none
                      for a service as a whole
                    rule: '!has(self.consul) || !has(self.imports) || self.imports.all(i,
                      has(i.port))'
                  - message: imports[].from is <namespace>/<service> for Cloud Map,
                      and a service's name for Consul
                    rule: '!has(self.imports) || self.imports.all(i, !has(i.from)
                      || i.from.contains(''/'') == has(self.cloudMap))'
                  - message: importOnly needs a list of imports
                    rule: '!has(self.importOnly) || !self.importOnly || has(self.imports)
                      && size(self.imports) > 0'
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - clusterSelector
            type: object
          status:
            description: status is the observed state.
            properties:
              conditions:
                description: conditions holds Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              members:
                description: members are sorted by name.
                items:
                  description: MemberStatus describes a cluster that is selected,
                    or is still being cleaned.
                  properties:
                    dns:
                      description: dns is Configured, or says why clusterset.local
                        is not served. It is present while spec.dns is true.
                      type: string
                    message:
                      description: message gives the details and the remedy.
                      type: string
                    name:
                      description: name is the Cluster's name, which is also its id
                        in the set.
                      type: string
                    reason:
                      description: reason is the cause of that state, as one word.
                      type: string
                    state:
                      description: state is Pending, Refused, Connecting, Ready, Degraded,
                        Paused, Unreachable, Withdrawn or Leaving.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              registries:
                description: registries are in the order of the spec, followed by
                  those that have left it and are still being cleaned.
                items:
                  description: RegistryStatus describes a registry that is in the
                    spec, or is still being cleaned.
                  properties:
                    message:
                      description: message gives the details and the remedy.
                      type: string
                    name:
                      description: name is the registry's name. One that is being
                        cleaned may share it with its replacement.
                      type: string
                    reason:
                      description: reason is the cause of that state, as one word.
                      type: string
                    state:
                      description: state is Refused, Connecting, Ready, Degraded,
                        Paused, Unreachable or Leaving.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name becomes a label''s value: use at most 63 characters'
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
