package controllers

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func (w *world) identityAndSecret() (*infrav1.AzureClusterIdentity, *corev1.Secret) {
	return get[infrav1.AzureClusterIdentity](w, identityName), get[corev1.Secret](w, secretName)
}

func TestObjectsMayBeDeletedInAnyOrder(t *testing.T) {
	t.Parallel()
	// The Cluster takes whatever is left with it, so these are all the orders of it, its control plane and its pools.
	// The other objects are spread over them.
	for _, order := range []string{
		"identity Secret Cluster",
		"controlPlane managedCluster Cluster",
		"pools Cluster",
		"machinePools identity Cluster",
		"managedCluster controlPlane pools Cluster",
		"controlPlane machinePools Cluster",
		"pools machinePools controlPlane Cluster",
		"machinePools controlPlane Secret identity Cluster",
	} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			identity, secret := w.identityAndSecret()
			objects := map[string][]client.Object{
				"Cluster": {w.theCluster()}, "controlPlane": {w.controlPlane()}, "managedCluster": {get[infrav1.AzureManagedCluster](w, name)},
				"pools": {w.pool("system"), w.pool("user")}, "machinePools": {w.machinePoolOf("system"), w.machinePoolOf("user")},
				"identity": {identity}, "Secret": {secret},
			}
			var deleted []client.Object
			for kind := range strings.FieldsSeq(order) {
				for _, object := range objects[kind] {
					w.Expect(client.IgnoreNotFound(w.client.Delete(w.ctx, object))).To(Succeed())
					deleted = append(deleted, object)
				}
				w.runFor(poll)
			}
			w.awaitGone(deleted...)

			w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
			w.Expect(w.allConditions()).To(BeEmpty())
			w.expectNoWriteRefused()
		})
	}
}

func TestAPoolCausesNoCallOnceItsClusterIsBeingDeletedEvenIfTheCacheLags(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()
	w.lagBehind(w.theCluster())

	w.delete(w.theCluster())
	w.playClusterAPI()
	w.reconcileAll()

	w.Expect(list[managedPool](w)).To(BeEmpty())
	w.Expect(writes()).To(BeEmpty())
}

func TestAControlPlaneWhoseClusterWasForcedOutDeletesNothing(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)

	w.forceOut(w.theCluster())
	w.delete(w.machinePoolOf("system"), w.machinePoolOf("user"), w.controlPlane())
	w.expectNoWriteFor(resync)

	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.ClusterNotFoundReason, infrav1.AbandonAnnotation))
}

func TestAClusterDeletedDuringItsCreationLeavesNothing(t *testing.T) {
	t.Parallel()
	for i, after := range []string{"its group", "its network", "its subnet", "the AKS cluster"} {
		t.Run("after the request for "+after, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			writes := w.writes()
			w.afterEachCall(func(request *http.Request) {
				if request.Method == http.MethodPut && len(writes()) == i+1 {
					w.delete(w.theCluster())
				}
			})
			w.addDemo()
			w.awaitGone(w.theCluster())

			w.Expect(writes()[i+1:]).To(HaveEach(HavePrefix("DELETE")))
			w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
		})
	}
}

func TestAPoolDeletedWhileItsClusterIsCreatedIsDeletedAfterwards(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	// The pool's controller gets a pass between the last look at the pools and the arrival of the request.
	w.options.Azure.Transport = beforeCreate{w.options.Azure.Transport, func() {
		w.delete(w.machinePoolOf("user"), w.pool("user"))
		w.reconcile(work{w.manager.pools, "user"})
	}}
	w.restart()
	expectDeletedAfterwards := func() {
		t.Helper()
		bodies := w.bodiesPut(w.clusterID())
		w.until(resync, func() bool { return len(bodies()) > 0 && w.machinePoolOf("user") == nil && w.settled() })
		w.Expect(drift.Get(bodies()[0], "properties", "agentPoolProfiles")).To(HaveLen(2))
		w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(w.poolID("user")))
	}
	expectDeletedAfterwards()

	w.addPool(name, "user", infrav1.NodePoolModeUser)
	w.settle()
	w.azure.Remove(w.clusterID())
	w.awaitDrift()
	mark[controlPlane](w, name, infrav1.AllowRecreateAnnotation, "true")
	expectDeletedAfterwards()
	w.expectNoWriteRefused()
}

