package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// Candidate is a Cluster of the set's namespace. Its control plane and kubeconfig are nil while they do not exist.
type Candidate struct {
	Cluster      *clusterv1.Cluster
	ControlPlane *infrav1.AzureManagedControlPlane
	Kubeconfig   []byte
}

// Role is what a set does with a cluster.
type Role int

// These are the roles that a cluster can have.
const (
	// Refused clusters are left alone.
	Refused Role = iota
	// Pending clusters cannot be judged or reached yet. What they export is unknown.
	Pending
	// Member clusters export and import.
	Member
	// Leaving clusters export nothing, and are being cleaned.
	Leaving
)

// Membership describes one cluster's relation to a set.
type Membership struct {
	Name       string
	Role       Role
	Kubeconfig []byte
	// Paused forbids every write to the cluster.
	Paused bool
	// Shared means that another set has the cluster too, and takes precedence. That set then owns the exports' conditions and
	// the CRDs.
	Shared bool
	// Stopped means that the cluster is, or is to be, stopped in Azure.
	Stopped bool
	// Overlay means that other clusters cannot reach its pods, whose addresses then come from PodRanges.
	Overlay   bool
	PodRanges []netip.Prefix
	// NetworkUnknown means that the control plane is missing. What the cluster exports then counts as unknown, because its pods'
	// addresses may mean something else in other clusters.
	NetworkUnknown bool
	// Reason and Message explain any role other than Member. On a Member they report a mistake that has no effect on it.
	Reason, Message string
}

// cause is a reason and a message for a member's status. The zero value means that nothing is wrong.
type cause struct{ reason, message string }

// Admission is the outcome of Admit.
type Admission struct {
	Memberships []Membership
	// Joined lists the clusters that must be stored in setv1.JoinedAnnotation before anything is written to them.
	Joined []string
	// Awaited lists those of them whose Cluster is missing, but may be on its way.
	Awaited []string
	// Overlays lists those of them that must be stored in setv1.OverlaysAnnotation.
	Overlays []string
	// SelectorError is set if the selector is invalid. The set then keeps the members that it has.
	SelectorError error
}

// Admit decides who belongs to a set, given every set and Cluster of its namespace. Where two clusters exclude each
// other, the one that joined first stays.
func Admit(set *setv1.ClusterSet, sets []setv1.ClusterSet, candidates []Candidate) Admission {
	a := Admission{Joined: joined(set)}
	selector, err := metav1.LabelSelectorAsSelector(&set.Spec.ClusterSelector)
	if err != nil {
		a.SelectorError = fmt.Errorf("spec.clusterSelector: %w", err)
	}
	var networks []network
	overlays := splitList(set.Annotations[setv1.OverlaysAnnotation])
	for _, c := range inJoinOrder(candidates, a.Joined) {
		hasJoined := slices.Contains(a.Joined, c.Cluster.Name)
		selected := hasJoined
		if err == nil {
			selected = selector.Matches(labels.Set(c.Cluster.Labels))
		}
		if !hasJoined && (!selected || !set.DeletionTimestamp.IsZero()) {
			continue
		}

		taken := competingSet(set, sets, c.Cluster)
		membership := Membership{
			Name:           c.Cluster.Name,
			Role:           Member,
			Kubeconfig:     c.Kubeconfig,
			Paused:         paused(set, c.Cluster),
			Shared:         hasJoined && taken.reason != "",
			Stopped:        stopped(c.ControlPlane),
			NetworkUnknown: c.ControlPlane == nil,
		}
		why := cmp.Or(exclusion(set, c.Cluster, selected), taken)
		if why.reason == "" && c.ControlPlane != nil {
			var added network
			if added, why = fitNetwork(networks, c, slices.Contains(overlays, c.Cluster.Name)); why.reason == "" {
				networks = append(networks, added)
			}
			membership.Overlay, membership.PodRanges = added.overlay, added.pods
			if isObserved(c.ControlPlane) {
				overlays = slices.DeleteFunc(overlays, func(name string) bool { return name == membership.Name })
				if added.overlay {
					overlays = append(overlays, membership.Name)
				}
			}
		}
		switch {
		case why.reason == reasonInvalidRange && hasJoined:
			// A typing mistake must not cost a member its imports and their addresses.
		case why.reason != "" && hasJoined:
			membership.Role = Leaving
		case why.reason != "":
			membership.Role = Refused
		case hasJoined:
			// The cluster stays a member.
		case c.ControlPlane == nil || c.Kubeconfig == nil:
			membership.Role, why = Pending, cause{"Provisioning", "The control plane or its kubeconfig does not exist yet"}
		default:
			a.Joined = append(a.Joined, membership.Name)
		}
		membership.Reason, membership.Message = why.reason, why.message
		a.Memberships = append(a.Memberships, membership)
	}

	// A Cluster that is gone cannot be cleaned, so it is forgotten. The exception is while all Clusters are paused, because
	// clusterctl move may then be about to create it.
	present := func(name string) bool {
		return slices.ContainsFunc(a.Memberships, func(s Membership) bool { return s.Name == name })
	}
	if !set.DeletionTimestamp.IsZero() || slices.ContainsFunc(a.Memberships, func(s Membership) bool { return !s.Paused }) {
		a.Joined = slices.DeleteFunc(a.Joined, func(name string) bool { return !present(name) })
	}
	a.Awaited = slices.DeleteFunc(slices.Clone(a.Joined), present)
	a.Overlays = slices.DeleteFunc(slices.Clone(a.Joined), func(name string) bool { return !slices.Contains(overlays, name) })
	return a
}

