package managedclusters

import (
	"cmp"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// ErrStopped is why a stopped cluster and its pools get no write.
var ErrStopped = azure.Waiting(infrav1.StoppedReason, "The cluster is stopped; changes wait until it is started")

// Observed is a cluster as Azure has it. Its own methods may be called only if Resource is set.
type Observed struct {
	async.Result[acs.ManagedCluster]
}

// Host is the API server's name: the public one, or the private one where there is none.
func (o Observed) Host() string {
	return cmp.Or(ptr.Deref(o.Resource.Properties.Fqdn, ""), ptr.Deref(o.Resource.Properties.PrivateFQDN, ""))
}

// Version is the version that the control plane runs or, unless State is Succeeded, is on its way to.
func (o Observed) Version() string { return currentVersion(o.Resource) }

// IssuerURL is the OIDC issuer, if it is on.
func (o Observed) IssuerURL() string {
	return ptr.Deref(ptr.Deref(o.Resource.Properties.OidcIssuerProfile, acs.ManagedClusterOIDCIssuerProfile{}).IssuerURL, "")
}

// Stopped reports whether the cluster is stopped.
func (o Observed) Stopped() bool { return IsStopped(o.Resource.Properties.PowerState) }

// AutoUpgrades reports whether AKS moves the Kubernetes version by itself.
func (o Observed) AutoUpgrades() bool {
	channel := upgradeChannel(o.Resource)
	return channel != "" && channel != string(acs.UpgradeChannelNodeImage)
}

// IsStopped reads the power state of a cluster or a pool.
func IsStopped(state *acs.PowerState) bool {
	return state != nil && strings.EqualFold(string(ptr.Deref(state.Code, "")), string(acs.CodeStopped))
}

func currentVersion(cluster *acs.ManagedCluster) string {
	return cmp.Or(ptr.Deref(cluster.Properties.CurrentKubernetesVersion, ""), ptr.Deref(cluster.Properties.KubernetesVersion, ""))
}

// PoolVersion is the version that a pool runs or is on its way to. orchestratorVersion alone can be stale.
func PoolVersion(pool *acs.ManagedClusterAgentPoolProfile) string {
	return cmp.Or(ptr.Deref(pool.CurrentOrchestratorVersion, ""), ptr.Deref(pool.OrchestratorVersion, ""))
}

// upgradeChannel returns the cluster's upgrade channel in lower case, or "" if it has none.
func upgradeChannel(cluster *acs.ManagedCluster) string {
	profile := ptr.Deref(cluster.Properties.AutoUpgradeProfile, acs.ManagedClusterAutoUpgradeProfile{})
	return strings.TrimPrefix(strings.ToLower(string(ptr.Deref(profile.UpgradeChannel, ""))), string(acs.UpgradeChannelNone))
}

// Pools lists the cluster's pools.
func (o Observed) Pools() []*acs.ManagedClusterAgentPoolProfile { return poolsOf(o.Resource) }

// HasBusyPool reports whether an operation runs on one of the cluster's pools.
func (o Observed) HasBusyPool() bool { return awaitPools(o, "") != nil }

// HasPoolIn reports whether some pool's nodes or pods lie in a virtual network.
func (o Observed) HasPoolIn(network azure.ID) bool {
	return slices.ContainsFunc(o.Pools(), func(pool *acs.ManagedClusterAgentPoolProfile) bool {
		nodes, pods := azure.ParseID(ptr.Deref(pool.VnetSubnetID, "")), azure.ParseID(ptr.Deref(pool.PodSubnetID, ""))
		return network.Contains(nodes) || network.Contains(pods)
	})
}

// Pool returns the pool of a name, or nil.
func (o Observed) Pool(name string) *acs.ManagedClusterAgentPoolProfile {
	for _, pool := range o.Pools() {
		if strings.EqualFold(*pool.Name, name) {
			return pool
		}
	}
	return nil
}

// Profile returns a copy of one pool's JSON, or nil.
func (o Observed) Profile(name string) drift.Document {
	if profile := FindProfile(Profiles(o.Document), name); profile != nil {
		return drift.Merge(profile, nil)
	}
	return nil
}

// Profiles returns the JSON of each pool in a cluster's body.
func Profiles(cluster drift.Document) []drift.Document {
	return drift.Objects(cluster, "properties", "agentPoolProfiles")
}

// FindProfile returns the profile of the pool with a name, or nil.
func FindProfile(profiles []drift.Document, name string) drift.Document {
	if i := slices.IndexFunc(profiles, ProfileNamed(name)); i >= 0 {
		return profiles[i]
	}
	return nil
}

// ProfileNamed returns a test for the profile of the pool with a name. Azure ignores the name's letter case.
func ProfileNamed(name string) func(profile drift.Document) bool {
	return func(profile drift.Document) bool { return strings.EqualFold(drift.Text(profile, "name"), name) }
}

func poolsOf(cluster *acs.ManagedCluster) []*acs.ManagedClusterAgentPoolProfile {
	var pools []*acs.ManagedClusterAgentPoolProfile
	for _, pool := range cluster.Properties.AgentPoolProfiles {
		if pool != nil && pool.Name != nil {
			pools = append(pools, pool)
		}
	}
	return pools
}

// SKUName says which kind of cluster Azure has. Older API versions have other names for Base.
func (o Observed) SKUName() infrav1.SKUName {
	if isAutomatic(o.Document) {
		return infrav1.SKUNameAutomatic
	}
	return infrav1.SKUNameBase
}