type beforeCreate struct {
	policy.Transporter
	act func()
}

func (b beforeCreate) Do(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, "/managedClusters/demo") {
		b.act()
	}
	return b.Transporter.Do(request)
}

func TestTheLastSystemPoolIsHeldUntilAnotherIsReady(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()

	w.delete(w.machinePoolOf("system"))
	w.runFor(resync)
	w.Expect(w.pool("system").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.LastSystemPoolReason, "Add another System pool"))
	w.Expect(w.manager.pools.StalledBySibling(w.ctx, w.pool("user"))).To(ConsistOf(HaveField("Name", "system")))

	w.addPool(name, "next", infrav1.NodePoolModeSystem)
	w.awaitGone(w.machinePoolOf("system"))
	w.Expect(writes()).To(Equal([]string{"PUT agentPools/next", "DELETE agentPools/system"}))

	edit(w, "user", func(pool *managedPool) { pool.Spec.Mode = infrav1.NodePoolModeSystem })
	edit(w, "next", func(pool *managedPool) { pool.Spec.Mode = infrav1.NodePoolModeUser })
	w.settle()
	w.Expect(w.inAzure(w.poolID("next"), "properties.mode")).To(Equal("User"))
	w.expectNoWriteRefused()
}

func TestAPoolsDeletionHonoursDisruptionBudgetsUntilToldNotTo(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{DisruptionBudget: true, Code: "PodDrainFailure", Message: "Evicting shop/web-0 would violate its budget."})

	w.delete(w.machinePoolOf("user"))
	w.until(resync, func() bool {
		return kube.FindCondition(w.pool("user").Status.Conditions, infrav1.SyncedCondition).Reason == infrav1.DeletionFailedReason
	})
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.DeletionFailedReason, "shop/web-0", infrav1.IgnoreDisruptionBudgetsAnnotation))
	w.runFor(resync)
	w.Expect(w.azure.ResourceIDs()).To(ContainElement(w.poolID("user")))

	mark[managedPool](w, "user", infrav1.IgnoreDisruptionBudgetsAnnotation, "true")
	w.until(6*poll, func() bool { return w.pool("user") == nil })
	w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(w.poolID("user")))
}

func TestWhatWasRemovedByHandDuringADeletionCountsAsDeleted(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.delete(w.theCluster())
	w.until(resync, func() bool { return w.stateInAzure(w.clusterID()) == "Deleting" })
	writes := w.writes()

	w.azure.Remove(w.groupID(name))
	w.awaitGone(w.theCluster())

	w.Expect(writes()).To(BeEmpty())
}

func TestAClusterThatNeverReachedAzureCanSimplyBeDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.azure.AddFault(azuresim.Fault{Status: http.StatusNotFound, Code: "SubscriptionNotFound"})
	w.addDemo()
	w.runFor(poll)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.AuthorizationFailedReason, "spec.subscriptionID"))

	w.delete(w.theCluster())
	w.runFor(0)

	w.Expect(w.theCluster()).To(BeNil())
}

func TestWithCredentialsGoneForGoodTheAbandonAnnotationLetsGo(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	edit(w, secretName, func(secret *corev1.Secret) { secret.Data["clientSecret"] = []byte("revoked") })
	calls := len(w.azure.Requests())

	w.delete(w.machinePoolOf("user"))
	w.runFor(resync)
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.AuthenticationFailedReason, infrav1.AbandonAnnotation))
	w.delete(w.theCluster())
	w.runFor(resync)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.AuthenticationFailedReason, infrav1.AbandonAnnotation))

	mark[controlPlane](w, name, infrav1.AbandonAnnotation, "true")
	w.runFor(0)
	w.Expect(w.theCluster()).To(BeNil())
	w.Expect(w.azure.Requests()).To(HaveLen(calls))
	w.Expect(w.events).To(haveEvent("Abandoned"))
	identity, secret := w.identityAndSecret()
	w.Expect(slices.Concat(identity.Finalizers, secret.Finalizers)).To(BeEmpty())
}

