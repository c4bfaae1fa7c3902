package controllers

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// A world reconciles everything after any change, so its tests cannot see a missing watch. Here a world only prepares
// the objects and Azure. A real manager then takes over, and each case makes a change that only one watch delivers.

func runWatchCases(t *testing.T, cases map[string]func(*world)) {
	t.Helper()
	for watched, run := range cases {
		t.Run(watched, func(t *testing.T) {
			t.Parallel()
			run(newWorld(t))
		})
	}
}

func TestAControlPlaneIsReconciledAfterAChangeTo(t *testing.T) {
	t.Parallel()
	runWatchCases(t, map[string]func(*world){
		"itself": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			mark[controlPlane](w, name, clusterv1.PausedAnnotation, "true")
			w.Eventually(w.controlPlane).Should(bePaused())
		},
		"its Cluster": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			edit(w, name, pauseCluster)
			w.Eventually(w.controlPlane).Should(bePaused())
		},
		"Cluster API's connection to its cluster": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			fetches := w.credentialFetches()
			w.showConnection(metav1.ConditionFalse)
			w.Eventually(fetches).Should(HaveLen(1))
		},
		"a MachinePool that it waits for": func(w *world) {
			w.addDemo()
			// The control plane waits for a pool without an owner, and such a pool passes on no change to its MachinePool.
			edit(w, "user", func(pool *managedPool) { pool.OwnerReferences = nil })
			w.runFor(resync / 2)
			w.startManager()
			w.Eventually(w.controlPlane).Should(haveSynced(infrav1.WaitingForPoolsReason))
			writes := w.writes()
			w.delete(w.machinePoolOf("user"))
			w.Eventually(writes).Should(ContainElement("PUT managedClusters/demo"))
		},
		"a pool that needs a pod subnet": func(w *world) {
			w.addCluster(name)
			w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `podSubnetName: pods`))
			writes := w.settleAndStartManager()
			w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: more`))
			w.Eventually(writes).Should(ContainElement("PUT subnets/more"))
		},
		"its identity": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			edit(w, identityName, func(identity *infrav1.AzureClusterIdentity) {
				identity.Spec.AllowedNamespaces.List = []string{"another"}
			})
			w.Eventually(w.controlPlane).Should(haveSynced(infrav1.NamespaceNotAllowedByIdentityReason))
		},
		"the labels of its namespace": func(w *world) {
			allowed := map[string]string{"team": "web"}
			edit(w, identityName, func(identity *infrav1.AzureClusterIdentity) {
				identity.Spec.AllowedNamespaces.Selector = &metav1.LabelSelector{MatchLabels: allowed}
			})
			w.addSmallDemo()
			w.startManager()
			w.Eventually(w.controlPlane).Should(haveSynced(infrav1.NamespaceNotAllowedByIdentityReason))
			writes := w.writes()
			edit(w, w.namespace, func(namespace *corev1.Namespace) { namespace.Labels = allowed })
			w.Eventually(writes).Should(ContainElement("PUT resourceGroups/demo"))
		},
		"its identity's Secret": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			edit(w, secretName, func(secret *corev1.Secret) { secret.Data["clientSecret"] = []byte("wrong") })
			w.Eventually(w.controlPlane).Should(haveSynced(infrav1.AuthenticationFailedReason))
		},
		"a Secret that it publishes": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			kubeconfig := func() *corev1.Secret { return get[corev1.Secret](w, "demo-kubeconfig") }
			w.delete(kubeconfig())
			w.Eventually(kubeconfig).ShouldNot(BeNil())
		},
		"a Secret that its spec names": func(w *world) {
			w.create(&corev1.Secret{ObjectMeta: w.meta("values"), Data: map[string][]byte{"key": []byte("first")}})
			w.addDemoWithoutNetwork(withSpec(w, `armSecretProperties: [{path: tags.key, secretKeyRef: {name: values, key: key}}]`))
			writes := w.settleAndStartManager()
			edit(w, "values", func(secret *corev1.Secret) { secret.Data["key"] = []byte("second") })
			w.Eventually(writes).Should(ContainElement(HaveSuffix("managedClusters/demo")))
		},
		"the ConfigMap that it publishes": func(w *world) {
			w.addDemoWithoutNetwork(withSpec(w, `oidcIssuerProfile: {enabled: true}`))
			w.settleAndStartManager()
			issuer := func() *corev1.ConfigMap { return get[corev1.ConfigMap](w, issuerConfigMap) }
			w.delete(issuer())
			w.Eventually(issuer).ShouldNot(BeNil())
		},
		"its cluster in Azure": func(w *world) {
			w.addDemoWithoutNetwork(withSpec(w, `additionalTags: {team: web}`))
			writes := w.settleAndStartManager(listAzureOften)
			w.setInAzure(w.clusterID(), "tags.team", "another")
			w.Eventually(writes).Should(ContainElement("PATCH managedClusters/demo"))
		},
	})
}

func TestAPoolIsReconciledAfterAChangeTo(t *testing.T) {
	t.Parallel()
	system := func(w *world) func() *managedPool {
		return func() *managedPool { return w.pool("system") }
	}
	runWatchCases(t, map[string]func(*world){
		"itself": func(w *world) {
			w.addClusterWithoutControlPlane()
			w.startManager()
			mark[managedPool](w, "system", clusterv1.PausedAnnotation, "true")
			w.Eventually(system(w)).Should(bePaused())
		},
		"its Cluster": func(w *world) {
			w.addClusterWithoutControlPlane()
			w.startManager()
			edit(w, name, pauseCluster)
			w.Eventually(system(w)).Should(bePaused())
		},
		"its control plane": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			mark[controlPlane](w, name, clusterv1.PausedAnnotation, "true")
			w.Eventually(system(w)).Should(bePaused())
		},
		"its identity": func(w *world) {
			w.addDemoWithoutNetwork()
			w.settleAndStartManager()
			w.changeIdentity(func(identity *infrav1.AzureClusterIdentitySpec) {
				identity.AllowedNamespaces.List = []string{"another"}
			})
			w.Eventually(system(w)).Should(haveSynced(infrav1.NamespaceNotAllowedByIdentityReason))
		},
		"its MachinePool's spec": func(w *world) {
			w.addDemoWithoutNetwork()
			writes := w.settleAndStartManager()
			w.scaleTo("system", 3)
			w.Eventually(writes).Should(ContainElement("PUT agentPools/system"))
		},
		"its MachinePool's Nodes": func(w *world) {
			w.addDemo()
			w.settle()
			w.joinNodesOf("user")
			edit(w, "user", sized(largeSize))
			w.runFor(resync / 2)
			w.startManager()
			w.Expect(w.pool("user")).To(haveSynced(infrav1.ReplacingReason))
			writes := w.writes()
			w.joinNodesOf(otherUser)
			w.Eventually(writes).Should(ContainElement("DELETE agentPools/user"))
		},
		"the pool that it duplicates": func(w *world) {
			w.addDemo()
			w.settle()
			w.addPool(name, "twin", infrav1.NodePoolModeUser, withPoolSpec(w, `name: user`))
			// The pause keeps the first object's own reconcile from handing the pool over.
			mark[managedPool](w, "user", clusterv1.PausedAnnotation, "true")
			w.startManager()
			twin := func() *managedPool { return w.pool("twin") }
			w.Eventually(twin).Should(haveSynced(infrav1.DuplicatePoolReason))
			w.forceOut(w.pool("user"))
			w.Eventually(twin).ShouldNot(haveSynced(infrav1.DuplicatePoolReason))
		},
		"a Secret that its spec names": func(w *world) {
			w.create(&corev1.Secret{ObjectMeta: w.meta("values"), Data: map[string][]byte{"key": []byte("first")}})
			w.addCluster(name)
			w.addPool(name, "system", infrav1.NodePoolModeSystem,
				withPoolSpec(w, `armSecretProperties: [{path: properties.nodeLabels.key, secretKeyRef: {name: values, key: key}}]`))
			writes := w.settleAndStartManager()
			edit(w, "values", func(secret *corev1.Secret) { secret.Data["key"] = []byte("second") })
			w.Eventually(writes).Should(ContainElement("PUT agentPools/system"))
		},
		"its pool in Azure": func(w *world) {
			w.addCluster(name)
			w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `nodeLabels: {tier: web}`))
			writes := w.settleAndStartManager(listAzureOften)
			w.setInAzure(w.poolID("system"), "properties.nodeLabels.tier", "another")
			w.Eventually(writes).Should(ContainElement("PUT agentPools/system"))
		},
	})
}

func TestAnAzureManagedClusterIsReconciledAfterAChangeTo(t *testing.T) {
	t.Parallel()
	managed := func(w *world) func() *infrav1.AzureManagedCluster {
		return func() *infrav1.AzureManagedCluster { return get[infrav1.AzureManagedCluster](w, name) }
	}
	runWatchCases(t, map[string]func(*world){
		"itself": func(w *world) {
			w.addClusterWithoutControlPlane()
			w.startManager()
			mark[infrav1.AzureManagedCluster](w, name, clusterv1.PausedAnnotation, "true")
			w.Eventually(managed(w)).Should(bePaused())
		},
		"its Cluster": func(w *world) {
			w.addClusterWithoutControlPlane()
			w.startManager()
			edit(w, name, pauseCluster)
			w.Eventually(managed(w)).Should(bePaused())
		},
		"its control plane": func(w *world) {
			// The pause leaves the control plane's status to this test.
			w.addCluster(name, func(cp *controlPlane) { cp.Annotations = map[string]string{clusterv1.PausedAnnotation: "true"} })
			w.startManager()
			edit(w, name, func(cp *controlPlane) { cp.Status.Initialized = true })
			w.Eventually(managed(w)).Should(HaveField("Status.Initialization.Provisioned", Equal(new(true))))
		},
	})
}

func TestAnIdentitysSecretIsReconciledAfterAChangeTo(t *testing.T) {
	t.Parallel()
	useIdentity := func(identity *infrav1.AzureClusterIdentity) {
		identity.Finalizers = []string{infrav1.ControlPlaneFinalizer + "/user"}
	}
	awaitFinalizer := func(w *world) {
		w.t.Helper()
		finalizers := func() []string { return get[corev1.Secret](w, secretName).Finalizers }
		w.Eventually(finalizers).Should(ConsistOf("aks.infrastructure.cluster.x-k8s.io/identity-in-use"))
	}
	runWatchCases(t, map[string]func(*world){
		"itself": func(w *world) {
			edit(w, identityName, useIdentity)
			w.startManager()
			awaitFinalizer(w)
			edit(w, secretName, func(secret *corev1.Secret) { secret.Finalizers = nil })
			awaitFinalizer(w)
		},
		"the identity": func(w *world) {
			w.startManager()
			edit(w, identityName, useIdentity)
			awaitFinalizer(w)
		},
	})
}

func TestANewManagerReconcilesUnfinishedObjectsFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	add := func(name string, conditions infrav1.Conditions, operations ...infrav1.Future) {
		cp := &controlPlane{ObjectMeta: w.meta(name)}
		cp.Spec.Version, cp.Spec.IdentityRef = startVersion, &corev1.ObjectReference{Name: identityName}
		cp.Spec.SubscriptionID, cp.Spec.Location, cp.Spec.ResourceGroupName = w.subscription, "westeurope", name
		pool := &managedPool{ObjectMeta: w.meta(name)}
		pool.Spec.Mode, pool.Spec.SKU = infrav1.NodePoolModeUser, smallSize
		w.create(cp, pool)
		edit(w, name, func(cp *controlPlane) {
			cp.Status.Conditions, cp.Status.LongRunningOperationStates = conditions, operations
		})
		edit(w, name, func(pool *managedPool) {
			pool.Status.Conditions, pool.Status.LongRunningOperationStates = conditions, operations
		})
	}
	synced := infrav1.Conditions{{
		Type: infrav1.SyncedCondition, Status: metav1.ConditionTrue, Reason: infrav1.SucceededReason,
		ObservedGeneration: 1, LastTransitionTime: metav1.Now(),
	}}
	// The objects that must come first are the last by name and by age.
	for i := range 6 {
		add(fmt.Sprint("settled", i), synced)
	}
	add("unsynced", nil)
	add("waiting", nil, infrav1.Future{Type: "PUT", ServiceName: "service", Name: "waiting", Data: "operation"})

	// With a concurrency of zero, controller-runtime starts one worker, which takes the queue in its order.
	log := w.startManager(func(options *Options) { options.ControlPlaneConcurrency, options.MachinePoolConcurrency = 0, 0 })

	for _, kind := range []string{infrav1.AzureManagedControlPlaneKind, infrav1.AzureManagedMachinePoolKind} {
		w.Eventually(log.order).WithArguments(kind).Should(HaveLen(8), kind)
		w.Expect(log.order(kind)[:2]).To(Equal([]string{"waiting", "unsynced"}), kind)
	}
}

// settleAndStartManager returns a function that lists Azure's writes from the moment that the manager is idle.
func (w *world) settleAndStartManager(configure ...func(*Options)) func() []string {
	w.t.Helper()
	w.settle()
	w.startManager(configure...)
	return w.writes()
}

// addDemoWithoutNetwork adds the cluster that is cheapest to bring up: it has one pool, and AKS manages its network.
func (w *world) addDemoWithoutNetwork(changes ...func(*controlPlane)) {
	w.t.Helper()
	w.addSmallDemo(append(changes, withSpec(w, `aksManagedNetwork: true`))...)
}

// addClusterWithoutControlPlane adds the usual cluster with its System pool, but no control plane that could pass a change on.
func (w *world) addClusterWithoutControlPlane() {
	w.t.Helper()
	w.addSmallDemo()
	w.delete(w.controlPlane())
}

func listAzureOften(options *Options) { options.Watch.Period = 200 * time.Millisecond }

func pauseCluster(cluster *clusterv1.Cluster) { cluster.Spec.Paused = new(true) }

func bePaused() OmegaMatcher {
	return HaveField("Status.Conditions", haveCondition(infrav1.PausedCondition, infrav1.PausedReason))
}

func haveSynced(reason string) OmegaMatcher {
	return HaveField("Status.Conditions", haveCondition(infrav1.SyncedCondition, reason))
}
