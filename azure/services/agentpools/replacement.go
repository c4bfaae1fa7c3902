package agentpools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v6"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// ReplacementTag marks a pool that was made to replace another, as "<spec.name>/<digest of the fixed fields asked for>".
// It is a stored format. With it, and with only two names to take turns, Azure alone shows how far a replacement has come.
const ReplacementTag = "cluster-api-provider-aks_pool"

// Placement says which of its two names an object's pool is to have.
type Placement struct {
	// Wanted is the pool to reconcile. It may not exist yet.
	Wanted Pool
	// Surplus, if set, is deleted once Wanted is ready: the old pool, or a new one that the spec has moved away from.
	Surplus *Pool
	// Undecided is set while the spec cannot be built, and so cannot say which of the two is the surplus.
	Undecided bool
}

// slot is one of the two names.
type slot struct {
	name   string
	record async.Record
	// profile is nil if Azure has no pool of this name.
	profile *acs.ManagedClusterAgentPoolProfile
	// ours is set if its tag or a record says so. The declared name is adopted too, unless the other has taken its place.
	ours, recorded bool
	// fits is set if it needs no replacement, and joined if it has a Node.
	fits, joined bool
}

func (s slot) exists() bool       { return s.ours && s.profile != nil }
func (s slot) state() azure.State { return azure.StateOf(s.profile.ProvisioningState) }

func (s slot) tag() string {
	if s.profile == nil {
		return ""
	}
	return services.Tag(s.profile.Tags, ReplacementTag)
}

func slots(c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) [2]slot {
	both := [2]slot{{name: pool.Name()}, {name: pool.otherName()}}
	for i := range both {
		s := &both[i]
		s.record, s.recorded = c.Journal.Record(cluster.ID().Child("agentPools", s.name))
		for _, profile := range parent.Pools() {
			if strings.EqualFold(*profile.Name, s.name) {
				s.profile = profile
			}
		}
		s.ours = s.record.Created || s.record.Existed || strings.HasPrefix(s.tag(), pool.Name()+"/")
	}
	both[0].ours = both[0].ours || both[0].recorded || !both[1].recorded && pool.Object.Status.AzureName != both[1].name
	return both
}

// Adopt returns a surplus pool as Azure has it, and makes sure that it is on record. Once its replacement is, that is
// what tells it from a pool that someone else makes under the name later.
func Adopt(ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) (Observed, error) {
	result, err := async.Get(ctx, c, spec(cluster, parent, pool))
	record, recorded := c.Journal.Record(pool.ID(cluster))
	if joined := NodesOf(pool) > 0; err == nil && (!recorded || joined && !record.Joined) && !c.PlanOnly {
		record.Existed, record.Joined = record.Existed || result.State == azure.Succeeded, joined
		err = c.Journal.Store(ctx, pool.ID(cluster), &record)
	}
	return Observed{Result: result, Autoscaled: pool.Object.Spec.Scaling != nil}, err
}

// Placed returns the pools that go with the object, under either name. parent must exist.
func Placed(c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) []Pool {
	var pools []Pool
	for _, s := range slots(c, cluster, parent, pool) {
		if s.ours {
			pools = append(pools, pool.named(s.name, ""))
		}
	}
	return pools
}

// Place decides from the cluster's own body, which must exist. The Placement is good beside an error.
func Place(c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) (Placement, error) {
	both := slots(c, cluster, parent, pool)
	optedIn := pool.Object.Spec.ReplacementStrategy == infrav1.ReplacementStrategyBlueGreen
	if !optedIn && !both[1].ours && !both[1].recorded && both[0].tag() == "" {
		return Placement{Wanted: pool}, nil
	}
	desired, _, err := bodies(cluster, pool)
	rules := rulesOf(pool)
	stamp := pool.Name() + "/" + fixedDigest(rules, desired)
	for i := range both {
		s := &both[i]
		// A pool that was made from these very values fits whatever Azure made of them, or it would be replaced for ever.
		s.fits = err != nil || s.tag() == stamp || fits(rules, desired, parent.Profile(s.name), s.record.Fixed)
		s.joined = NodesOf(pool.named(s.name, "")) > 0
	}
	kept, other := both[0], both[1]
	if other.rank() > kept.rank() {
		kept, other = other, kept
	}
	as := func(s slot) Pool {
		if s.profile == nil && (s.name != pool.Name() || both[1].exists()) {
			return pool.named(s.name, stamp)
		}
		return pool.named(s.name, s.tag())
	}

	switch outdated := kept.exists() && optedIn && !kept.fits && !kept.state().Deleting(); {
	case other.exists():
		return Placement{Wanted: as(kept), Surplus: new(as(other)), Undecided: err != nil}, nil
	case outdated && other.profile != nil:
		return Placement{Wanted: as(kept)}, azure.Stalled(infrav1.ReplacementFailedReason,
			"The replacement of the pool %s needs the name %s, which another pool has. Delete that pool, or take the change back", kept.name, other.name)
	case outdated:
		wanted := as(other)
		if drift.Get(desired, "properties", "count") == nil {
			// Someone else scales the pool, and the MachinePool may not be allowed to follow them.
			wanted.MachinePool = pool.MachinePool.DeepCopy()
			wanted.MachinePool.Spec.Replicas = cmp.Or(kept.profile.Count, pool.MachinePool.Spec.Replicas)
		}
		return Placement{Wanted: wanted, Surplus: new(as(kept))}, nil
	case kept.exists() && other.recorded && other.profile == nil:
		return Placement{Wanted: as(kept), Surplus: new(as(other))}, nil // Only its own 404 ends the record.
	}
	return Placement{Wanted: as(kept)}, nil
}

// rank orders the two names by their claim to be kept. The declared name wins a tie.
func (s slot) rank() int {
	switch {
	case !s.exists() && s.ours && s.record.Existed && !s.record.Deleting:
		return 1 // It was deleted behind our back, and is made again.
	case !s.exists():
		return 0
	case s.state().Deleting():
		return 2
	}
	rank := 3
	for i, merit := range []bool{s.record.Existed, s.state() == azure.Succeeded, s.joined || s.record.Joined, s.fits} {
		if merit {
			rank += 1 << i
		}
	}
	return rank
}

// otherName is part of the stored format. AKS allows 12 characters, and 6 for Windows.
func (p Pool) otherName() string {
	kept, added := 8, 4
	if strings.EqualFold(string(p.Object.Spec.OSType), string(acs.OSTypeWindows)) {
		kept, added = 3, 3
	}
	name := strings.ToLower(p.Name())
	return name[:min(len(name), kept)] + fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:added]
}

// named returns the pool under a name, with the tag if there is one.
func (p Pool) named(name, tag string) Pool {
	object := *p.Object
	if object.Spec.Name = name; tag != "" {
		object.Spec.AdditionalTags = map[string]string{}
		maps.Copy(object.Spec.AdditionalTags, p.Object.Spec.AdditionalTags)
		object.Spec.AdditionalTags[ReplacementTag] = tag
	}
	p.Object = &object
	return p
}

// NodesOf counts the Nodes that Cluster API has found of one pool. AKS names a Node after its scale set.
func NodesOf(pool Pool) (count int) {
	const instanceDigits = 6
	name := strings.ToLower(pool.Name())
	for _, node := range pool.MachinePool.Status.NodeRefs {
		if strings.HasPrefix(node.Name, "aks-"+name+"-") || node.Name[:max(0, len(node.Name)-instanceDigits)] == "aks"+name {
			count++
		}
	}
	return count
}
