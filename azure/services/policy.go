package services

import (
	"cmp"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// Policy says what may be done to a part of a cluster in Azure.
type Policy struct {
	management infrav1.ManagementPolicy
	deletion   infrav1.DeletionPolicy
}

// ControlPlanePolicy returns the policy for the AKS cluster, its resource groups and what is attached to it.
func ControlPlanePolicy(controlPlane *infrav1.AzureManagedControlPlane) Policy {
	if controlPlane == nil {
		return Policy{}
	}
	return Policy{controlPlane.Spec.ManagementPolicy, controlPlane.Spec.DeletionPolicy}
}

// NetworkPolicy returns the policy for the virtual network and the subnet.
func NetworkPolicy(controlPlane *infrav1.AzureManagedControlPlane) Policy {
	network := controlPlane.Spec.VirtualNetwork
	return ControlPlanePolicy(controlPlane).under(network.ManagementPolicy, network.DeletionPolicy)
}

// PoolPolicy returns the policy for one pool. controlPlane may be nil.
func PoolPolicy(pool *infrav1.AzureManagedMachinePool, controlPlane *infrav1.AzureManagedControlPlane) Policy {
	return ControlPlanePolicy(controlPlane).under(pool.Spec.ManagementPolicy, pool.Spec.DeletionPolicy)
}

func (p Policy) under(management infrav1.ManagementPolicy, deletion infrav1.DeletionPolicy) Policy {
	return Policy{cmp.Or(management, p.management), cmp.Or(deletion, p.deletion)}
}

// Observes reports whether the resource is only read, and never written.
func (p Policy) Observes() bool { return p.management == infrav1.ManagementPolicyObserve }

// Protects reports whether the deletion of the object is held.
func (p Policy) Protects() bool { return p.deletion == infrav1.DeletionPolicyProtect }

// DeletesAdopted reports whether an adopted cluster is deleted with its object. That takes an explicit deletionPolicy:
// the default is not enough.
func (p Policy) DeletesAdopted() bool { return p.Deletes() && p.deletion != "" }

// Deletes reports whether the resource is deleted with its object. A resource that is only observed never is.
func (p Policy) Deletes() bool {
	return !p.Observes() && cmp.Or(p.deletion, infrav1.DeletionPolicyDelete) == infrav1.DeletionPolicyDelete
}
