package agentpools

import (
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// osDiskType returns the disk type to send. That is the spec's, except that AKS Automatic accepts only ephemeral disks
// for a System pool. Managed is the schema's default, so it cannot be told from no choice at all. A pool that has
// managed disks already keeps them.
func (p Pool) osDiskType(cluster services.Cluster) string {
	spec := &p.Object.Spec
	if spec.Mode != infrav1.NodePoolModeSystem || spec.OSDiskType != infrav1.OSDiskTypeManaged {
		return spec.OSDiskType
	}
	automatic := services.DeclaresAutomatic(&cluster.ControlPlane.Spec.AzureManagedControlPlaneClassSpec)
	if p.parent.Resource != nil {
		automatic = p.parent.SKUName() == infrav1.SKUNameAutomatic
	}
	if !automatic || is(p.inAzure(), "osDiskType", infrav1.OSDiskTypeManaged) {
		return spec.OSDiskType
	}
	return infrav1.OSDiskTypeEphemeral
}
