// Package agentpools manages a cluster's node pools, and finds their virtual machines.
package agentpools

import (
	"context"
	"net/url"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

var errStopped = azure.Waiting(infrav1.StoppedReason, "The pool is stopped; changes wait until it is started")

// Observed is a pool as Azure has it.
type Observed struct {
	async.Result[acs.AgentPool]
	// Autoscaled is set if the spec leaves the count to the AKS autoscaler.
	Autoscaled bool
	// Image is set by Reconcile.
	Image NodeImage
}

// Stopped reports whether the pool is stopped. It needs a Resource.
func (o Observed) Stopped() bool { return managedclusters.IsStopped(o.Resource.Properties.PowerState) }

// Declare records a pool's fields before its cluster exists, so that one removed during creation is cleared afterwards.
func Declare(ctx context.Context, c async.Client, cluster services.Cluster, pool Pool) error {
	desired, _, err := bodies(cluster, pool)
	if err != nil {
		return err
	}
	// A pool that has existed gets no mark here: it is not about to be created, and its cluster may only seem absent.
	if record, _ := c.Records.Record(pool.ID(cluster)); !record.Existed && !pool.Object.Status.Ready {
		setMark(desired, cluster, pool)
	}
	return async.Declare(ctx, c, async.Spec[acs.AgentPool]{ID: pool.ID(cluster), Rules: pool.Rules(), Desired: desired})
}

// Reconcile makes a pool match its spec, and returns it as Azure has it. parent is its cluster, which must exist.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) (Observed, error) {
	s := spec(cluster, parent, pool)
	var err error
	if s.Desired, s.Initial, err = bodies(cluster, pool); err != nil {
		result, _ := async.Get(ctx, c, s)
		return Observed{Result: result, Autoscaled: pool.Object.Spec.Scaling != nil}, err
	}
	s.Fixed = fixedFields(s.Rules, s.Desired)
	if keepsMark(c, cluster, parent, pool) {
		setMark(s.Desired, cluster, pool)
	}
	s.Owns = func(existing *acs.AgentPool, record async.Record) (bool, error) {
		return true, checkNotAppeared(cluster, parent, pool, existing, record)
	}
	version := drift.Text(s.Desired, "properties", "orchestratorVersion")
	s.Verify, s.Disrupts, s.Replaces = notAheadOf(version, parent), disruptsIn(parent), pool.Replaces
	s.Defer = func(existing *acs.AgentPool, difference drift.Difference) error {
		if difference.Is("properties", "orchestratorVersion") {
			return checkVersion(cluster, parent, version)
		}
		if difference.Is("properties", "mode") && difference.Want == string(infrav1.NodePoolModeUser) {
			return checkOtherSystemPool(parent, pool)
		}
		return checkType(pool, s.Desired, existing, difference)
	}
	s.Prepare = func(ctx context.Context, existing async.Result[acs.AgentPool], body drift.Document, freshness azure.Freshness) error {
		if freshness == azure.Fresh && existing.ETag() != "" {
			freshness = azure.JustRead // The pool has usually just been taken from a fresh read of its cluster.
		}
		parent, err := writableParent(ctx, c, cluster, parent, freshness)
		if err != nil {
			return err
		}
		// A pool without the mark gets it with a write that is due anyway.
		setMark(body, cluster, pool)
		if existing.Absent {
			pool.carryOver(body, s.Desired)
			if pool.Replaces == nil {
				keepToRunningVersion(cluster, parent, body)
			}
			return prepareCreate(cluster, parent, body)
		}
		return prepareUpdate(Observed{Result: existing}, body)
	}
	if s.Embedded != nil {
		s.Reread = func(ctx context.Context) (drift.Document, error) { return reread(ctx, c, cluster, pool) }
	}
	autoscaled := autoscales(s.Desired)
	restoreCount(&s, pool.Restore, parent.Profile(pool.Name()))
	images := imageUpgrader{client: c, cluster: cluster, parent: parent, pool: pool}
	s.Amend, s.Resume = images.amend, images.resume()

	result, err := async.CreateResource(ctx, c, s)
	return images.reconcile(ctx, s, Observed{Result: result, Autoscaled: autoscaled}, err)
}

// Get returns a pool as Azure has it.
func Get(
	ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool, freshness azure.Freshness,
) (Observed, error) {
	s := spec(cluster, parent, pool)
	s.Freshness = freshness
	result, err := async.Get(ctx, c, s)
	return Observed{Result: result}, err
}

