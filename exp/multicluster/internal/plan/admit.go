package plan

import (
	"cmp"
	"fmt"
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

// The roles.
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

// Seat is a cluster's place in a set.
type Seat struct {
	Name       string
	Role       Role
	Kubeconfig []byte
	// Paused forbids every write to the cluster.
	Paused bool
	// Shared means that another set has the cluster too, and comes first. Exports' conditions and the CRDs are then that set's.
	Shared bool
	// Stopped means that the cluster is, or is to be, stopped in Azure.
	Stopped bool
	// Reason and Message explain any role but Member, or a mistake that costs a Member nothing.
	Reason, Message string
}

type cause struct{ reason, message string }

// Admission is the outcome of Admit.
type Admission struct {
	Seats []Seat
	// Joined is what setv1.JoinedAnnotation must list before any seat is acted on.
	Joined []string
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
	for _, c := range inOrder(candidates, a.Joined) {
		hasJoined := slices.Contains(a.Joined, c.Cluster.Name)
		selected := hasJoined
		if err == nil {
			selected = selector.Matches(labels.Set(c.Cluster.Labels))
		}
		if !hasJoined && (!selected || !set.DeletionTimestamp.IsZero()) {
			continue
		}

		taken := rival(set, sets, c.Cluster)
		seat := Seat{
			Name: c.Cluster.Name, Role: Member, Kubeconfig: c.Kubeconfig,
			Paused: paused(set, c.Cluster), Shared: hasJoined && taken.reason != "", Stopped: stopped(c.ControlPlane),
		}
		why := cmp.Or(exclusion(set, c.Cluster, selected), taken)
		if why.reason == "" && c.ControlPlane != nil {
			networks, why = addNetwork(networks, c)
		}
		switch {
		case why.reason == reasonInvalidRange && hasJoined:
			// A typing mistake must not cost a member its imports and their addresses.
		case why.reason != "" && hasJoined:
			seat.Role = Leaving
		case why.reason != "":
			seat.Role = Refused
		case hasJoined:
		case c.ControlPlane == nil || c.Kubeconfig == nil:
			seat.Role, why = Pending, cause{"Provisioning", "The control plane or its kubeconfig does not exist yet"}
		default:
			a.Joined = append(a.Joined, seat.Name)
		}
		seat.Reason, seat.Message = why.reason, why.message
		a.Seats = append(a.Seats, seat)
	}

	// A Cluster that is gone cannot be cleaned. But while all are paused, clusterctl move may be about to bring it.
	if !set.DeletionTimestamp.IsZero() || slices.ContainsFunc(a.Seats, func(s Seat) bool { return !s.Paused }) {
		a.Joined = slices.DeleteFunc(a.Joined, func(name string) bool {
			return !slices.ContainsFunc(a.Seats, func(s Seat) bool { return s.Name == name })
		})
	}
	return a
}

func joined(set *setv1.ClusterSet) []string {
	return splitList(set.Annotations[setv1.JoinedAnnotation])
}

func inOrder(candidates []Candidate, joined []string) []Candidate {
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
	return controlPlane != nil && (controlPlane.Spec.PowerState == infrav1.PowerStateStopped || controlPlane.Status.PowerState == infrav1.PowerStateStopped)
}

func exclusion(set *setv1.ClusterSet, cluster *clusterv1.Cluster, selected bool) cause {
	switch ref := cluster.Spec.ControlPlaneRef; {
	case !set.DeletionTimestamp.IsZero():
		return cause{"SetDeleted", "The ClusterSet is being deleted"}
	case !selected:
		return cause{"NotSelected", "spec.clusterSelector no longer matches it"}
	case !cluster.DeletionTimestamp.IsZero():
		return cause{"ClusterDeleted", "The Cluster is being deleted"}
	case len(validation.IsDNS1123Label(cluster.Name)) > 0:
		return cause{"InvalidName", "The Cluster's name is its id in DNS names, so it must have no dot and at most 63 characters"}
	// A Cluster that has a topology gets its reference a moment after it is made.
	case !ref.IsDefined() && cluster.Spec.Topology.IsDefined():
	case ref.Kind != infrav1.AzureManagedControlPlaneKind || ref.APIGroup != infrav1.GroupVersion.Group:
		return cause{"NotAKS", "spec.controlPlaneRef of the Cluster does not name an AzureManagedControlPlane"}
	}
	return cause{}
}

// rival keeps a cluster with the set that has it, and otherwise gives it to the oldest that selects it.
func rival(set *setv1.ClusterSet, sets []setv1.ClusterSet, cluster *clusterv1.Cluster) cause {
	ours := slices.Contains(joined(set), cluster.Name)
	var rivals []string
	for i := range sets {
		other := &sets[i]
		if other.Name == set.Name {
			continue
		}
		theirs, older := slices.Contains(joined(other), cluster.Name), byAge(other, set) < 0
		selector, err := metav1.LabelSelectorAsSelector(&other.Spec.ClusterSelector)
		wants := err == nil && other.DeletionTimestamp.IsZero() && selector.Matches(labels.Set(cluster.Labels))
		if theirs && (!ours || older) || wants && older && !ours {
			rivals = append(rivals, other.Name)
		}
	}
	if len(rivals) == 0 {
		return cause{}
	}
	return cause{"InAnotherSet", fmt.Sprintf("A cluster can be in one set, and the ClusterSet %s comes first: change either selector", slices.Min(rivals))}
}

func addNetwork(networks []network, c Candidate) ([]network, cause) {
	added, why := flatNetwork(c.Cluster, c.ControlPlane)
	if why.reason != "" {
		return networks, why
	}
	for _, other := range networks {
		if why := added.clash(other); why.reason != "" {
			return networks, why
		}
	}
	return append(networks, added), cause{}
}
