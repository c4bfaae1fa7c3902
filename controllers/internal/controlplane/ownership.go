package controlplane

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/adoption"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// This file finds the AKS cluster, and decides whether it is this control plane's to manage.

// locate returns the AKS cluster as Azure has it. The error says if it is another's, or has vanished.
func (s signedIn) locate(ctx context.Context) (managedclusters.Observed, error) {
	var rename lifecycle.Rename
	// Records are stored only after the search for a cluster of another name, so with any record that search is over.
	if len(s.session.Records.Recorded()) == 0 {
		rename = func(ctx context.Context, name string) error {
			return s.Annotate(ctx, infrav1.AzureNameAnnotation, name)
		}
	}
	observed, err := lifecycle.Locate(ctx, s.session.Azure, s.session.Target, azure.Watched, rename)
	switch {
	case azure.IsStalledFor(err, infrav1.ClaimedByAnotherReason):
		s.SetCondition(infrav1.AvailableCondition, err)
	case azure.IsStalledFor(err, infrav1.ClusterVanishedReason):
		s.SetCondition(infrav1.ManagedClusterRunningCondition, err)
		s.SetCondition(infrav1.AvailableCondition, err)
	}
	return observed, err
}

// checkNotAnothers asks the other control planes about a cluster that has no claim to show whose it is.
// Its tags may have been lost, or it may have only CAPZ's tag, which names no namespace.
func (s signedIn) checkNotAnothers(ctx context.Context, observed managedclusters.Observed) error {
	existing, target := observed.Resource, s.session.Target
	if existing == nil || s.controlPlane.Status.Initialized || services.Tag(existing.Tags, services.ClaimTag) != "" {
		return nil
	}
	all, err := kube.ControlPlanes(ctx, s.AllNamespaces())
	if err != nil {
		return err
	}
	for _, other := range all {
		ofThisCluster := kube.ClusterKey(other) == client.ObjectKeyFromObject(s.cluster)
		if ofThisCluster || !other.Status.Initialized || !managedclusters.Serves(existing, other) {
			continue
		}
		// To observe a cluster is no claim on it, unless that is a step in taking it over from CAPZ.
		if services.ControlPlanePolicy(other).Observes() && (s.owners().Policy().Observes() || !target.Made(existing.Tags)) {
			continue
		}
		return azure.Stalled(infrav1.ClaimedByAnotherReason,
			"%s belongs to the Cluster %q of this management cluster. Create this Cluster again with another name or resource group",
			target.ID().Short(), kube.ClusterKey(other))
	}
	return nil
}

// adoptIfNeeded decides about a cluster that exists and is not ours yet, before anything is written to it or taken from it.
func (s signedIn) adoptIfNeeded(ctx context.Context, observed managedclusters.Observed) error {
	if observed.Resource == nil {
		return nil
	}
	if observed.Ours {
		// Left in place, the annotation would adopt whatever next takes the name.
		return s.Annotate(ctx, infrav1.AdoptAnnotation, "")
	}
	pools, err := s.declaredPools(ctx)
	if err == nil {
		err = adoption.CheckCluster(ctx, s.session.Azure, s.session.Target, observed, pools)
	}
	if err != nil {
		return s.Report(infrav1.AvailableCondition, err)
	}
	return s.adopt(ctx, observed, pools)
}

// adopt ends by publishing the cluster's address. From then on that shows the cluster to be ours, even if it is only observed.
func (s signedIn) adopt(ctx context.Context, observed managedclusters.Observed, pools []agentpools.Pool) error {
	// A request to adopt the cluster covers those of its pools that are declared.
	for _, pool := range pools {
		if !services.AsksToAdopt(s.controlPlane) || observed.Profile(pool.Name()) == nil {
			continue
		}
		passOn := func() { kube.SetAnnotation(pool.Object, infrav1.AdoptAnnotation, "true") }
		if err := kube.PatchIfChanged(ctx, s.Client, pool.Object, passOn); err != nil {
			return err
		}
	}
	// An earlier record is of another cluster that had this name, and must not make this one count as made by us.
	id := s.session.Target.ID()
	record, recorded := s.session.Records.Record(id)
	if record.Created || recorded && observed.Host() != "" {
		if err := s.session.Records.Store(ctx, id, nil); err != nil {
			return err
		}
	}
	if observed.Host() == "" {
		return nil // The annotation stays until there is an address to publish.
	}
	s.Event(corev1.EventTypeNormal, "Adopted", "Adopt", "Took up "+id.Short()+", which existed in Azure")
	return s.publishEndpoint(ctx, observed.Host())
}

// finishTakingClaim removes the request to take another Cluster's claim once every resource carries ours.
// Left in place, the annotation would fight anyone who takes the claim back. The other resources' errors are in othersErr.
func (s signedIn) finishTakingClaim(ctx context.Context, cluster managedclusters.Observed, othersErr error) error {
	if !lifecycle.Usable(othersErr) || !provisioned(cluster) || cluster.Stopped() {
		return nil
	}
	if services.Tag(cluster.Resource.Tags, services.ClaimTag) != s.session.Target.Claim() {
		return nil
	}
	return s.Annotate(ctx, infrav1.TakeClaimAnnotation, "")
}
