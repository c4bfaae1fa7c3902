package hub

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

var rigCount atomic.Int32

// rig is a ClusterSet with an add-on of its own. Its name is that of the set, and of a namespace on every server.
type rig struct {
	*WithT
	t       *testing.T
	name    string
	hub     *cluster
	members []*cluster
	// resync is long unless a test sets it, so that no resync hides a missed event.
	resync time.Duration
	policy plan.RegistryPolicy
	stop   func()
}

// cluster is an API server as one rig sees it. The test's own requests do not pass the gate.
type cluster struct {
	*rig
	id     string
	client client.Client
	gate   *gate
}

// newRig prepares a set of three members, which are a, b and c, and runs the test in parallel. It does not start the add-on.
func newRig(t *testing.T) (r *rig, a, b, c *cluster) {
	t.Parallel()
	r = newEmptyRig(t)
	r.Expect(installMCS()).To(Succeed())
	return r, r.join("a", servers[0]), r.join("b", servers[1]), r.join("c", servers[2])
}

func newEmptyRig(t *testing.T) *rig {
	r := &rig{WithT: NewWithT(t), t: t, name: fmt.Sprintf("rig-%d", rigCount.Add(1)), resync: time.Hour}
	r.SetDefaultEventuallyTimeout(patience)
	r.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	r.hub = r.connect("hub", hubServer())
	set := r.set()
	set.Spec.ClusterSelector.MatchLabels = map[string]string{"set": "yes"}
	set.Spec.GracePeriodSeconds = 3600
	r.hub.create(set)
	return r
}

func (r *rig) connect(id string, server *apiserver.Server) *cluster {
	c := &cluster{rig: r, id: id, client: server.Client, gate: newGate(r.t, server.Config, r.name)}
	r.Expect(client.IgnoreAlreadyExists(c.client.Create(background, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.name}}))).To(Succeed())
	return c
}

// join adds a selected Cluster on a network that all share.
func (r *rig) join(id string, server *apiserver.Server) *cluster {
	c := r.connect(id, server)
	controlPlane, object, secret := c.controlPlane(), c.cluster(), c.secret()
	spec := &controlPlane.Spec
	spec.Version, spec.Location, spec.ResourceGroupName = "v1.34.3", "westeurope", "shared"
	spec.IdentityRef = &corev1.ObjectReference{Kind: infrav1.AzureClusterIdentityKind, Name: "identity"}
	spec.VirtualNetwork.Name = "shared"
	object.Labels = map[string]string{"set": "yes"}
	object.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: infrav1.AzureManagedControlPlaneKind, Name: id}
	secret.Labels, secret.Data = map[string]string{clusterv1.ClusterNameLabel: id}, map[string][]byte{"value": c.gate.kubeconfig(r)}
	r.hub.create(controlPlane, object, secret)
	r.members = append(r.members, c)
	return c
}

func (c *cluster) publishKubeconfig() {
	secret := get(c, c.hub, c.secret())
	secret.Data["value"] = c.gate.kubeconfig(c)
	c.hub.update(secret)
}

func (r *rig) start() {
	mgr, err := NewManager(r.hub.gate.config(), ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	}, Options{Namespace: r.name, Resync: r.resync, Registries: r.policy})
	r.Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(background)
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		r.Expect(<-done).To(Succeed())
	})
	r.t.Cleanup(r.stop)
}

// The next methods return an object that holds only its name.

func (r *rig) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.name, Name: name}
}

func (r *rig) set() *setv1.ClusterSet { return &setv1.ClusterSet{ObjectMeta: r.meta(r.name)} }

func (r *rig) service(name string) *corev1.Service { return &corev1.Service{ObjectMeta: r.meta(name)} }

func (r *rig) serviceExport(name string) *mcsv1.ServiceExport {
	return &mcsv1.ServiceExport{ObjectMeta: r.meta(name)}
}

func (r *rig) serviceImport(name string) *mcsv1.ServiceImport {
	return &mcsv1.ServiceImport{ObjectMeta: r.meta(name)}
}

func (c *cluster) cluster() *clusterv1.Cluster { return &clusterv1.Cluster{ObjectMeta: c.meta(c.id)} }

func (c *cluster) controlPlane() *infrav1.AzureManagedControlPlane {
	return &infrav1.AzureManagedControlPlane{ObjectMeta: c.meta(c.id)}
}

func (c *cluster) secret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: c.meta(c.id + "-kubeconfig")}
}

