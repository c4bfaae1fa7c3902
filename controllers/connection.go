package controllers

import (
	"context"
	"errors"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// connection is a pass's way to Azure.
type connection struct {
	target     services.Cluster
	credential *credentials.Credential
	journal    *journal
	arm        async.Client
	// kubeconfigTended is set once a control plane's pass has seen to <cluster>-kubeconfig with what Azure gave it.
	kubeconfigTended bool
}

func (s *shared) targetOf(ctx context.Context, cluster *clusterv1.Cluster, controlPlane *infrav1.AzureManagedControlPlane) services.Cluster {
	return services.Cluster{
		Cluster: cluster, ControlPlane: controlPlane, DefaultSubscription: s.DefaultSubscription, Values: s.reader.values(ctx, controlPlane.Namespace),
	}
}

// dial signs in as the control plane's identity. It is the only way to a credential, for pools too.
func (p *pass) dial(ctx context.Context, target services.Cluster, lineage lineage, operations *[]infrav1.Future) (connection, error) {
	if target.Subscription() == "" {
		return connection{}, azure.Stalled(infrav1.InvalidSpecReason,
			"The control plane names no subscription, and spec.subscriptionID cannot be set after its creation. Set AZURE_SUBSCRIPTION_ID on the manager, and restart it")
	}
	ledger, err := readLedger(p.object)
	if err != nil {
		return connection{}, err
	}
	credential, err := p.credentials.Get(ctx, target.ControlPlane, target.Subscription())
	if err != nil {
		return connection{}, err
	}
	if err := checkSubscription(target, ledger); err != nil {
		return connection{}, err
	}
	arm, err := p.azure.Connect(credential, credential.Cloud, credential.Key)
	if err != nil {
		return connection{}, err
	}
	arm = arm.Concealing(func() []string { return managedclusters.Secrets(target) })
	if err := errors.Join(p.recallUpgrades(ctx), p.enterLane(target)); err != nil {
		return connection{}, err
	}
	arm.Urgent = unfinished(p.object, *p.conditions)
	arm.ResyncStart = epoch(clusterKey(p.object), p.clock.Now(), p.Azure.Resync)
	if p.hold = lineage.hold(p.clock.Now()); p.hold == nil && lineage.policy().Observes() {
		p.hold = p.observing()
	}
	journal := &journal{pass: p, lineage: lineage, ledger: ledger, operations: operations, identity: credential.Name}
	return connection{
		target: target, credential: credential, journal: journal,
		arm: async.Client{ARM: arm, Records: journal, Backoff: p.backoff, PlanOnly: p.hold != nil, Retry: Lineage(lineage).Retry(), AdmitUpgrade: p.admitUpgrade},
	}, nil
}

// checkSubscription stops at a changed default. In another subscription all is absent, which would pass for a finished
// deletion, or for a cluster yet to be made.
func checkSubscription(target services.Cluster, own ledger) error {
	if target.ControlPlane.Spec.SubscriptionID != "" {
		return nil
	}
	// A new pool has no record yet, and a control plane that only observes never has one.
	above, _ := readLedger(target.ControlPlane)
	group := target.GroupID()
	for _, id := range append(own.ids(), above.ids()...) {
		if strings.EqualFold(id.Group().Name(), group.Name()) && id.Group().Key() != group.Key() {
			return &changedSubscriptionError{former: id.Subscription().Name()}
		}
	}
	return nil
}

// changedSubscriptionError is a stall that knows where the cluster is.
type changedSubscriptionError struct{ former string }

func (e *changedSubscriptionError) Error() string { return e.Unwrap().Error() }

func (e *changedSubscriptionError) Unwrap() error {
	return azure.Stalled(infrav1.ClusterVanishedReason,
		"The cluster lies in the subscription %s, which is no longer the manager's default. Put it back in AZURE_SUBSCRIPTION_ID, and restart the manager", e.former)
}
