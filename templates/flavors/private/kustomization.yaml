# An API server with a private address only. The management cluster must be able to reach and resolve it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../cluster-template.yaml

patches:
  - target: {kind: AzureManagedControlPlane}
    patch: |
      - op: add
        path: /spec/apiServerAccessProfile
        value:
          enablePrivateCluster: true
          enablePrivateClusterPublicFQDN: false
          privateDNSZone: ${AZURE_PRIVATE_DNS_ZONE:=System}
