package webhooks

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// This file holds the rules for a cluster that AKS has yet to create. An existing cluster may have settings that AKS no
// longer offers.

// ExistingClusterRemedy ends each refusal that applies only to a new cluster.
const ExistingClusterRemedy = `If the cluster exists in Azure already, set the annotation ` + infrav1.AdoptAnnotation + `: "true"`

var privateZoneSuffixes = map[string]string{
	infrav1.AzurePublicCloud:       ".azmk8s.io",
	infrav1.AzureUSGovernmentCloud: ".cx.aks.containerservice.azure.us",
	infrav1.AzureChinaCloud:        ".cx.prod.service.azk8s.cn",
}

// newCluster refuses what AKS would not create. It skips a control plane that is moved or restored, or that is meant
// for an existing cluster.
func (f *findings) newCluster(ctx context.Context, reader client.Reader, cp *infrav1.AzureManagedControlPlane) {
	if hasCluster(cp) || services.AsksToAdopt(cp) || services.ControlPlanePolicy(cp).Observes() {
		return
	}
	cluster, err := likelyClusterOf(ctx, reader, cp)
	if err != nil {
		f.failed(specPath, err)
		return
	}
	if cluster == nil {
		// Without the Cluster the service range is unknown, so the controller checks the address before it creates.
		cluster, cp = &clusterv1.Cluster{}, cp.DeepCopy()
		cp.Spec.DNSServiceIP = ""
	}
	for _, refusal := range managedclusters.Refusals(services.Cluster{Cluster: cluster, ControlPlane: cp}) {
		f.invalid(field.NewPath(refusal.Field), field.OmitValueType{}, "%s. %s", refusal.Why, ExistingClusterRemedy)
	}
}

// likelyClusterOf returns a control plane's Cluster. Before Cluster API has labelled the control plane, it finds the
// Cluster if the two share a name.
func likelyClusterOf(ctx context.Context, reader client.Reader, cp *infrav1.AzureManagedControlPlane) (*clusterv1.Cluster, error) {
	if clusterName(cp) != "" {
		return clusterOf(ctx, reader, cp)
	}
	if cp.Name == "" {
		return nil, nil
	}
	labelled := &metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{Namespace: cp.Namespace, Labels: map[string]string{clusterv1.ClusterNameLabel: cp.Name}},
	}
	cluster, err := clusterOf(ctx, reader, labelled)
	if cluster == nil || cluster.Spec.ControlPlaneRef.Name != cp.Name {
		return nil, err
	}
	return cluster, nil
}

// newClusterAdvice reports settings that are unlikely to work, although AKS is not known to refuse them.
func (f *findings) newClusterAdvice(spec *infrav1.AzureManagedControlPlaneSpec) {
	ownNetwork, path := !ptr.Deref(spec.AKSManagedNetwork, false), specPath.Child("outboundType")
	switch {
	case ownNetwork && spec.OutboundType == infrav1.OutboundTypeBlock:
		f.invalid(path, spec.OutboundType,
			"is supported by AKS only with aksManagedNetwork: true. On your own network, use none and a security group")
	case ownNetwork && spec.OutboundType == infrav1.OutboundTypeNone && orZero(spec.BootstrapProfile).ArtifactSource != "Cache":
		f.invalid(path, spec.OutboundType, "leaves it to your network to let nodes reach Microsoft's registry. "+
			"If it does not, set bootstrapProfile.artifactSource: Cache and a containerRegistryID")
	}
	zone, cloud := orZero(spec.APIServerAccessProfile).PrivateDNSZone, cmp.Or(spec.AzureEnvironment, infrav1.AzurePublicCloud)
	if suffix := privateZoneSuffixes[cloud]; strings.Contains(zone, "/") && !strings.HasSuffix(strings.ToLower(zone), suffix) {
		f.invalid(specPath.Child("apiServerAccessProfile", "privateDNSZone"), zone,
			"is another cloud's zone: in %s the name ends in %s", cloud, suffix)
	}
}
