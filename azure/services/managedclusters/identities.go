package managedclusters

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

const kubeletIdentityKey = "kubeletidentity"

// Identity is the managed identity that the cluster runs as, or nil.
func (o Observed) Identity() *infrav1.IdentityStatus {
	identity := o.Resource.Identity
	if identity == nil {
		return nil
	}
	// AKS allows only one user-assigned identity.
	for _, id := range slices.Sorted(maps.Keys(identity.UserAssignedIdentities)) {
		if assigned := identity.UserAssignedIdentities[id]; assigned != nil {
			return &infrav1.IdentityStatus{
				ResourceID:  id,
				PrincipalID: ptr.Deref(assigned.PrincipalID, ""),
				ClientID:    ptr.Deref(assigned.ClientID, ""),
			}
		}
	}
	if identity.PrincipalID == nil {
		return nil
	}
	return &infrav1.IdentityStatus{PrincipalID: *identity.PrincipalID}
}

// KubeletIdentity is the managed identity that kubelets use, or nil.
func (o Observed) KubeletIdentity() *infrav1.IdentityStatus {
	identity := o.Resource.Properties.IdentityProfile[kubeletIdentityKey]
	if identity == nil {
		return nil
	}
	return &infrav1.IdentityStatus{
		ResourceID:  ptr.Deref(identity.ResourceID, ""),
		PrincipalID: ptr.Deref(identity.ObjectID, ""),
		ClientID:    ptr.Deref(identity.ClientID, ""),
	}
}
