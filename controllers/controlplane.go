package controllers

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/extensions"
	"github.com/capaks/cluster-api-provider-aks/azure/services/fleetmembers"
	"github.com/capaks/cluster-api-provider-aks/azure/services/maintenancewindows"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/privateendpoints"
)

type controlPlaneReconciler struct{ *shared }

// controlPlanePass is one reconcile of an AzureManagedControlPlane.
type controlPlanePass struct {
	pass
	connection
	controlPlane *infrav1.AzureManagedControlPlane
	cluster      *clusterv1.Cluster
	// observed is the AKS cluster as Azure last showed it in this pass.
	observed managedclusters.Observed
}

func (r *controlPlaneReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	controlPlane := &infrav1.AzureManagedControlPlane{}
	if err := r.client.Get(ctx, request.NamespacedName, controlPlane); apierrors.IsNotFound(err) {
		r.drop(subject{ObjectKey: request.NamespacedName})
		return ctrl.Result{}, r.releaseIdentities(ctx, r.everywhere(), request.NamespacedName, client.ObjectKey{})
	} else if err != nil || !r.watches(controlPlane) {
		r.drop(subject{ObjectKey: request.NamespacedName})
		return ctrl.Result{}, err
	}
	cluster, err := find[clusterv1.Cluster](ctx, r.client, controlPlane.Namespace, clusterName(controlPlane))
	if err != nil {
		return ctrl.Result{}, err
	}
	p := &controlPlanePass{
		pass:         r.newPass(controlPlane, &controlPlane.Status.Conditions, &controlPlane.Status.ObservedGeneration),
		controlPlane: controlPlane, cluster: cluster,
	}
	defer p.end()

	if p.lineage().paused() {
		return r.quietly(inOrder(ctx, p.warnOfSecretLeftByMove, p.pause))
	}
	p.reportPaused(false)
	if deleting(controlPlane) {
		return p.finishDeletion(ctx, p.delete(ctx))
	}
	err = inOrder(ctx, p.awaitCluster, p.connect, p.locate, p.inheritRecord, p.takeUp, p.retain, p.converge)
	p.follow(p.connection, p.observed, "", p.observed.State)
	err = errors.Join(err, p.renewStoredToken(ctx, err))
	p.lookUpDetails(ctx)
	return p.finish(ctx, err)
}

func (p *controlPlanePass) lineage() lineage { return lineageOf(p.controlPlane, nil, p.cluster) }

func (p *controlPlanePass) awaitCluster(context.Context) error {
	p.controlPlane.Status.ExternalManagedControlPlane = new(true)
	if p.cluster == nil || refName(p.cluster.Spec.ControlPlaneRef, infrav1.AzureManagedControlPlaneKind) != p.controlPlane.Name {
		return p.awaitOwner("No Cluster names this object in spec.controlPlaneRef yet")
	}
	return nil
}

func (p *controlPlanePass) connect(ctx context.Context) (err error) {
	target, err := p.checkedTargetOf(ctx, p.cluster, p.controlPlane)
	if err != nil {
		return err
	}
	p.connection, err = p.dial(ctx, target, p.lineage(), &p.controlPlane.Status.LongRunningOperationStates)
	// CAPZ reports this one cause under a condition of its own.
	if hasReason(err, infrav1.NamespaceNotAllowedByIdentityReason) {
		return p.report(infrav1.NetworkInfrastructureReadyCondition, err)
	}
	removeCondition(p.conditions, infrav1.NetworkInfrastructureReadyCondition)
	if err == nil {
		p.arm.ARM = p.arm.ARM.Concealing(func() []string { return p.poolSecrets(ctx) })
	}
	return err
}

// locate finds the AKS cluster before anything is made for it: it may be another's, have another name, or have vanished.
func (p *controlPlanePass) locate(ctx context.Context) (err error) {
	p.observed, err = managedclusters.Find(ctx, p.arm, p.target, azure.Watched)
	if hasReason(err, infrav1.ClaimedByAnotherReason) {
		return p.report(infrav1.AvailableCondition, err)
	} else if err != nil {
		return err
	}

	// Anything on record was written after this search.
	if len(p.journal.Recorded()) == 0 && p.controlPlane.Annotations[infrav1.AzureNameAnnotation] == "" {
		name, err := managedclusters.FindClaimed(ctx, p.arm, p.target, p.observed)
		if err != nil {
			return err
		}
		if name != "" {
			return inOrder(ctx, func(ctx context.Context) error { return p.annotate(ctx, infrav1.AzureNameAnnotation, name) }, p.locate)
		}
	}

	if err := p.mayCreate(); err != nil && p.observed.Absent {
		return p.report(infrav1.AvailableCondition, p.report(infrav1.ManagedClusterRunningCondition, err))
	}
	return nil
}

