package replay

import (
	"context"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/extensions"
	"github.com/capaks/cluster-api-provider-aks/azure/services/fleetmembers"
	"github.com/capaks/cluster-api-provider-aks/azure/services/groups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/maintenancewindows"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/privateendpoints"
	"github.com/capaks/cluster-api-provider-aks/azure/services/subnets"
	"github.com/capaks/cluster-api-provider-aks/azure/services/virtualnetworks"
)

// managedKind is a type of resource that the provider manages.
type managedKind struct {
	name string
	// armType is in lower case.
	armType string
	// declare moves the values that the API has typed fields for from a body into the manifests.
	declare   func(m *manifests, body object)
	reconcile func(context.Context, async.Client, applied) error
}

const (
	clusterType = "microsoft.containerservice/managedclusters"
	poolType    = clusterType + "/agentpools"
)

var (
	clusterKind  = &managedKind{"cluster", clusterType, declareCluster, reconcileCluster}
	poolKind     = &managedKind{"pool", poolType, declarePool, reconcilePool}
	groupKind    = &managedKind{"resource group", "microsoft.resources/resourcegroups", declareGroup, ofControlPlane(groups.Reconcile)}
	networkKind  = &managedKind{"virtual network", "microsoft.network/virtualnetworks", declareNetwork, ofControlPlane(virtualnetworks.Reconcile)}
	subnetKind   = &managedKind{"subnet", "microsoft.network/virtualnetworks/subnets", declareSubnet, ofControlPlane(subnets.Reconcile)}
	endpointKind = &managedKind{"private endpoint", "microsoft.network/privateendpoints", declareEndpoint, ofControlPlane(privateendpoints.Reconcile)}
	windowKind   = &managedKind{"maintenance configuration", clusterType + "/maintenanceconfigurations", declareWindow, ofControlPlane(maintenancewindows.Reconcile)}

	extensionKind = &managedKind{"extension", "microsoft.kubernetesconfiguration/extensions", declareExtension, ofControlPlane(extensions.Reconcile)}
	memberKind    = &managedKind{"fleet member", "microsoft.containerservice/fleets/members", declareMember, ofControlPlane(fleetmembers.Reconcile)}

	everyManagedKind = []*managedKind{clusterKind, poolKind, groupKind, networkKind, subnetKind, endpointKind, windowKind, extensionKind, memberKind}
)

// managedKindOf returns nil for a resource of any other type, and for an extension of anything but an AKS cluster.
func managedKindOf(id string) *managedKind {
	for _, kind := range everyManagedKind {
		if kind.armType == kindOf(id) && (kind != extensionKind || kindOf(azure.ParseID(id).Parent().Parent().String()) == clusterType) {
			return kind
		}
	}
	return nil
}

// hasOverrides reports whether the kind's spec has armProperties and armAPIVersion.
func (k *managedKind) hasOverrides() bool { return k.armType == clusterType || k.armType == poolType }

func ofControlPlane[R any](reconcile func(context.Context, async.Client, services.Cluster) (R, error)) func(context.Context, async.Client, applied) error {
	return func(ctx context.Context, c async.Client, objects applied) error {
		_, err := reconcile(ctx, c, objects.cluster)
		return err
	}
}

func reconcileCluster(ctx context.Context, c async.Client, objects applied) error {
	// The cluster exists, so nothing asks for the pools that it would start with.
	observed, err := managedclusters.Reconcile(ctx, c, objects.cluster, nil)
	if err == nil {
		_, err = managedclusters.ReconcilePower(ctx, c, objects.cluster, observed)
	}
	return err
}

func reconcilePool(ctx context.Context, c async.Client, objects applied) error {
	parent, err := managedclusters.Get(ctx, c, objects.cluster, azure.Recent)
	if err == nil {
		_, err = agentpools.Reconcile(ctx, c, objects.cluster, parent, objects.pool.In(parent))
	}
	return err
}