// Gone reports whether a pool no longer exists. If its cluster does not list it, the pool's own GET must also answer
// 404.
func Gone(ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) (bool, error) {
	if parent.Profile(pool.Name()) != nil {
		return false, nil
	}
	observed, err := Get(ctx, c, cluster, parent, pool, azure.Fresh)
	return observed.Absent, err
}

// Delete deletes a pool of an existing cluster if it is ours. AKS drains it first, within the limits of PodDisruptionBudgets.
func Delete(ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool) error {
	s := spec(cluster, parent, pool)
	s.Owns = func(existing *acs.AgentPool, record async.Record) (bool, error) {
		return isOwned(cluster, parent, pool, existing, record), nil
	}
	s.Prepare = func(ctx context.Context, existing async.Result[acs.AgentPool], _ drift.Document, freshness azure.Freshness) error {
		parent, err := writableParent(ctx, c, cluster, parent, freshness)
		if err == nil && ptr.Deref(existing.Resource.Properties.Mode, "") == acs.AgentPoolModeSystem {
			return checkOtherSystemPool(parent, pool)
		}
		return err
	}
	var parameters url.Values
	if pool.Object.Annotations[infrav1.IgnoreDisruptionBudgetsAnnotation] == "true" {
		parameters = url.Values{"ignore-pod-disruption-budget": {"true"}}
	}
	result, err := async.DeleteResource(ctx, c, s, parameters)
	if err == nil && result.Resource != nil && !result.Ours {
		c.Records.LeftStanding(s.ID, "nothing shows it to be this object's")
	}
	return err
}

func spec(cluster services.Cluster, parent managedclusters.Observed, pool Pool) async.Spec[acs.AgentPool] {
	s := async.Spec[acs.AgentPool]{
		ID: pool.ID(cluster), APIVersion: pool.APIVersion(cluster), Rules: pool.Rules(), Freshness: azure.Recent, AKS: true,
	}
	s.Fields = Overrides.Fields()
	// The pool is read from its cluster's body where possible, because a pool's own GET counts against a limit that the
	// whole subscription shares. That body shows only the fields of the cluster's API version.
	if s.APIVersion == cluster.APIVersion() {
		s.Embedded = func() drift.Document {
			if profile := parent.Profile(pool.Name()); profile != nil {
				return drift.Document{"properties": profile}
			}
			return nil
		}
	}
	return s
}

// reread takes a pool from a fresh read of its cluster. It returns nil unless that shows the pool with an eTag, by which
// Azure refuses the write if the cluster's body was behind.
func reread(ctx context.Context, c async.Client, cluster services.Cluster, pool Pool) (drift.Document, error) {
	parent, err := managedclusters.Get(ctx, c, cluster, azure.JustRead)
	profile := parent.Profile(pool.Name())
	if drift.Text(profile, "eTag") == "" {
		return nil, err
	}
	delete(profile, "name") // A pool's own body has its name outside the properties.
	return drift.Document{"properties": profile}, err
}

// writableParent returns the cluster if it can take a write to a pool now.
func writableParent(
	ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, freshness azure.Freshness,
) (managedclusters.Observed, error) {
	if freshness.IsFresh() {
		var err error
		if parent, err = managedclusters.Get(ctx, c, cluster, freshness); err != nil {
			return parent, err
		}
	}
	switch {
	case parent.Absent:
		return parent, azure.Waiting(infrav1.WaitingForControlPlaneReason, "The AKS cluster does not exist")
	case parent.State.Running():
		return parent, azure.Waiting(infrav1.WaitingForControlPlaneReason, "The pool is changed once the cluster is no longer %s", parent.State)
	case parent.Stopped():
		return parent, managedclusters.ErrStopped
	case !c.PlanOnly && awaitsClaim(cluster, parent):
		return parent, azure.Waiting(infrav1.WaitingForControlPlaneReason,
			"The pool is changed once the control plane has claimed the cluster")
	}
	return parent, nil
}

// awaitsClaim reports whether the control plane has yet to make the cluster its own.
func awaitsClaim(cluster services.Cluster, parent managedclusters.Observed) bool {
	// A control plane that only observes never claims its cluster, and Azure may refuse the claim of one that has
	// adopted its cluster. Neither is a reason to hold the pools back.
	takenUp := services.Tag(parent.Resource.Tags, services.ClaimTag) == "" && managedclusters.Serves(parent.Resource, cluster.ControlPlane)
	return !cluster.Owns(parent.Resource.Tags) && !takenUp && cluster.ControlPlane.Spec.ManagementPolicy != infrav1.ManagementPolicyObserve
}

