package reconciler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// This file does what clusterctl move needs: it answers a pause, and labels what must move along.

// Pause is the whole reconcile of a paused object. It tells clusterctl move that no write to Azure is under way any more.
func (r *Request) Pause(ctx context.Context) error {
	r.reported = append(r.reported, infrav1.Condition{Type: infrav1.PausedCondition, Status: metav1.ConditionTrue, Reason: infrav1.PausedReason})
	if _, moving := r.object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]; moving {
		return nil
	}
	r.takeCarried() // It is stored in the same write, and so moves with the object.
	if err := r.Annotate(ctx, clusterctlv1.BlockMoveAnnotation, ""); err != nil {
		return err
	}
	r.dropUnsaved()
	return r.saveStatus(ctx)
}

// ReportNotPaused sets the Paused condition of an object that is being reconciled.
func (r *Request) ReportNotPaused() {
	r.reported = append(r.reported, infrav1.Condition{Type: infrav1.PausedCondition, Status: metav1.ConditionFalse, Reason: infrav1.NotPausedReason})
}

// BlockMove makes clusterctl move wait until the controller has seen the pause.
func BlockMove(object client.Object) {
	kube.SetAnnotation(object, clusterctlv1.BlockMoveAnnotation, "true")
}

// LabelSecretsForMove has clusterctl move take along the Secrets that the spec names. An owner reference would do that too,
// but the Secrets would then be deleted with the object. A missing Secret is reported by whatever needs its value.
func (r *Request) LabelSecretsForMove(ctx context.Context) error {
	for _, name := range secretNames(r.object) {
		secret, err := kube.Find[corev1.Secret](ctx, r.Reader, r.object.GetNamespace(), name)
		if err != nil {
			return err
		}
		if secret == nil || kube.Deleting(secret) || metav1.HasLabel(secret.ObjectMeta, clusterctlv1.ClusterctlMoveLabel) {
			continue
		}
		label := func() { kube.SetLabel(secret, clusterctlv1.ClusterctlMoveLabel, "true") }
		if err := kube.PatchIfChanged(ctx, r.Client, secret, label); err != nil {
			return err
		}
	}
	return nil
}
