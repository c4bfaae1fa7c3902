package agentpools

import (
	"cmp"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// notAheadOf returns the check that a pool runs no later version than its MachinePool declares.
func notAheadOf(declared string, parent managedclusters.Observed) func(async.Result[acs.AgentPool]) error {
	return func(existing async.Result[acs.AgentPool]) error {
		properties := propertiesOf(existing.Document)
		running := cmp.Or(drift.Text(properties, "currentOrchestratorVersion"), drift.Text(properties, "orchestratorVersion"))
		if !parent.IsAhead(running, declared) {
			return nil
		}
		return azure.Stalled(infrav1.VersionSkewReason,
			"The MachinePool's spec.template.spec.version is %s, but the pool runs %s with no channel that upgrades Kubernetes, "+
				"and a pool is never downgraded. "+
				"Set that version to %s. To go back, add a pool at the older version and delete this one",
			declared, running, versions.ForKubernetes(running))
	}
}