func TestAbandoningAClusterCoversPoolsThatAreDeletedFirst(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.addPool(name, "extra", infrav1.NodePoolModeUser)
	w.settle()
	writes := w.writes()

	mark[controlPlane](w, name, infrav1.AbandonAnnotation, "true")
	w.delete(w.machinePoolOf("user"))
	w.runFor(0)
	mark[controlPlane](w, name, infrav1.AbandonAnnotation, "")

	w.lagBehind(w.theCluster())
	mark[clusterv1.Cluster](w, name, infrav1.AbandonAnnotation, "true")
	w.delete(w.pool("extra"))
	w.reconcileAll()
	w.delete(w.controlPlane())
	w.reconcileAll()
	w.restart()
	w.deleteDemo()

	w.Expect(writes()).To(BeEmpty())
}

func TestAnIdentityAndItsSecretOutliveTheirLastCluster(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	long := strings.Repeat("x", 40)
	w.addCluster("other", func(cp *controlPlane) { cp.Name = long })
	w.addPool("other", "others", infrav1.NodePoolModeSystem)
	w.settle()
	identity, secret := w.identityAndSecret()
	w.Expect(identity.Finalizers).To(HaveLen(2))

	w.delete(secret, identity)
	w.deleteDemo()
	w.restart()
	w.runFor(resync)
	w.Expect(w.settled()).To(BeTrue(), w.describe)

	w.delete(get[clusterv1.Cluster](w, "other"))
	w.awaitGone(identity, secret)
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestASecretThatIsDeletedAloneIsLetGoSoThatItCanBeReplaced(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	_, secret := w.identityAndSecret()

	w.delete(secret)
	w.awaitGone(secret)
	w.delete(w.theCluster())
	w.runFor(poll)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.IdentityInvalidReason, secretName))

	w.create(&corev1.Secret{ObjectMeta: w.meta(secretName), Data: secret.Data})
	w.awaitGone(w.theCluster())
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestAManagerThatDiesAsItLetsGoStrandsNeitherIdentityNorControlPlane(t *testing.T) {
	t.Parallel()
	for what, lastWords := range map[string]int{"before it writes to the identity": 0, "after it writes to the identity": 1} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			identity, secret := w.identityAndSecret()
			dying := &dyingAtTheIdentity{Client: w.manager.Client, lastWords: lastWords}
			w.manager.Client = dying

			w.delete(w.theCluster(), identity, secret)
			w.until(resync, func() bool { return dying.dead })
			w.restart()

			w.awaitGone(&clusterv1.Cluster{ObjectMeta: w.meta(name)}, identity, secret)
			w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
		})
	}
}

// dyingAtTheIdentity makes no patch from the first one to an identity on, but for its last words.
type dyingAtTheIdentity struct {
	client.Client
	lastWords int
	dead      bool
}

func (c *dyingAtTheIdentity) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if _, ok := object.(*infrav1.AzureClusterIdentity); ok || c.dead {
		c.dead = true
		if c.lastWords--; c.lastWords < 0 {
			return errors.New("the manager has died")
		}
	}
	return c.Client.Patch(ctx, object, patch, options...)
}

func TestAManagerOfOneNamespaceLetsGoOfAnIdentityInAnother(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t), newWorld(t)
	w.options.Namespace = w.namespace
	w.restart()
	w.manager.Client = listsOneNamespace{w.manager.Client, w.namespace}
	w.addDemo(func(cp *controlPlane) { cp.Spec.IdentityRef.Namespace = other.namespace })
	finalizers := func() []string { return get[infrav1.AzureClusterIdentity](other, identityName).Finalizers }
	w.settle()
	w.Expect(finalizers()).To(HaveLen(1))

	edit(w, name, func(cp *controlPlane) { cp.Spec.IdentityRef.Namespace = w.namespace })
	w.settle()

	w.Expect(finalizers()).To(BeEmpty())
}

// listsOneNamespace lists as the cache of a manager with --namespace does.
type listsOneNamespace struct {
	client.Client
	namespace string
}

func (c listsOneNamespace) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return c.Client.List(ctx, into, append(options, client.InNamespace(c.namespace))...)
}
