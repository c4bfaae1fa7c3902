package reconciler

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// shownUpgrades returns the Cluster of each object whose status shows an upgrade under way.
func (e *Env) shownUpgrades(ctx context.Context) (map[scheduler.Key]client.ObjectKey, error) {
	var controlPlanes infrav1.AzureManagedControlPlaneList
	var pools infrav1.AzureManagedMachinePoolList
	for _, list := range []client.ObjectList{&controlPlanes, &pools} {
		if err := e.Client.List(ctx, list, client.InNamespace(e.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	running := map[scheduler.Key]client.ObjectKey{}
	add := func(kind scheduler.Kind, object client.Object, conditions infrav1.Conditions) {
		upgrading := kube.FindCondition(conditions, infrav1.SyncedCondition).Reason == infrav1.UpgradingReason
		if e.Manages(object) && (upgrading || replacing(conditions)) {
			running[scheduler.Key{Kind: kind, ObjectKey: client.ObjectKeyFromObject(object)}] = kube.ClusterKey(object)
		}
	}
	for _, controlPlane := range kube.Pointers(controlPlanes.Items) {
		add(scheduler.ControlPlane, controlPlane, controlPlane.Status.Conditions)
	}
	for _, pool := range kube.Pointers(pools.Items) {
		add(scheduler.Pool, pool, pool.Status.Conditions)
	}
	return running, nil
}

// replacing reports whether a pool's replacement is under way and going well. It then counts as an upgrade.
func replacing(conditions infrav1.Conditions) bool {
	return kube.FindCondition(conditions, infrav1.SyncedCondition).Reason == infrav1.ReplacingReason
}
