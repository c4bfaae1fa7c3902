package agentpools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// ReplacementTag marks a pool that was created to replace another. Its value, "<spec.name>/<digest of the fixed
// fields>", is a stored format. A pool alternates between two names, so Azure's own state and this tag show how far a
// replacement has come.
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

// slot is what Azure and the record have under one of the two names that a pool alternates between.
type slot struct {
	name   string
	record async.Record
	// profile is nil if Azure has no pool of this name.
	profile *acs.ManagedClusterAgentPoolProfile
	// ours is set if the tag or the record shows the name to be this object's. The declared name also counts, unless
	// the other has replaced it. recorded is set if the name has a record.
	ours, recorded bool
	// outdated is set if only a new pool can match the spec, and joined if the pool has a Node.
	outdated, joined bool
	dropped          dropped
	// otherSizes is set if the pool has other VM sizes than the spec, and no write may change them.
	otherSizes error
}

func (s slot) exists() bool       { return s.ours && s.profile != nil }
func (s slot) state() azure.State { return azure.StateOf(s.profile.ProvisioningState) }

func (s slot) tag() string {
	if s.profile == nil {
		return ""
	}
	return services.Tag(s.profile.Tags, ReplacementTag)
}

// slots returns the slots of the declared name and of the other name, in that order.
func slots(c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) [2]slot {
	both := [2]slot{{name: pool.Name()}, {name: pool.otherName()}}
	for i := range both {
		s := &both[i]
		s.record, s.recorded = c.Records.Record(cluster.ID().Child("agentPools", s.name))
		s.profile = parent.Pool(s.name)
		s.ours = s.record.Created || s.record.Existed || strings.HasPrefix(s.tag(), pool.Name()+"/")
	}
	both[0].ours = both[0].ours || both[0].recorded || !both[1].recorded && pool.Object.Status.AzureName != both[1].name
	return both
}

// Adopt returns the wanted pool, with the settings that it inherits if it has to be created, and the surplus pool as
// Azure has it. It also records the surplus pool. Once the replacement is on record, only that entry tells the surplus
// pool from one that someone else creates under its name.
func Adopt(
	ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, placement Placement,
) (Pool, Observed, error) {
	wanted, surplus := placement.Wanted, *placement.Surplus
	starting, listed := parent.Profile(wanted.Name()) == nil, parent.Profile(surplus.Name()) != nil
	s := spec(cluster, parent, surplus)
	// The cluster's body may be a minute old: too old to copy settings from, or to show that a pool has gone.
	if (starting || !listed) && c.Preview == nil {
		s.Embedded = nil
	}
	result, err := async.Get(ctx, c, s)
	observed := Observed{Result: result, Autoscaled: surplus.Object.Spec.Scaling != nil}
	if err != nil {
		return wanted, observed, err
	}
	if result.Absent && listed {
		c.ARM.Forget(s.ID)
		return wanted, observed, azure.Waiting(infrav1.ReplacingReason,
			"Azure's answers disagree on whether the pool %s still exists", surplus.Name())
	}
	record, recorded := c.Records.Record(s.ID)
	if properties, ok := result.Document["properties"].(drift.Document); ok {
		wanted.predecessor = &predecessor{properties, record}
	}
	// Only the pool that was there first gets this mark, so that it shows when a change has been taken back.
	if joined := starting && NodesOf(surplus).Joined > 0; (!recorded || joined && !record.Joined) && !c.PlanOnly {
		record.Existed, record.Joined = record.Existed || result.State == azure.Succeeded, joined
		err = c.Records.Store(ctx, s.ID, &record)
	}
	return wanted, observed, err
}

// Protection returns an error if deletionPolicy keeps a replacement from deleting a pool in a given state.
func Protection(c async.Client, cluster services.Cluster, pool Pool, state azure.State) error {
	record, _ := c.Records.Record(pool.ID(cluster))
	neverServed := record.Created && !record.Existed && state != azure.Succeeded && NodesOf(pool).Joined == 0
	if !services.PoolPolicy(pool.Object, cluster.ControlPlane).Protects() || state.Deleting() || neverServed {
		return nil
	}
	held := fmt.Sprintf("The spec can be met only by deleting the pool %s in favour of another, and its deletionPolicy is Protect",
		pool.Name())
	if pool.Object.Spec.DeletionPolicy == "" {
		held += ", from the control plane"
	}
	if !cluster.Cluster.DeletionTimestamp.IsZero() || !cluster.ControlPlane.DeletionTimestamp.IsZero() {
		// The same policy may be all that holds up the deletion of the whole cluster.
		return azure.Stalled(infrav1.DeletionProtectedReason, "%s. No pool is replaced while its cluster is being deleted", held)
	}
	return azure.Stalled(infrav1.DeletionProtectedReason,
		"%s. To go on, set spec.deletionPolicy of this AzureManagedMachinePool to Delete, and put it back once the pool is Synced", held)
}

