package reconciler

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/resources"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// Session is one reconcile's access to Azure.
type Session struct {
	Target     services.Cluster
	Credential *credentials.Credential
	// Azure is what the services take. It only plans its writes during a hold, or if the policy is Observe.
	Azure async.Client
	// Records is the same store as Azure.Records.
	Records *RecordStore
	// Gate is the same as Azure.Gate.
	Gate *Gate

	request *Request
	turn    *scheduler.Turn
}

// SignIn signs in as the control plane's identity, and takes the object's turn in its subscription.
// It is the only way to a credential, for pools too. The caller must close the Session.
func (r *Request) SignIn(ctx context.Context, kind scheduler.Kind, target services.Cluster, owners lifecycle.Owners) (*Session, error) {
	if target.Subscription() == "" {
		return nil, azure.Stalled(infrav1.InvalidSpecReason,
			"The control plane names no subscription, and spec.subscriptionID cannot be set after its creation. "+
				"Set AZURE_SUBSCRIPTION_ID on the manager, and restart it")
	}
	r.takeCarried()
	annotation, err := lastapplied.Read(r.object)
	if err != nil {
		return nil, err
	}
	credential, err := r.Credentials.Get(ctx, target.ControlPlane, target.Subscription(), lifecycle.Scopes(target.ControlPlane))
	if err != nil {
		return nil, err
	}
	if target.Permissions.Identity, err = r.Credentials.Identity(ctx, target.ControlPlane); err != nil {
		return nil, err
	}
	if err := checkSubscription(target, annotation); err != nil {
		return nil, err
	}
	arm, err := r.connect(credential, target)
	if err != nil {
		return nil, err
	}
	key := scheduler.Key{Kind: kind, ObjectKey: client.ObjectKeyFromObject(r.object)}
	turn, err := r.takeTurn(ctx, key, target)
	if err != nil {
		return nil, err
	}

	r.hold = owners.Hold(r.Clock.Now())
	records := &RecordStore{request: r, owners: owners, annotation: annotation, identity: credential.Name, updates: map[string]string{}}
	s := &Session{Target: target, Credential: credential, Records: records, request: r, turn: turn}
	s.Gate = &Gate{ctx: ctx, session: s, sent: map[string]delivery{}}
	records.gate = s.Gate
	s.Azure = async.Client{ARM: arm, Records: records, Backoff: r.Backoff, Retry: owners.Retry(), Gate: s.Gate}
	s.Azure = s.Under(owners.Policy())
	ofControlPlane := records.Record
	if kind != scheduler.ControlPlane {
		ofControlPlane = func(id azure.ID) (async.Record, bool) { return lastapplied.ReadOrEmpty(target.ControlPlane).Record(id) }
	}
	s.Target.References = resources.NewResolver(ctx, s.Azure, target, ofControlPlane)
	return s, nil
}

func (r *Request) connect(credential *credentials.Credential, target services.Cluster) (*azure.Client, error) {
	arm, err := r.Connector.Connect(credential, credential.Cloud, credential.Key)
	if err != nil {
		return nil, err
	}
	arm = arm.Concealing(func() []string { return managedclusters.Secrets(target) })
	arm.Urgent = scheduler.Unfinished(r.object, *r.status.Conditions)
	kind, _ := scheduler.KindOf(r.object)
	arm.NewEdit = kind == scheduler.ControlPlane && arm.Urgent && kube.IsTrue(*r.status.Conditions, infrav1.SyncedCondition)
	arm.ResyncStart = r.resyncStart()
	arm.FullCheck = scheduler.InFullCheck(kube.ClusterKey(r.object), arm.ResyncStart, r.Timings)
	return arm, nil
}

func (r *Request) takeTurn(ctx context.Context, key scheduler.Key, target services.Cluster) (*scheduler.Turn, error) {
	if err := r.Scheduler.Upgrades.Restore(func() (map[scheduler.Key]client.ObjectKey, error) { return r.shownUpgrades(ctx) }); err != nil {
		return nil, err
	}
	subscription := scheduler.Subscription{Key: target.ID().Subscription().Key(), Unresponsive: r.Connector.LastCallTimedOut(target.ID())}
	return r.Scheduler.Begin(key, kube.ClusterKey(r.object), subscription)
}

// Close ends the object's turn in its subscription.
func (s *Session) Close() { s.turn.End() }

// Under returns the client for a resource that has the given policy, which may differ from the object's.
func (s *Session) Under(policy services.Policy) async.Client {
	c := s.Azure
	c.PlanOnly = s.request.hold != nil || policy.Observes()
	return c
}

// checkSubscription stops a reconcile if the manager's default subscription has changed. In the new subscription
// everything is absent, which would look like a finished deletion, or like a cluster that is yet to be made.
func checkSubscription(target services.Cluster, own lastapplied.Annotation) error {
	if target.ControlPlane.Spec.SubscriptionID != "" {
		return nil
	}
	// Both are needed: a new pool has no record yet, and a control plane that only observes never has one.
	recorded := slices.Concat(own.IDs(), lastapplied.ReadOrEmpty(target.ControlPlane).IDs())
	group := target.GroupID()
	for _, id := range recorded {
		if strings.EqualFold(id.Group().Name(), group.Name()) && id.Group().Key() != group.Key() {
			return &SubscriptionChangedError{Former: id.Subscription().Name()}
		}
	}
	return nil
}

// SubscriptionChangedError is the stall of a cluster that lies in the manager's former default subscription.
type SubscriptionChangedError struct{ Former string }

func (e *SubscriptionChangedError) Error() string { return e.Unwrap().Error() }

func (e *SubscriptionChangedError) Unwrap() error {
	return azure.Stalled(infrav1.ClusterVanishedReason,
		"The cluster lies in the subscription %s, which is no longer the manager's default. "+
			"Put it back in AZURE_SUBSCRIPTION_ID, and restart the manager", e.Former)
}
