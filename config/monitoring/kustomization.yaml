apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# For the Prometheus Operator and Grafana's dashboard sidecar: kubectl apply -k config/monitoring
# These objects lack clusterctl's provider label, so that an upgrade of the provider leaves them standing.
namespace: capz-system

resources:
  - scrape.yaml
  - alerts.yaml

configMapGenerator:
  - name: capaks-dashboard
    files: [capaks.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
