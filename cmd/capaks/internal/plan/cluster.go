package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/extensions"
	"github.com/capaks/cluster-api-provider-aks/azure/services/fleetmembers"
	"github.com/capaks/cluster-api-provider-aks/azure/services/groups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/maintenancewindows"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/privateendpoints"
	"github.com/capaks/cluster-api-provider-aks/azure/services/subnets"
	"github.com/capaks/cluster-api-provider-aks/azure/services/virtualnetworks"
	"github.com/capaks/cluster-api-provider-aks/controllers"
)

// Azure is where a plan reads.
type Azure interface {
	// Connect returns a client for a value of spec.azureEnvironment.
	Connect(ctx context.Context, environment string) (*azure.Client, error)
	// Subscription stands in for an empty spec.subscriptionID.
	Subscription() string
}

// Objects describe one cluster as an API server stores them, defaults included.
type Objects struct {
	// Cluster needs its Cluster and ControlPlane, and Values if those refer to Secrets or ConfigMaps.
	services.Cluster
	Pools []agentpools.Pool
}

// Cluster plans one cluster. What the controllers have on record comes from the objects' last-applied annotations.
// The error says why Azure could not be read; whatever is wrong with the objects is among the result's refusals.
func Cluster(ctx context.Context, in Azure, objects Objects) (Result, error) {
	p, err := newPlanner(ctx, in, objects, nil)
	if err != nil {
		return Result{}, err
	}
	p.apply(ctx)
	return p.finish()
}

// planner plans one cluster. It keeps the first error that leaves Azure unknown, and then does no more.
type planner struct {
	arm    *azure.Client
	target services.Cluster
	pools  []agentpools.Pool
	// base is the same cluster as it was declared before, if that is known.
	base *planner

	// earlier and settled hold records by object: those from before, and those that the plan would leave.
	earlier, settled map[string]map[string]async.Record
	// served names the pool objects that have a pool in Azure once the plan has been carried out.
	served  map[string]bool
	secrets *secrets
	// gone lists what this plan, or another that shares the list, deletes.
	gone *[]azure.ID
	// adopting is set if the plan adopts the AKS cluster, and with it the declared pools.
	adopting bool
	// with names the resource whose write carries the changes being entered.
	with string

	result Result
	err    error
}

func newPlanner(ctx context.Context, in Azure, objects Objects, base *planner) (*planner, error) {
	p := &planner{
		target: objects.Cluster, pools: objects.Pools, base: base, settled: map[string]map[string]async.Record{},
		served: map[string]bool{}, secrets: &secrets{}, gone: new([]azure.ID), result: newResult(objects.Cluster.Cluster.Namespace, objects.Cluster.Cluster.Name),
	}
	if base != nil {
		p.earlier, p.secrets = base.settled, base.secrets
	}
	p.target.ControlPlane = p.target.ControlPlane.DeepCopy()
	p.target.DefaultSubscription = cmp.Or(p.target.DefaultSubscription, in.Subscription())
	if p.target.Values != nil {
		p.target.Values = watchedValues{p.target.Values, p.secrets}
	}
	if p.target.Subscription() == "" {
		return nil, fmt.Errorf("%s names no subscription; set spec.subscriptionID, pass --subscription or set AZURE_SUBSCRIPTION_ID", nameOf(p.target.ControlPlane))
	}
	p.secrets.known = append(p.secrets.known, managedclusters.Secrets(p.target)...)
	arm, err := in.Connect(ctx, p.target.ControlPlane.Spec.AzureEnvironment)
	if err != nil {
		return nil, err
	}
	p.arm = arm.Fork().Concealing(func() []string { return p.secrets.known })
	return p, nil
}

func (p *planner) finish() (Result, error) {
	if p.err != nil {
		return Result{}, fmt.Errorf("planning Cluster %s: %w", p.target.Claim(), p.err)
	}
	p.result.ID = p.target.ID().String()
	return p.result, nil
}

func (p *planner) controlPlane() actor {
	return actorFor(p.target.ControlPlane, p.target.Cluster)
}

func (p *planner) actorOf(pool agentpools.Pool) actor {
	return actorFor(pool.Object, p.target.ControlPlane, p.target.Cluster)
}

type service func(context.Context, async.Client, services.Cluster) error

func (p *planner) run(ctx context.Context, a actor, s service) outcome {
	return p.step(a, func(c async.Client) error { return s(ctx, c, p.target) })
}