// inheritRecord comes after the search for the cluster, which anything on record would cut short.
func (p *controlPlanePass) inheritRecord(ctx context.Context) error {
	return p.journal.inherit(ctx, p.cluster)
}

// mayCreate returns an error if a new cluster would silently take the place of one that was up.
func (p *controlPlanePass) mayCreate() error {
	record, _ := p.journal.Record(p.target.ID())
	return MayCreate(p.target, record)
}

func allowsRecreate(controlPlane *infrav1.AzureManagedControlPlane) bool {
	return controlPlane.Annotations[infrav1.AllowRecreateAnnotation] == "true"
}

// retain stores the finalizers. They come after the first good read and before the first write,
// so an object whose credentials never worked can simply be deleted.
func (p *controlPlanePass) retain(ctx context.Context) error {
	if err := p.edit(ctx, func(object client.Object) {
		controllerutil.AddFinalizer(object, infrav1.ControlPlaneFinalizer)
		controllerutil.RemoveFinalizer(object, infrav1.MachinePoolFinalizer) // Old releases of CAPZ put it here too.
		blockMove(object)
	}); err != nil {
		return err
	}
	return errors.Join(p.journal.claimRecord(ctx), p.retainIdentity(ctx, p.controlPlane))
}

func (p *controlPlanePass) converge(ctx context.Context) error {
	labels, network := p.labelSecretsForMove(ctx), p.convergeNetwork(ctx)
	// Trouble with the network keeps a cluster from being created, never an existing one from being looked after.
	if !usable(network) && p.observed.Absent {
		return errors.Join(labels, network)
	}
	defer p.observeHealth(ctx)
	cluster, status, attachments := p.convergeCluster(ctx), p.publish(ctx), p.convergeAttachments(ctx)
	var claim error
	if usable(network) && usable(attachments) && p.takesAttachments() && !p.observed.Stopped() && services.Tag(p.observed.Resource.Tags, services.ClaimTag) == p.target.Claim() {
		// All is claimed. Left in place, the annotation would fight anyone who takes the claim back.
		claim = p.annotate(ctx, infrav1.TakeClaimAnnotation, "")
	}
	power := p.convergePower(ctx, errors.Join(cluster, status, attachments))
	return errors.Join(labels, network, power, cluster, status, attachments, claim)
}

func (p *controlPlanePass) convergeCluster(ctx context.Context) error {
	arm := p.arm
	arm.AdmitUpgrade = func() error {
		if err := p.awaitHeldPools(ctx); err != nil {
			return err
		}
		return p.admitUpgrade()
	}
	observed, err := managedclusters.Reconcile(ctx, arm, p.target, p.startingPools)
	p.observed = observed
	// The annotation is good for one cluster, whichever pass comes to see it.
	if observed.Resource != nil && !observed.State.Deleting() {
		err = errors.Join(err, p.annotate(ctx, infrav1.AllowRecreateAnnotation, ""))
	}
	return p.report(infrav1.ManagedClusterRunningCondition, err)
}

func (p *controlPlanePass) takesAttachments() bool {
	return p.observed.Resource != nil && p.observed.State == azure.Succeeded
}

// service is the Reconcile of an attachment.
type service func(context.Context, async.Client, services.Cluster) error

// convergeAttachments looks after what can be added only to a cluster that is up.
func (p *controlPlanePass) convergeAttachments(ctx context.Context) error {
	if !p.takesAttachments() {
		return nil
	}
	return errors.Join(
		p.report(infrav1.PrivateEndpointsReadyCondition, p.unlessStopped(ctx, errorOnly(privateendpoints.Reconcile))),
		p.report(infrav1.FleetReadyCondition, p.unlessStopped(ctx, errorOnly(fleetmembers.Reconcile))),
		p.report(infrav1.AKSExtensionsReadyCondition, p.unlessStopped(ctx, errorOnly(extensions.Reconcile))),
		p.unlessStopped(ctx, errorOnly(maintenancewindows.Reconcile)),
	)
}