func joined(set *setv1.ClusterSet) []string {
	return splitList(set.Annotations[setv1.JoinedAnnotation])
}

// inJoinOrder sorts the clusters that have joined in the order of joining, and the others after them by age.
func inJoinOrder(candidates []Candidate, joined []string) []Candidate {
	rank := func(c Candidate) int {
		if i := slices.Index(joined, c.Cluster.Name); i >= 0 {
			return i
		}
		return len(joined)
	}
	return slices.SortedFunc(slices.Values(candidates), func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), byAge(a.Cluster, b.Cluster))
	})
}

func byAge(a, b metav1.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}

func paused(set *setv1.ClusterSet, cluster *clusterv1.Cluster) bool {
	return ptr.Deref(cluster.Spec.Paused, false) ||
		metav1.HasAnnotation(cluster.ObjectMeta, clusterv1.PausedAnnotation) || metav1.HasAnnotation(set.ObjectMeta, clusterv1.PausedAnnotation)
}

func stopped(controlPlane *infrav1.AzureManagedControlPlane) bool {
	if controlPlane == nil {
		return false
	}
	return controlPlane.Spec.PowerState == infrav1.PowerStateStopped || controlPlane.Status.PowerState == infrav1.PowerStateStopped
}

// exclusion says why a cluster cannot be in a set, whatever its network and the other sets are.
func exclusion(set *setv1.ClusterSet, cluster *clusterv1.Cluster, selected bool) cause {
	ref := cluster.Spec.ControlPlaneRef
	switch {
	case !set.DeletionTimestamp.IsZero():
		return cause{"SetDeleted", "The ClusterSet is being deleted"}
	case !selected:
		return cause{"NotSelected", "spec.clusterSelector no longer matches it"}
	case !cluster.DeletionTimestamp.IsZero():
		return cause{"ClusterDeleted", "The Cluster is being deleted"}
	case len(validation.IsDNS1123Label(cluster.Name)) > 0:
		return cause{"InvalidName", "The Cluster's name is its id in DNS names, so it must have no dot and at most 63 characters"}
	case !ref.IsDefined() && cluster.Spec.Topology.IsDefined():
		// A Cluster with a topology gets its reference a moment after it is created.
	case ref.Kind != infrav1.AzureManagedControlPlaneKind || ref.APIGroup != infrav1.GroupVersion.Group:
		return cause{"NotAKS", "spec.controlPlaneRef of the Cluster does not name an AzureManagedControlPlane"}
	}
	return cause{}
}

// competingSet says which other set takes precedence for a cluster, if any. A cluster stays with the set that it has joined, and
// otherwise goes to the oldest set that selects it.
func competingSet(set *setv1.ClusterSet, sets []setv1.ClusterSet, cluster *clusterv1.Cluster) cause {
	ours := slices.Contains(joined(set), cluster.Name)
	var competitors []string
	for i := range sets {
		other := &sets[i]
		if other.Name == set.Name {
			continue
		}
		theirs, older := slices.Contains(joined(other), cluster.Name), byAge(other, set) < 0
		selector, err := metav1.LabelSelectorAsSelector(&other.Spec.ClusterSelector)
		wants := err == nil && other.DeletionTimestamp.IsZero() && selector.Matches(labels.Set(cluster.Labels))
		if theirs && (!ours || older) || wants && older && !ours {
			competitors = append(competitors, other.Name)
		}
	}
	if len(competitors) == 0 {
		return cause{}
	}
	return cause{"InAnotherSet",
		fmt.Sprintf("A cluster can be in one set, and the ClusterSet %s comes first: change either selector", slices.Min(competitors))}
}

// fitNetwork returns a cluster's network, and says why it does not fit with those of the members so far, if it does not.
func fitNetwork(networks []network, c Candidate, wasOverlay bool) (network, cause) {
	added, why := readNetwork(c.Cluster, c.ControlPlane, wasOverlay)
	for _, other := range networks {
		why = cmp.Or(why, added.overlap(other))
	}
	return added, why
}
