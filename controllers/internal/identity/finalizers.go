// Package identity keeps an AzureClusterIdentity and its Secret for as long as a cluster needs them to be deleted.
//
// Each control plane puts a finalizer on its identity. The SecretReconciler puts one on the Secret of each identity that has any.
package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

type change = func(*infrav1.AzureClusterIdentity)

// Finalizers puts the control planes' finalizers on their identities, and takes them off.
type Finalizers struct {
	env *reconciler.Env
	// edits joins the writes to one identity, since a whole fleet may share it.
	edits batches[client.ObjectKey, change]
}

// NewFinalizers returns the one Finalizers of a manager.
func NewFinalizers(env *reconciler.Env) *Finalizers { return &Finalizers{env: env} }

// FinalizerNames returns a control plane's finalizer on its identity, and the form that older releases of CAPZ gave it.
// Both are CAPZ's, so that either provider removes the other's. Neither is unique: see collidingKeys.
func FinalizerNames(controlPlane client.ObjectKey) (current, old string) {
	name := controlPlane.Namespace + "-" + controlPlane.Name
	return fmt.Sprintf("%s/%x", infrav1.ControlPlaneFinalizer, sha256.Sum224([]byte(name))), infrav1.ControlPlaneFinalizer + "/" + name
}

// Retain keeps a control plane's identity until the cluster has been deleted with it, and releases any that it used before.
func (f *Finalizers) Retain(ctx context.Context, controlPlane *infrav1.AzureManagedControlPlane) error {
	identity, user := credentials.IdentityKey(controlPlane), client.ObjectKeyFromObject(controlPlane)
	finalizer, _ := FinalizerNames(user)
	var reader client.Reader = f.env.Client
	if controlPlane.Status.ObservedGeneration != controlPlane.Generation {
		reader = f.env.AllNamespaces() // The reference may have changed, and the former identity may be in any namespace.
	}
	retainErr := f.edit(ctx, identity, func(identity *infrav1.AzureClusterIdentity) {
		if !kube.Deleting(identity) {
			controllerutil.AddFinalizer(identity, finalizer)
		}
	})
	return errors.Join(retainErr, f.releaseAllBut(ctx, reader, user, identity))
}

// Release takes the finalizer of a control plane that is about to go off every identity.
func (f *Finalizers) Release(ctx context.Context, controlPlane *infrav1.AzureManagedControlPlane) error {
	identity, user := credentials.IdentityKey(controlPlane), client.ObjectKeyFromObject(controlPlane)
	return errors.Join(f.release(ctx, user, identity), f.releaseAllBut(ctx, f.env.AllNamespaces(), user, identity))
}

// ReleaseGone is Release for a control plane that has gone without releasing its identity, as one that was forced out has.
func (f *Finalizers) ReleaseGone(ctx context.Context, controlPlane client.ObjectKey) error {
	return f.releaseAllBut(ctx, f.env.AllNamespaces(), controlPlane, client.ObjectKey{})
}

func (f *Finalizers) releaseAllBut(ctx context.Context, reader client.Reader, controlPlane, kept client.ObjectKey) error {
	var identities infrav1.AzureClusterIdentityList
	if err := reader.List(ctx, &identities, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var errs []error
	current, old := FinalizerNames(controlPlane)
	for _, identity := range kube.Pointers(identities.Items) {
		key := client.ObjectKeyFromObject(identity)
		if key != kept && (slices.Contains(identity.Finalizers, current) || slices.Contains(identity.Finalizers, old)) {
			errs = append(errs, f.release(ctx, controlPlane, key))
		}
	}
	return errors.Join(errs...)
}

// release takes a control plane's finalizers off one identity. If several control planes share those finalizers, the last one does.
func (f *Finalizers) release(ctx context.Context, controlPlane, identity client.ObjectKey) error {
	// The cache is enough to decide that the finalizers stay, but not that they go.
	for _, reader := range []client.Reader{f.env.Reader, f.env.Live} {
		if needed, err := neededByAnother(ctx, reader, controlPlane, identity); needed || err != nil {
			return err
		}
	}
	current, old := FinalizerNames(controlPlane)
	return f.edit(ctx, identity, func(identity *infrav1.AzureClusterIdentity) {
		controllerutil.RemoveFinalizer(identity, current)
		controllerutil.RemoveFinalizer(identity, old)
	})
}

// edit changes an identity's finalizers, in one write with whoever else wants to change them.
func (f *Finalizers) edit(ctx context.Context, key client.ObjectKey, apply change) error {
	cached, err := kube.Find[infrav1.AzureClusterIdentity](ctx, f.env.Reader, key.Namespace, key.Name)
	if err != nil || cached == nil {
		return err
	}
	before := len(cached.Finalizers)
	apply(cached)
	if len(cached.Finalizers) == before {
		return nil
	}
	return f.edits.do(key, apply, func(changes []change) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error { return f.write(ctx, key, changes) })
	})
}

func (f *Finalizers) write(ctx context.Context, key client.ObjectKey, changes []change) error {
	identity, err := kube.Find[infrav1.AzureClusterIdentity](ctx, f.env.Live, key.Namespace, key.Name)
	if err != nil || identity == nil {
		return err
	}
	return kube.PatchIfChanged(ctx, f.env.Client, identity, func() {
		for _, apply := range changes {
			apply(identity)
		}
	})
}

// collidingKeys returns the other keys whose finalizers have the same names, as team/a-prod has with team-a/prod.
func collidingKeys(controlPlane client.ObjectKey) []client.ObjectKey {
	var keys []client.ObjectKey
	joined := controlPlane.Namespace + "-" + controlPlane.Name
	for i, letter := range joined {
		if letter == '-' && i != len(controlPlane.Namespace) && len(validation.IsDNS1123Label(joined[:i])) == 0 {
			keys = append(keys, client.ObjectKey{Namespace: joined[:i], Name: joined[i+1:]})
		}
	}
	return keys
}

// neededByAnother reports whether a control plane's finalizers on an identity are also those of another, which still needs the identity.
func neededByAnother(ctx context.Context, reader client.Reader, controlPlane, identity client.ObjectKey) (bool, error) {
	for _, key := range collidingKeys(controlPlane) {
		other, err := kube.Find[infrav1.AzureManagedControlPlane](ctx, reader, key.Namespace, key.Name)
		if err != nil {
			return false, err
		}
		if other == nil || credentials.IdentityKey(other) != identity {
			continue
		}
		// Each notes that it has finished before it comes here. Of two that finish together, at least one therefore sees that the other has.
		finished := lastapplied.ReadOrEmpty(other).DeletedBy == other.UID
		if lifecycle.HasFinalizer(other) && !finished {
			return true, nil
		}
	}
	return false, nil
}
