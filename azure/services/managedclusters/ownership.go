package managedclusters

import (
	"context"
	"fmt"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// proven reports whether more than its name shows a cluster to be this control plane's.
func proven(cluster services.Cluster, existing *acs.ManagedCluster, record async.Record) bool {
	if services.Tag(existing.Tags, services.ClaimTag) != "" {
		return cluster.Owns(existing.Tags)
	}
	// The record speaks for a cluster only until it has an address. One that has vanished since leaves the same record.
	return cluster.Owns(existing.Tags) || Serves(existing, cluster.ControlPlane) || record.Created && !record.Existed
}

// Serves reports whether a control plane has taken up this very cluster before. AKS puts a random part in each
// cluster's address, so another cluster of the same name has another.
func Serves(existing *acs.ManagedCluster, controlPlane *infrav1.AzureManagedControlPlane) bool {
	host := controlPlane.Spec.ControlPlaneEndpoint.Host
	return host != "" && (strings.EqualFold(host, ptr.Deref(existing.Properties.Fqdn, "")) || strings.EqualFold(host, ptr.Deref(existing.Properties.PrivateFQDN, "")))
}

// checkOurs returns an error for a cluster that may be neither changed nor used.
func checkOurs(cluster services.Cluster, existing *acs.ManagedCluster, record async.Record) error {
	if err := cluster.Adopts(cluster.ID(), existing.Tags); err != nil || proven(cluster, existing, record) || services.AsksToAdopt(cluster.ControlPlane) {
		return err
	}
	return azure.Stalled(infrav1.NotAdoptedReason,
		"%s exists in Azure, and has not been adopted. The AzureManagedControlPlane's conditions say how it differs and how to go on", cluster.ID().Short())
}

// made reports whether we or CAPZ made a cluster that is ours. If its tags have been lost, the record still shows that.
func made(cluster services.Cluster, existing *acs.ManagedCluster, record async.Record) bool {
	return cluster.Made(existing.Tags) || record.Created ||
		slices.ContainsFunc(record.Fields, func(field string) bool { return strings.EqualFold(field, "/tags/"+cluster.OwnedTag()) })
}

// leaveOutOwnedTagIfAdopted keeps the difference between a cluster that was made for the Cluster and one that was
// adopted in Azure, where it outlasts the management cluster.
func leaveOutOwnedTagIfAdopted(cluster services.Cluster, existing Observed, record async.Record, desired drift.Document) {
	if existing.Resource != nil && !made(cluster, existing.Resource, record) {
		drift.Delete(desired, "tags", cluster.OwnedTag())
	}
}

// WhyKept returns why the cluster does not go with its control plane, or "" if it does or is gone already.
func WhyKept(ctx context.Context, c async.Client, cluster services.Cluster) (Observed, string, error) {
	s := spec(cluster, azure.Recent)
	s.Owns = nil
	result, err := async.Get(ctx, c, s)
	if result.Absent {
		// What is around the cluster is deleted next, so one 404 is not enough.
		err = c.ReleaseAbsent(ctx, s.ID)
	}
	if result.Resource == nil {
		return Observed{result}, "", err
	}
	record, _ := c.Records.Record(s.ID)
	return Observed{result}, whyKept(cluster, result.Resource, record), nil
}

func whyKept(cluster services.Cluster, existing *acs.ManagedCluster, record async.Record) string {
	switch {
	case !proven(cluster, existing, record):
		return "nothing shows it to be this Cluster's"
	case !made(cluster, existing, record) && !services.ControlPlanePolicy(cluster.ControlPlane).DeletesAdopted():
		return "it was adopted, and spec.deletionPolicy is not set to Delete"
	}
	return ""
}

// Differences says, for people, where an existing cluster departs from the spec. Its pools are left out.
func Differences(cluster services.Cluster, existing Observed) ([]string, error) {
	desired, initial, err := bodies(cluster)
	if err != nil {
		return nil, err
	}
	fitToExisting(cluster, desired, existing)
	declared := cluster.ControlPlane.Spec
	differences := services.Differences(Overrides.RulesFor(declared.ARMOverrides), desired, existing.Document, declared.AdditionalTags)
	if existing.IsAhead(existing.Version(), declared.Version) {
		differences = append(differences, fmt.Sprintf("properties.kubernetesVersion: %q -> %q", existing.Version(), versions.ForAzure(declared.Version)))
	}
	if declared.PowerState != "" && declared.PowerState != existing.PowerState() {
		differences = append(differences, fmt.Sprintf("properties.powerState.code: %q -> %q", existing.PowerState(), declared.PowerState))
	}
	whole := drift.Merge(initial, desired)
	differences = append(differences, services.Differences(Rules, chosenNames(cluster, whole), existing.Document, nil)...)
	if checkSSHKey(existing, whole) != nil {
		differences = append(differences, "it lacks the key in spec.sshPublicKey")
	}
	if !cluster.AKSManagesNetwork() && !existing.HasPoolIn(cluster.VNetID()) {
		differences = append(differences, "none of its pools lies in "+cluster.VNetID().Short())
	}
	if existing.Host() == "" {
		differences = append(differences, "it has no FQDN")
	}
	return differences, nil
}