// prepareCreate sets the version of a new pool, or returns why the pool cannot be created yet.
func prepareCreate(cluster services.Cluster, parent managedclusters.Observed, body drift.Document) error {
	version := drift.Text(body, "properties", "orchestratorVersion")
	if version == "" {
		return nil
	}
	// The version in the spec may have been withdrawn since auto-upgrade left it behind.
	if parent.AutoUpgrades() {
		version = versions.NoDowngrade(version, parent.Version())
		drift.Set(body, version, "properties", "orchestratorVersion")
	}
	// A cluster whose creation failed over its System pool reaches no version until that pool has been replaced.
	isBehind := func(other *acs.ManagedClusterAgentPoolProfile) bool {
		return !versions.Reaches(managedclusters.PoolVersion(other), version)
	}
	if parent.State == azure.Failed && versions.Same(parent.Version(), version) && !slices.ContainsFunc(parent.Pools(), isBehind) {
		return nil
	}
	return checkVersion(cluster, parent, version)
}

// prepareUpdate returns why the pool cannot be updated now, or else completes the body.
func prepareUpdate(existing Observed, body drift.Document) error {
	if existing.Stopped() {
		return errStopped
	}
	if version := drift.Text(body, "properties", "orchestratorVersion"); version != "" {
		current := ptr.Deref(existing.Resource.Properties.CurrentOrchestratorVersion, "")
		drift.Set(body, versions.NoDowngrade(version, current), "properties", "orchestratorVersion")
	}
	// Azure needs a count when autoscaling is turned on, and no recording shows it taking any update without one.
	// A pool of single machines has its counts elsewhere.
	if drift.Get(body, "properties", "count") == nil && drift.Get(body, "properties", "virtualMachinesProfile") == nil {
		if count := drift.Get(existing.Document, "properties", "count"); count != nil {
			drift.Set(body, count, "properties", "count")
		}
	}
	return nil
}

// checkVersion returns why a pool cannot have a version yet.
func checkVersion(cluster services.Cluster, parent managedclusters.Observed, version string) error {
	// Azure shows the control plane's target at once. It counts once the operation has succeeded, or a pool runs it.
	reached := versions.Reaches(parent.Version(), version) && (parent.State == azure.Succeeded ||
		slices.ContainsFunc(parent.Pools(), func(other *acs.ManagedClusterAgentPoolProfile) bool {
			return azure.StateOf(other.ProvisioningState) == azure.Succeeded && versions.Reaches(managedclusters.PoolVersion(other), version)
		}))
	declared := cluster.ControlPlane.Spec.Version
	switch {
	case versions.MinorsAhead(parent.Version(), version) > managedclusters.MaxSkew:
		return azure.Stalled(infrav1.VersionSkewReason,
			"The MachinePool's version %s is more than %d minor versions behind the control plane's %s. Raise it",
			version, managedclusters.MaxSkew, parent.Version())
	case reached:
		return nil
	case versions.Reaches(declared, version), versions.Reaches(parent.Version(), version),
		!versions.Reaches(parent.Version(), declared) && versions.Same(declared, version):
		return azure.Waiting(infrav1.WaitingForControlPlaneReason, "The pool moves to %s once the control plane has reached it", version)
	default:
		return azure.Stalled(infrav1.VersionSkewReason,
			"The MachinePool's version %s is newer than the control plane's %s. "+
				"Raise spec.version on the control plane, or lower the MachinePool's", version, parent.Version())
	}
}

// checkOtherSystemPool returns an error unless the cluster has a working System pool besides this one.
func checkOtherSystemPool(parent managedclusters.Observed, pool Pool) error {
	for _, other := range parent.Pools() {
		if !strings.EqualFold(*other.Name, pool.Name()) && ptr.Deref(other.Mode, "") == acs.AgentPoolModeSystem &&
			azure.StateOf(other.ProvisioningState) == azure.Succeeded {
			return nil
		}
	}
	return azure.Stalled(infrav1.LastSystemPoolReason,
		"AKS needs one System pool, and %s is the last that is ready. "+
			"Add another System pool, and this goes on by itself once that is ready", pool.Name())
}