// apply takes the controllers' steps in their order, each as if those before it had succeeded.
func (p *planner) apply(ctx context.Context) {
	parent, found := p.locate(ctx)
	if !found || !p.takeUp(ctx, parent) || !p.applyNetwork(ctx, parent) {
		return
	}
	stopped := parent.Resource != nil && parent.Stopped()
	if stopped {
		defer p.explainStop(len(p.result.Changes))
		p.applyPower(ctx, parent)
	}
	o := p.step(p.controlPlane(), func(c async.Client) error {
		_, err := managedclusters.Reconcile(ctx, c, p.target, p.startingProfiles)
		return err
	})
	if parent.Absent && len(o.writes) == 0 || p.err != nil {
		return
	}
	var body drift.Document
	if len(o.writes) > 0 {
		body = o.writes[0].Body
	}
	projected := project(parent, body)
	p.applyPools(ctx, project(parent, nil), projected)
	for _, s := range []service{errorOnly(privateendpoints.Reconcile), errorOnly(fleetmembers.Reconcile), errorOnly(extensions.Reconcile), errorOnly(maintenancewindows.Reconcile)} {
		p.run(ctx, p.controlPlane(), s)
	}
	if !stopped {
		p.applyPower(ctx, projected.Observed)
	}
}

// applyNetwork reports whether the AKS cluster can follow. Trouble here holds back only one that is yet to be created.
func (p *planner) applyNetwork(ctx context.Context, parent managedclusters.Observed) bool {
	controlPlane, network := p.controlPlane(), p.controlPlane()
	o := p.run(ctx, controlPlane, errorOnly(groups.Reconcile))
	lacksGroup := controlPlane.observes && slices.ContainsFunc(o.writes, func(write async.Finding) bool { return write.Action != async.Update })
	network.observes = lacksGroup || services.NetworkPolicy(p.target.ControlPlane).Observes()
	for _, s := range []service{errorOnly(virtualnetworks.Reconcile), errorOnly(subnets.Reconcile), p.podSubnets} {
		if o.refused && parent.Absent {
			return false
		}
		if o = p.run(ctx, network, s); parent.Absent && network.observes && !controlPlane.observes && len(o.writes) > 0 {
			p.notice(&p.result.Refusals, network, infrav1.ObservedReason, "The cluster is not created while "+o.writes[0].ID.Short()+
				" is missing or differs, and is only observed. Put that right in Azure, or set spec.virtualNetwork.managementPolicy to Manage")
			return false
		}
	}
	return !o.refused || !parent.Absent
}

func (p *planner) podSubnets(ctx context.Context, c async.Client, cluster services.Cluster) error {
	_, err := subnets.ReconcileForPods(ctx, c, cluster, p.podSubnetNames())
	return err
}

func (p *planner) podSubnetNames() (names []string) {
	for _, pool := range p.pools {
		if own := actorFor(pool.Object); pool.Object.Spec.PodSubnetName != "" && !own.observes && own.lineage.Held(time.Now()) == nil {
			names = append(names, pool.Object.Spec.PodSubnetName)
		}
	}
	return names
}

// locate reads the AKS cluster, which may go by another name. It is not found if it is another's or has vanished.
func (p *planner) locate(ctx context.Context) (observed managedclusters.Observed, found bool) {
	o := p.step(p.controlPlane(), func(c async.Client) (err error) {
		if observed, err = managedclusters.Find(ctx, c, p.target, azure.Recent); err != nil {
			return err
		}
		annotations := p.target.ControlPlane.Annotations
		if annotations[infrav1.AzureNameAnnotation] == "" {
			name, err := managedclusters.FindClaimed(ctx, c, p.target, observed)
			if err != nil {
				return err
			}
			if name != "" {
				metav1.SetMetaDataAnnotation(&p.target.ControlPlane.ObjectMeta, infrav1.AzureNameAnnotation, name)
				observed, err = managedclusters.Find(ctx, c, p.target, azure.Recent)
				return err
			}
		}
		if record, _ := c.Records.Record(p.target.ID()); observed.Absent {
			return controllers.MayCreate(p.target, record)
		}
		return nil
	})
	return observed, !o.refused
}

// errorOnly adapts a service's Reconcile for a caller that needs only its error.
func errorOnly[R any](reconcile func(context.Context, async.Client, services.Cluster) (R, error)) service {
	return func(ctx context.Context, c async.Client, cluster services.Cluster) error {
		_, err := reconcile(ctx, c, cluster)
		return err
	}
}