// Dropped lists the fields whose removal from the spec is a reason to replace a pool.
func Dropped(c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) []string {
	desired, _, err := bodies(cluster, pool.In(parent))
	if err != nil {
		return nil
	}
	record, _ := c.Records.Record(pool.ID(cluster))
	return droppedFrom(cluster, parent, pool.Rules(), desired, parent.Profile(pool.Name()), record.Fixed).changed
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

// Place decides which of the two names the object's pool is to have, from the body of an existing cluster. The
// Placement is valid even if there is an error.
func Place(c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) (Placement, error) {
	pool = pool.In(parent)
	both := slots(c, cluster, parent, pool)
	optedIn := pool.Object.Spec.ReplacementStrategy == infrav1.ReplacementStrategyBlueGreen
	desired, initial, err := bodies(cluster, pool)
	rules := pool.Rules()
	for i := range both {
		if s := &both[i]; s.profile != nil && err == nil {
			s.dropped = droppedFrom(cluster, parent, rules, desired, parent.Profile(s.name), s.record.Fixed)
			s.otherSizes = checkSizesOfOthers(pool, initial, parent.Profile(s.name))
		}
	}
	if !optedIn && !both[1].ours && !both[1].recorded && both[0].tag() == "" {
		return Placement{Wanted: pool}, both[0].leftOver()
	}
	stamp := pool.Name() + "/" + fixedDigest(rules, desired)
	for i := range both {
		s := &both[i]
		s.joined = NodesOf(pool.named(s.name, "")).Joined > 0
		if s.tag() == stamp || s.tag() == pool.Name()+"/"+firstDigest(rules, desired) {
			// A pool that was created from exactly these values counts as matching, whatever Azure shows. Otherwise it
			// could be replaced forever.
			s.dropped = dropped{unclear: slices.DeleteFunc(s.dropped.unclear, func(path string) bool { return path != osSKUPath })}
		} else if err == nil {
			s.outdated = len(s.dropped.changed) > 0 || differsInFixed(rules, desired, parent.Profile(s.name))
		}
		// Sizes come and go in place, so the tag says nothing of them. Someone else who scales the pool may add one.
		if err == nil && s.otherSizes == nil && !s.outdated {
			s.outdated = len(strandedSizes(pool, drift.Merge(initial, desired), parent.Profile(s.name))) > 0
		}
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

	outdated := kept.exists() && optedIn && kept.outdated && !kept.state().Deleting()
	var held error
	if outdated {
		held = Protection(c, cluster, as(kept), kept.state())
	}

	switch {
	case other.exists():
		return Placement{Wanted: as(kept), Surplus: new(as(other)), Undecided: err != nil}, nil
	case outdated && other.record.Deleting && other.profile == nil:
		// The record of a replacement that was given up must end before the next one takes its name.
		return Placement{Wanted: as(kept), Surplus: new(as(other))}, nil
	case held != nil:
		remedy := azure.Stalled(infrav1.DeletionProtectedReason, "To keep the pool, take the change back")
		return Placement{Wanted: as(kept)}, errors.Join(held, remedy)
	case outdated && other.profile != nil:
		return Placement{Wanted: as(kept)}, azure.Stalled(infrav1.ReplacementFailedReason,
			"The replacement of the pool %s needs the name %s, which another pool has. "+
				"Take the change back, or delete that other pool and its nodes", kept.name, other.name)
	case outdated:
		wanted := as(other)
		if autoscales(desired) || pool.ScaledByAnother() {
			// Someone else scales the pool, and the MachinePool may not be allowed to follow them.
			wanted.MachinePool = pool.MachinePool.DeepCopy()
			wanted.MachinePool.Spec.Replicas = cmp.Or(Count(parent.Profile(kept.name)), pool.MachinePool.Spec.Replicas)
		}
		return Placement{Wanted: wanted, Surplus: new(as(kept))}, nil
	case kept.exists() && other.recorded && other.profile == nil:
		return Placement{Wanted: as(kept), Surplus: new(as(other))}, nil // Only its own 404 ends the record.
	}
	return Placement{Wanted: as(kept)}, kept.leftOver()
}

// leftOver returns an error if the pool keeps values that the spec has dropped, and is not replaced for them.
func (s slot) leftOver() error {
	if !s.exists() || s.state() != azure.Succeeded {
		return nil
	}
	errs := []error{s.otherSizes}
	if paths := s.dropped.changed; len(paths) > 0 {
		errs = append(errs, azure.Stalled(infrav1.ImmutableFieldReason,
			"The pool %s keeps %s, which the spec no longer declares and Azure cannot change. "+
				"Declare what Azure has, or set replacementStrategy to BlueGreen, which replaces the pool",
			s.name, strings.Join(paths, ", ")))
	}
	if paths := s.dropped.unclear; len(paths) > 0 {
		errs = append(errs, azure.Stalled(infrav1.ImmutableFieldReason,
			"The pool %s keeps %s, which the spec no longer declares. Its nodes are left alone, since Azure's default is not certain. "+
				"Declare the value that you want",
			s.name, strings.Join(paths, ", ")))
	}
	return errors.Join(errs...)
}

// rank scores a slot, and the one with the higher score is kept. If both match the spec equally, the older pool wins,
// and after that the declared name.
func (s slot) rank() int {
	switch {
	case !s.exists() && s.ours && s.record.Existed && !s.record.Deleting:
		return 1 // Someone else deleted it, and it is created again.
	case !s.exists():
		return 0
	case s.state().Deleting():
		return 2
	}
	rank := 3
	for i, criterion := range []bool{
		// Each criterion outweighs all those above it together.
		s.record.Joined,
		s.record.Existed,
		s.state() == azure.Succeeded,
		s.joined || s.record.Joined,
		!s.outdated && len(s.dropped.unclear) == 0,
		!s.outdated,
	} {
		if criterion {
			rank += 1 << i
		}
	}
	return rank
}

// otherName returns the name that a pool alternates with. It is a stored format. AKS allows 12 characters, and 6 for
// Windows.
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
	object.Spec.Name = name
	if tag != "" {
		object.Spec.AdditionalTags = map[string]string{}
		maps.Copy(object.Spec.AdditionalTags, p.Object.Spec.AdditionalTags)
		object.Spec.AdditionalTags[ReplacementTag] = tag
	}
	p.Object = &object
	return p
}
