package machinepool

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/adoption"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// This file decides whether a pool is this object's to manage.

// claim makes this object the one that manages its pool, before the pool can enter any request.
func (s signedIn) claim(ctx context.Context) error {
	other, err := s.managedByAnother(ctx, s.Client)
	if err != nil {
		return err
	}
	if other != "" {
		return azure.Stalled(infrav1.DuplicatePoolReason,
			"The AzureManagedMachinePool %[1]s already manages the pool %[2]s. "+
				"To hand the pool over to this object, delete %[1]s and any MachinePool that names it; the pool stays in Azure. "+
				"For a second pool, create this object again with another spec.name", other, s.pool.Name())
	}
	s.EditLater(func(object client.Object) {
		controllerutil.AddFinalizer(object, infrav1.MachinePoolFinalizer)
		reconciler.BlockMove(object)
	})
	records := s.session.Records
	if err := errors.Join(records.Bind(ctx), records.Inherit(ctx, s.pool.MachinePool)); err != nil {
		return err
	}
	return s.LabelSecretsForMove(ctx)
}

// managedByAnother returns the name of the object that manages this object's pool in its place, or "".
func (s signedIn) managedByAnother(ctx context.Context, reader client.Reader) (string, error) {
	all, err := kube.PoolsOf(ctx, reader, s.pool.Object.Namespace, s.cluster.Name)
	if err != nil {
		return "", err
	}
	return lifecycle.ManagedByAnother(s.session.Target, s.pool.Object, all), nil
}

// checkReferenced stops at an object whose MachinePool now names another. The replicas and the version are then that other pool's.
func (s *scope) checkReferenced() error {
	machinePool := s.pool.MachinePool
	if kube.PoolNamedBy(machinePool) == s.pool.Object.Name {
		return nil
	}
	return azure.Stalled(infrav1.NotReferencedReason,
		"The MachinePool %s now names %[2]s, so this object changes nothing any more. Name it in the MachinePool again, or delete it. "+
			"Its pool is then handed over if %[2]s has the same spec.name, and otherwise deleted once the new pool's Nodes are Ready",
		machinePool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name)
}

// adoptIfNeeded decides about a pool that exists, before anything is written to it or its machines are listed.
// It returns the object's pools. If it refuses a pool, it returns that pool to watch, since someone may yet make it match or delete it.
func (s signedIn) adoptIfNeeded(ctx context.Context) ([]agentpools.ExistingPool, reconciler.Observation, error) {
	var nothing reconciler.Observation
	if s.parentIsMissing() {
		return nil, nothing, nil
	}
	existing, err := agentpools.Examine(ctx, s.session.Azure, s.session.Target, s.parent, s.pool)
	if err != nil {
		return nil, nothing, err
	}
	for _, pool := range existing {
		if pool.Owned {
			err = s.recordSize(ctx, pool)
		} else if refusal := adoption.CheckPool(s.session.Target, pool); refusal != nil {
			return nil, s.watch(pool.Name(), ""), s.Report(infrav1.AvailableCondition, refusal)
		} else {
			err = s.adopt(ctx, pool)
		}
		if err != nil {
			return nil, nothing, err
		}
	}
	// Left in place, the annotation would adopt whatever next takes the name.
	return existing, nothing, s.Annotate(ctx, infrav1.AdoptAnnotation, "")
}

// adopt stores the record that proves a pool ours from now on. A pool that is only observed gets one too, since it may drift later.
func (s signedIn) adopt(ctx context.Context, pool agentpools.ExistingPool) error {
	id := pool.ID(s.session.Target)
	if err := s.session.Records.Store(ctx, id, &async.Record{Existed: true, VMSize: sizeOf(pool)}); err != nil {
		return err
	}
	s.Event(corev1.EventTypeNormal, "Adopted", "Adopt", "Took up "+id.Short()+", which existed in Azure")
	return nil
}

// recordSize completes the record of a pool that CAPZ or an earlier release made, and that therefore lacks our tag.
func (s signedIn) recordSize(ctx context.Context, pool agentpools.ExistingPool) error {
	id := pool.ID(s.session.Target)
	record, recorded := s.session.Records.Record(id)
	if pool.Marked || !recorded || record.VMSize != "" || sizeOf(pool) == "" {
		return nil
	}
	record.VMSize = sizeOf(pool)
	return s.session.Records.Store(ctx, id, &record)
}

func sizeOf(pool agentpools.ExistingPool) string {
	return ptr.Deref(pool.Observed.Resource.Properties.VMSize, "")
}
