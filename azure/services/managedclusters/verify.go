package managedclusters

import (
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// checkNotAhead reports an upgrade that neither the spec nor a channel has asked for.
func checkNotAhead(existing Observed, desired drift.Document) error {
	declared, running := drift.Text(desired, "properties", "kubernetesVersion"), existing.Version()
	if !existing.IsAhead(running, declared) {
		return nil
	}
	return azure.Stalled(infrav1.VersionSkewReason,
		"spec.version is %s, but the cluster runs %s with no channel that upgrades Kubernetes, and AKS cannot downgrade it. "+
			"Set spec.version to %s",
		declared, running, versions.ForKubernetes(running))
}

// checkUpgradeNotTakenBack reports a version that was lowered again after its upgrade had failed.
func checkUpgradeNotTakenBack(existing Observed, declared string) error {
	if existing.State != azure.Failed || !existing.IsAhead(existing.Version(), declared) {
		return nil
	}
	return azure.Stalled(infrav1.VersionSkewReason,
		"spec.version is %s, but AKS has begun the upgrade to %s and cannot go back, so each repeat goes on with it. Set spec.version to %s",
		declared, existing.Version(), versions.ForKubernetes(existing.Version()))
}

// IsAhead reports whether the cluster, or one of its pools, runs a later version than is declared and no upgrade channel accounts for it.
func (o Observed) IsAhead(running, declared string) bool {
	later := versions.Reaches(running, declared) && !versions.Reaches(declared, running) && !versions.Same(running, declared)
	return !o.AutoUpgrades() && later
}

func checkNames(cluster services.Cluster, existing Observed, whole drift.Document) error {
	return async.Unchangeable(cluster.ID(), drift.Compare(Rules, chosenNames(cluster, whole), existing.Document, nil).Differences)
}

// chosenNames returns the DNS prefix and the node resource group if the user chose them. Their defaults are left out,
// because those follow the object's name, which may have been generated again since.
func chosenNames(cluster services.Cluster, whole drift.Document) drift.Document {
	chosen := drift.Document{}
	if prefix := drift.Text(whole, "properties", "dnsPrefix"); prefix != cluster.ControlPlane.Name && prefix != cluster.Name() {
		chosen["dnsPrefix"] = prefix
	}
	// A default name may end in a region that was spelled with spaces.
	group := strings.ReplaceAll(drift.Text(whole, "properties", "nodeResourceGroup"), " ", "")
	if !fields.IsDefaultNodeGroup(group, cluster.GroupID().Name(), cluster.ControlPlane.Name, cluster.Location()) {
		chosen["nodeResourceGroup"] = group
	}
	return drift.Document{"properties": chosen}
}
