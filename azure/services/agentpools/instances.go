package agentpools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

const computeAPIVersion = "2024-11-01"

type scaleSet struct {
	Name string `json:"name"`
	Tags struct {
		PoolName string `json:"aks-managed-poolName"`
		// Older clusters have only this one.
		OldPoolName string `json:"poolName"`
	} `json:"tags"`
}

type virtualMachine struct {
	ID         string `json:"id"`
	Properties struct {
		InstanceView struct {
			Statuses []status `json:"statuses,omitempty"`
		} `json:"instanceView,omitzero"`
	} `json:"properties,omitzero"`
}

type status struct {
	Code string `json:"code"`
}

// ProviderIDs returns the sorted provider IDs of a pool's machines. If it also returns an error, the list may be
// incomplete, and a machine that it lacks may still exist. It calls recheck with a time to ask again if the list
// disagrees with the pool's count or its Nodes.
func ProviderIDs(
	ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool, observed Observed, recheck func(time.Time),
) ([]string, error) {
	known := pool.Object.Spec.ProviderIDList
	properties := observed.Resource.Properties
	counted, count := observed.Count() != nil, int(ptr.Deref(observed.Count(), 0))
	query := azure.Query{APIVersion: computeAPIVersion, Revision: fmt.Sprint(
		ptr.Deref(parent.Resource.Properties.ResourceUID, ""), observed.State, stateOfMachines(propertiesOf(observed.Document)),
		ptr.Deref(properties.CurrentOrchestratorVersion, ""), ptr.Deref(properties.NodeImageVersion, ""),
	)}
	if ptr.Deref(properties.ScaleDownMode, "") == acs.ScaleDownModeDeallocate {
		query.Parameters = url.Values{"$expand": {"instanceView"}}
	}
	nodes := pool.MachinePool.Status.NodeRefs
	// Having no Node at all is no evidence of a change: Cluster API may be unable to reach the cluster.
	query.StaleHint = nodeMismatch(nodes, known)
	if len(nodes) > 0 {
		query.Recheck = recheck
	}
	if observed.State.Running() {
		query.Freshness = azure.Recent
	}

	list := func() ([]string, error) {
		if hasSingleVMs(propertiesOf(observed.Document)) {
			return singleVMs{c, cluster, parent, pool, observed, recheck}.providerIDs(ctx, query)
		}
		return listProviderIDs(ctx, c, nodeGroupOf(cluster, parent), pool.Name(), query)
	}
	ids, err := list()
	short := func() bool { return len(ids) < count || !counted && len(ids) == 0 }
	if err == nil && short() && query.Freshness == azure.Lasting {
		query.Freshness = azure.Recent
		ids, err = list()
	} else if err == nil && counted && len(ids) > count && query.Freshness == azure.Lasting {
		// A machine that is on its way out changes nothing on its pool when it has gone.
		query.StaleHint, query.Recheck = cmp.Or(query.StaleHint, "too many"), recheck
		ids, err = list()
	}
	if err == nil && short() {
		err = azure.Waiting(infrav1.WaitingForNodesReason, "Azure lists %d of the pool's %d machines", len(ids), count)
	}
	return ids, err
}

func nodeGroupOf(cluster services.Cluster, parent managedclusters.Observed) azure.ID {
	return azure.GroupID(cluster.Subscription(), ptr.Deref(parent.Resource.Properties.NodeResourceGroup, ""))
}

// nodeMismatch returns "" if the Nodes that Cluster API has found match the provider IDs, and otherwise a digest of
// their names. When AKS replaces a machine nothing changes on its pool, so a mismatch is the first sign of that.
func nodeMismatch(nodes []corev1.ObjectReference, ids []string) string {
	// In a scale set a Node's name ends in its machine's instance number, as six digits in base 36. Outside one, it is its VM's name.
	const digits = 6
	var names, found, listed []string
	for _, id := range ids {
		if instance, err := strconv.ParseInt(path.Base(id), 10, 32); err == nil {
			listed = append(listed, fmt.Sprintf("%0*s", digits, strconv.FormatInt(instance, 36)))
		} else {
			listed = append(listed, strings.ToLower(path.Base(id)))
		}
	}
	slices.Sort(listed)
	for _, node := range nodes {
		name := strings.ToLower(node.Name)
		if _, whole := slices.BinarySearch(listed, name); !whole {
			name = name[max(0, len(name)-digits):]
		}
		names, found = append(names, node.Name), append(found, name)
	}
	slices.Sort(found)
	if len(ids) > 0 && slices.Equal(found, listed) {
		return ""
	}
	slices.Sort(names)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(names, " "))))[:16]
}

// listProviderIDs returns the sorted provider IDs of the machines in a pool's scale sets.
func listProviderIDs(ctx context.Context, c async.Client, nodeGroup azure.ID, pool string, query azure.Query) ([]string, error) {
	compute := nodeGroup.Provider("Microsoft.Compute")
	sets := azure.Query{ID: compute.Collection("virtualMachineScaleSets"), APIVersion: computeAPIVersion}
	var ids []string
	found := false
	// The scale sets seldom change, and all pools share their list. It is read again only if this pool is not in it.
	for _, sets.Freshness = range []azure.Freshness{azure.Lasting, azure.Recent} {
		all, err := azure.List[scaleSet](ctx, c.ARM, sets)
		if err != nil {
			return nil, err
		}
		for _, set := range all {
			if !strings.EqualFold(cmp.Or(set.Tags.PoolName, set.Tags.OldPoolName), pool) {
				continue
			}
			query.ID = compute.Child("virtualMachineScaleSets", set.Name).Collection("virtualMachines")
			machines, err := azure.List[virtualMachine](ctx, c.ARM, query)
			if azure.IsAbsent(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			found = true
			ids = appendProviderIDs(ids, machines)
		}
		if found {
			break
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func appendProviderIDs(ids []string, machines []virtualMachine) []string {
	for _, machine := range machines {
		segments := strings.Split(machine.ID, "/")
		if len(segments) < 5 || slices.Contains(machine.Properties.InstanceView.Statuses, status{"PowerState/deallocated"}) {
			continue
		}
		// Azure's cloud provider lower-cases the resource group and nothing else, and Cluster API compares whole strings.
		segments[4] = strings.ToLower(segments[4])
		ids = append(ids, "azure://"+strings.Join(segments, "/"))
	}
	return ids
}