func get[T client.Object](g Gomega, c *cluster, object T) T {
	c.t.Helper()
	g.Expect(c.client.Get(background, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

func (c *cluster) create(objects ...client.Object) {
	c.t.Helper()
	for _, object := range objects {
		c.Expect(c.client.Create(background, object)).To(Succeed())
	}
}

func (c *cluster) update(object client.Object) {
	c.t.Helper()
	c.Expect(c.client.Update(background, object)).To(Succeed())
}

func (c *cluster) patch(object client.Object, mergePatch string) {
	c.t.Helper()
	c.Expect(c.client.Patch(background, object, client.RawPatch(types.MergePatchType, []byte(mergePatch)))).To(Succeed())
}

func (c *cluster) remove(object client.Object) {
	c.t.Helper()
	c.Expect(c.client.Delete(background, object)).To(Succeed())
}

// export makes and exports a Service with ready endpoints, and returns its slice.
func (c *cluster) export(name string, addresses ...string) *discoveryv1.EndpointSlice {
	c.t.Helper()
	return c.exportService(fixture.Service(c.name, name), addresses...)
}

func (c *cluster) exportService(service *corev1.Service, addresses ...string) *discoveryv1.EndpointSlice {
	c.t.Helper()
	slice := fixture.Slice(service, addresses...)
	c.create(service, slice, fixture.Export(service))
	return slice
}

// imported returns the slices that kube-proxy would use for a multi-cluster Service.
func (c *cluster) imported(g Gomega, service string) []discoveryv1.EndpointSlice {
	var list discoveryv1.EndpointSliceList
	g.Expect(c.client.List(background, &list, client.InNamespace(c.name), client.MatchingLabels{
		mcsv1.LabelServiceName: service, discoveryv1.LabelServiceName: service + "-clusterset",
	})).To(Succeed())
	return list.Items
}

func (c *cluster) endpoints(service string) func(Gomega) []string {
	return func(g Gomega) []string { return fixture.Endpoints(c.imported(g, service)...) }
}

func (c *cluster) awaitEndpoints(service string, lines ...string) {
	c.t.Helper()
	c.Eventually(c.endpoints(service)).Should(ConsistOf(lines), "endpoints of %s in %s", service, c.id)
}

func (r *rig) awaitEverywhere(service string, lines ...string) {
	r.t.Helper()
	for _, c := range r.members {
		c.awaitEndpoints(service, lines...)
	}
}

func (c *cluster) awaitExport(name string, conditions ...string) {
	c.t.Helper()
	c.Eventually(func(g Gomega) []string {
		return fixture.Conditions(get(g, c, c.serviceExport(name)).Status.Conditions)
	}).Should(ContainElements(conditions), "export %s in %s", name, c.id)
}

// made returns the resource version of each of the set's objects in the namespace, by "Kind name".
func (c *cluster) made(g Gomega) map[string]string {
	versions := map[string]string{}
	for kind, list := range map[string]client.ObjectList{
		"ServiceImport": &mcsv1.ServiceImportList{}, "Service": &corev1.ServiceList{}, "EndpointSlice": &discoveryv1.EndpointSliceList{},
	} {
		g.Expect(c.client.List(background, list, client.InNamespace(c.name), client.HasLabels{setv1.SetLabel})).To(Succeed())
		g.Expect(meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			versions[kind+" "+object.GetName()] = object.GetResourceVersion()
			return nil
		})).To(Succeed())
	}
	return versions
}

// awaitStates takes the start of each member's description, as in "a Unreachable AccessDenied".
func (r *rig) awaitStates(states ...string) {
	r.t.Helper()
	var want []OmegaMatcher
	for _, state := range states {
		want = append(want, HavePrefix(state))
	}
	r.Eventually(func(g Gomega) (lines []string) {
		for _, m := range get(g, r.hub, r.set()).Status.Members {
			lines = append(lines, strings.Join([]string{m.Name, string(m.State), m.Reason, m.Message}, " "))
		}
		return lines
	}).Should(HaveExactElements(want))
}

func (c *cluster) status(g Gomega) (status setv1.MemberStatus) {
	g.Expect(get(g, c.hub, c.set()).Status.Members).To(ContainElement(HaveField("Name", c.id), &status))
	return status
}

// awaitResyncs waits until the member has gone several times over this many Services. It needs a short rig.resync.
func (c *cluster) awaitResyncs(services int) {
	c.t.Helper()
	passes := func() (count float64) {
		families, err := metrics.Registry.Gather()
		c.Expect(err).NotTo(HaveOccurred())
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				labels := metric.GetLabel()
				if family.GetName() == "capaks_multicluster_passes_total" && labels[0].GetValue() == c.id && labels[1].GetValue() == c.name+"/"+c.name {
					count += metric.GetCounter().GetValue()
				}
			}
		}
		return count
	}
	c.Eventually(passes).Should(BeNumerically(">=", passes()+4*float64(services+1)), "passes in %s", c.id)
}
