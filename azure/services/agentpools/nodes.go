package agentpools

import (
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// Nodes is what a MachinePool's status says about the Nodes of one of its pools.
type Nodes struct {
	// Joined counts those of this pool, and All those of both pools during a replacement.
	Joined, All int
	// AllReady counts those of All that are Ready. Cluster API does not say which they are.
	AllReady int
}

// Ready is how many of this pool's Nodes are certain to be Ready.
func (n Nodes) Ready() int { return max(0, n.AllReady-(n.All-n.Joined)) }

// NodesOf returns what Cluster API has found of one pool.
func NodesOf(pool Pool) Nodes {
	status := pool.MachinePool.Status
	nodes := Nodes{All: len(status.NodeRefs)}
	for _, node := range status.NodeRefs {
		if isNamedAfter(node.Name, pool) {
			nodes.Joined++
		}
	}
	// For a pool without Machine objects, status.readyReplicas is a mere copy of status.replicas.
	if status.Deprecated != nil && status.Deprecated.V1Beta1 != nil {
		nodes.AllReady = int(status.Deprecated.V1Beta1.ReadyReplicas) //nolint:staticcheck // Only this count looks at the Nodes.
	}
	return nodes
}

// NodesAccountFor reports whether a pool's count, its provider IDs and the Nodes that Cluster API has found all agree.
//
// When no Node matches any provider ID, Cluster API keeps showing the old Nodes. So they prove nothing in a pool of one,
// or in a Spot pool, whose machines can all be evicted and made again with no operation on the pool.
func NodesAccountFor(pool Pool, observed Observed) bool {
	ids, nodes, count := pool.Object.Spec.ProviderIDList, NodesOf(pool), observed.Count()
	switch {
	case observed.State != azure.Succeeded && observed.State != azure.Updating, observed.Stopped():
		return false
	case strings.EqualFold(drift.Text(observed.Document, "properties", "scaleSetPriority"), "Spot"):
		return false
	case count == nil || int(*count) != len(ids) || nodes.Joined != len(ids) || nodes.All != len(ids):
		return false
	}
	return len(ids) == 0 || len(ids) > 1 && nodeMismatch(pool.MachinePool.Status.NodeRefs, ids) == ""
}

// EvictMachines frees the cached list of a scale set's machines, for a caller that goes by its provider IDs from now on.
func EvictMachines(c async.Client, pool Pool) {
	if ids := pool.Object.Spec.ProviderIDList; len(ids) > 0 && !isSingleVM(ids[0]) {
		c.ARM.Evict(machineID(ids[0]).Parent().Collection("virtualMachines"))
	}
}

// isNamedAfter reports whether a Node, or a VM outside a scale set, has a name that AKS gives those of a pool.
func isNamedAfter(machine string, pool Pool) bool {
	const instanceDigits = 6
	machine, name := strings.ToLower(machine), strings.ToLower(pool.Name())
	return strings.HasPrefix(machine, "aks-"+name+"-") || machine[:max(0, len(machine)-instanceDigits)] == "aks"+name
}
