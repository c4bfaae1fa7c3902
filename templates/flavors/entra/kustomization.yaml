# Sign-in through Entra ID only. The provider's identity needs a role that lets it use the cluster's API.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../cluster-template.yaml

patches:
  - target: {kind: AzureManagedControlPlane}
    patch: |
      - op: add
        path: /spec/aadProfile
        value:
          managed: true
          adminGroupObjectIDs:
            - ${AZURE_ADMIN_GROUP_OBJECT_ID}
      - op: add
        path: /spec/disableLocalAccounts
        value: true
