package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

const (
	// maxQuoted limits how much of a malformed annotation a message repeats.
	maxQuoted = 64
	// maxRetry limits the request to retry, which is stored in each record.
	maxRetry = 256
)

// Owners is a chain that begins with an object, and goes on with those above it: a pool's control plane, and then the Cluster.
// A pause, a hold or a request to abandon on any of them applies to the object. A pool's MachinePool is not in the chain.
type Owners []client.Object

// OwnersOf returns an object's Owners. The control plane and the Cluster may be nil.
func OwnersOf(object client.Object, controlPlane *infrav1.AzureManagedControlPlane, cluster *clusterv1.Cluster) Owners {
	owners := Owners{object}
	if controlPlane != nil {
		owners = append(owners, controlPlane)
	}
	if cluster != nil {
		owners = append(owners, cluster)
	}
	return owners
}

// Object returns the object itself.
func (o Owners) Object() client.Object { return o[0] }

// Above returns the owners without the object.
func (o Owners) Above() Owners { return o[1:] }

// Paused reports whether the object must be left alone. That includes an object that clusterctl move is deleting,
// since clusterctl takes the pause annotation off first.
func (o Owners) Paused() bool {
	return slices.ContainsFunc(o, func(object client.Object) bool {
		if cluster, ok := object.(*clusterv1.Cluster); ok && ptr.Deref(cluster.Spec.Paused, false) {
			return true
		}
		_, paused := object.GetAnnotations()[clusterv1.PausedAnnotation]
		_, moving := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
		return paused || moving
	})
}

// Hold returns why Azure may get no write for now, or nil. The status and the kubeconfig are kept up during a hold.
func (o Owners) Hold(now time.Time) error {
	for _, object := range o {
		text, ok := object.GetAnnotations()[infrav1.HoldUntilAnnotation]
		if !ok {
			continue
		}
		until, err := time.Parse(time.RFC3339, text)
		if err != nil {
			// Whoever wrote the annotation meant to stop us, so it holds although it cannot be read.
			return azure.Stalled(infrav1.InvalidAnnotationReason,
				"Writes to Azure are on hold, since the annotation %s on %s is %q and not a time such as 2030-01-02T15:04:05Z. Correct or remove it",
				infrav1.HoldUntilAnnotation, object.GetName(), kube.Truncate(text, maxQuoted))
		}
		if until.After(now) {
			return &azure.WaitingError{Reason: infrav1.OnHoldReason, Message: "Writes to Azure are on hold until " + text, After: until.Sub(now)}
		}
	}
	ownerGoes := slices.ContainsFunc(o.Above(), func(owner client.Object) bool { return kube.Deleting(owner) })
	if ownerGoes && !kube.Deleting(o.Object()) {
		return azure.Waiting(infrav1.DeletingReason, "Nothing more is written to Azure, since the Cluster or its control plane is being deleted")
	}
	return nil
}

// PauseOrHold returns why the object's changes would not be made now, or nil.
func (o Owners) PauseOrHold(now time.Time) error {
	if o.Paused() {
		return azure.Waiting(infrav1.PausedReason, "The object or its Cluster is paused")
	}
	return o.Hold(now)
}

// Abandoned reports whether deleting the object leaves Azure alone. Abandoning a cluster covers its pools, since a tool
// that deletes in any order may reach them first.
func (o Owners) Abandoned() bool {
	return slices.ContainsFunc(o, func(object client.Object) bool {
		// --cascade=orphan shows as this finalizer. When the garbage collector takes it off, admission puts the annotation in its place.
		orphaning := kube.Deleting(object) && slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
		return orphaning || object.GetAnnotations()[infrav1.AbandonAnnotation] == "true"
	})
}

// Policy returns the object's policy, with what it inherits from its control plane.
func (o Owners) Policy() services.Policy {
	var controlPlane *infrav1.AzureManagedControlPlane
	for _, object := range o {
		if found, ok := object.(*infrav1.AzureManagedControlPlane); ok {
			controlPlane = found
		}
	}
	if pool, ok := o.Object().(*infrav1.AzureManagedMachinePool); ok {
		return services.PoolPolicy(pool, controlPlane)
	}
	return services.ControlPlanePolicy(controlPlane)
}

// Retry joins the retry annotations, so that a change to any of them counts as a request to retry.
func (o Owners) Retry() string {
	joined := ""
	for _, object := range o {
		joined += object.GetAnnotations()[infrav1.RetryAnnotation]
	}
	return kube.Truncate(joined, maxRetry)
}
