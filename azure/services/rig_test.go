package services_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	testingclock "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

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
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	groupsPath = "/subscriptions/sub/resourceGroups/"
	poll       = 15 * time.Second
	// longestChain is the most operations that one row waits for in turn: a public address, and then its NAT gateway.
	longestChain = 2
)

// rig calls the services against the simulator, with no API server.
type rig struct {
	*WithT
	t          *testing.T
	clock      *testingclock.FakeClock
	azure      *azuresim.Server
	cloud      cloud.Configuration
	credential azcore.TokenCredential
	client     async.Client
	// from is the number of requests that came before the last reset.
	from int
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{WithT: NewWithT(t), t: t, clock: testingclock.NewFakeClock(time.Now())}
	var err error
	r.azure, err = azuresim.Start(azuresim.Options{Clock: r.clock})
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(r.azure.Close)
	r.azure.AddPrincipal(azuresim.Principal{TenantID: "tenant", ClientID: "client", Secret: "secret"})
	r.cloud = cloud.Configuration{
		ActiveDirectoryAuthorityHost: r.azure.URL(),
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: r.azure.URL(), Audience: r.azure.URL()}},
	}
	r.credential, err = azidentity.NewClientSecretCredential("tenant", "client", "secret", &azidentity.ClientSecretCredentialOptions{
		ClientOptions: azcore.ClientOptions{Cloud: r.cloud, Transport: r.azure.Client()}, DisableInstanceDiscovery: true,
	})
	r.Expect(err).NotTo(HaveOccurred())
	r.reset()
	return r
}

// reset leaves nothing in Azure but a fleet and the cluster's identity, and nothing on record.
func (r *rig) reset() {
	r.clock.Step(poll)
	for _, id := range r.azure.ResourceIDs() {
		r.azure.Remove(id)
	}
	r.Expect(r.azure.Plant(groupsPath+"fleet-group/providers/Microsoft.ContainerService/fleets/fleet", drift.Document{"location": "westeurope"})).To(Succeed())
	r.Expect(r.azure.Plant(elsewhere+"Microsoft.ManagedIdentity/userAssignedIdentities/cluster", drift.Document{
		"location": "westeurope", "properties": drift.Document{"principalId": "44444444-4444-4444-4444-444444444444"},
	})).To(Succeed())
	arm, err := azure.NewConnector(azure.Options{
		Transport: r.azure.Client(), Clock: r.clock, Version: "v0.0.0-test", CallTimeout: time.Minute, Poll: poll, Resync: 40 * poll,
	}).Connect(r.credential, r.cloud, "identity")
	r.Expect(err).NotTo(HaveOccurred())
	r.client = async.Client{ARM: arm, Records: memory{}, Backoff: async.NewBackoff(r.clock, poll)}
	r.from = len(r.azure.Requests())
}

// writes returns the body of each write since the last reset, by URL. None may come twice.
// ISSUER and APP stand for values that Azure makes up, and FOR-APP for a name that follows from one.
func (r *rig) writes() map[string]string {
	cluster, _ := r.azure.Resource(groupsPath + "group/providers/Microsoft.ContainerService/managedClusters/aks")
	app, _ := r.azure.Resource(groupsPath + "group/providers/Microsoft.ManagedIdentity/userAssignedIdentities/aks-app")
	madeUp := strings.NewReplacer(
		cmp.Or(drift.Text(cluster, "properties", "oidcIssuerProfile", "issuerURL"), "ISSUER"), "ISSUER",
		cmp.Or(drift.Text(app, "properties", "principalId"), "APP"), "APP")
	bodies := map[string]string{}
	for _, request := range r.azure.Requests()[r.from:] {
		if url := strings.TrimPrefix(request.URL, groupsPath); request.IsWrite() {
			body := madeUp.Replace(string(request.Body))
			if strings.Contains(body, `"principalId":"APP"`) {
				_, query, _ := strings.Cut(url, "?")
				url = path.Dir(url) + "/FOR-APP?" + query
			}
			r.Expect(bodies).NotTo(HaveKey(url))
			bodies[url] = body
		}
	}
	return bodies
}

// manifests are the objects of a cluster with a small System pool and a second pool.
type manifests struct {
	cluster      services.Cluster
	system, pool agentpools.Pool
	// embedded puts the second pool into the request that creates the cluster.
	embedded bool
}

func (r *rig) load(file string, into any) {
	data, err := os.ReadFile("testdata/" + file)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(yaml.UnmarshalStrict(data, into)).To(Succeed())
}

func (r *rig) everything() manifests {
	m := manifests{
		cluster: services.Cluster{
			Cluster:      &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "space", Name: "capi"}},
			ControlPlane: &infrav1.AzureManagedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: "space", Name: "aks"}},
			Values:       namesAsValues{},
			Permissions:  services.Permissions{Unchecked: true},
		},
		system: agentpools.Pool{Object: &infrav1.AzureManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Name: "system"}}, MachinePool: &clusterv1.MachinePool{}},
		pool:   agentpools.Pool{Object: &infrav1.AzureManagedMachinePool{}, MachinePool: &clusterv1.MachinePool{}},
	}
	network := &m.cluster.Cluster.Spec.ClusterNetwork
	network.Pods.CIDRBlocks, network.Services.CIDRBlocks = []string{"172.16.0.0/16"}, []string{"192.168.0.0/16"}
	m.system.Object.Spec.Mode, m.system.Object.Spec.SKU = infrav1.NodePoolModeSystem, "Standard_D2s_v3"
	m.pool.MachinePool.Spec.Replicas, m.pool.MachinePool.Spec.Template.Spec.Version = new(int32(3)), "v1.33.2"
	r.load("controlplane.yaml", &m.cluster.ControlPlane.Spec)
	r.load("pool.yaml", &m.pool.Object.Spec)
	r.load("more.yaml", &struct {
		ControlPlane *infrav1.AzureManagedControlPlaneSpec `json:"controlPlane"`
		Pool         *infrav1.AzureManagedMachinePoolSpec  `json:"pool"`
	}{&m.cluster.ControlPlane.Spec, &m.pool.Object.Spec})
	return m
}

// converge calls each row of the table of resources, and the services for a pool and the power state, in turn until each has
// nothing to wait for. It stops at an error, or once enough says so.
func (r *rig) converge(m manifests, enough func() bool) error {
	var parent managedclusters.Observed
	pool := func(ctx context.Context, c async.Client, cluster services.Cluster) (err error) {
		if parent, err = managedclusters.Get(ctx, c, cluster, azure.Fresh); err == nil {
			_, err = agentpools.Reconcile(ctx, c, cluster, parent, m.pool)
		}
		return err
	}
	power := func(ctx context.Context, c async.Client, cluster services.Cluster) (err error) {
		if parent, err = managedclusters.Get(ctx, c, cluster, azure.Recent); err == nil {
			_, err = managedclusters.ReconcilePower(ctx, c, cluster, parent)
		}
		return err
	}
	rows := func(stage lifecycle.Stage) (steps []service) {
		for _, row := range lifecycle.Resources(stage) {
			steps = append(steps, func(ctx context.Context, c async.Client, _ services.Cluster) error {
				_, err := row.Reconcile(ctx, c, m.input())
				if row.Advisory && azure.IsStalled(err) {
					return nil // As in the controller, nothing waits for such a row.
				}
				return err
			})
		}
		return steps
	}
	steps := slices.Concat(rows(lifecycle.BeforeCluster), rows(lifecycle.TheCluster), []service{pool}, rows(lifecycle.AfterCluster), []service{power})
	for _, reconcile := range steps {
		err := reconcile(r.t.Context(), r.client, m.cluster)
		if enough != nil && enough() {
			return nil
		}
		for range longestChain {
			if _, waiting := errors.AsType[*azure.WaitingError](err); waiting {
				r.clock.Step(poll)
				err = reconcile(r.t.Context(), r.client, m.cluster)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m manifests) input() lifecycle.Input {
	return lifecycle.Input{Target: m.cluster, ClusterAbsent: true, StartingPools: m.startingPools}
}

func (m manifests) startingPools(context.Context, azure.Freshness) ([]drift.Document, error) {
	system, err := agentpools.Profile(m.cluster, m.system)
	if err != nil || !m.embedded {
		return []drift.Document{system}, err
	}
	pool, err := agentpools.Profile(m.cluster, m.pool)
	return []drift.Document{system, pool}, err
}

// namesAsValues has every Secret and ConfigMap.
type namesAsValues struct{}

func (namesAsValues) Secret(name, key string) (string, error)    { return key + " of " + name, nil }
func (namesAsValues) ConfigMap(name, key string) (string, error) { return key + " of " + name, nil }

// memory is a RecordStore that keeps its records, by id, and nothing else.
type memory map[string]async.Record

func (m memory) Record(id azure.ID) (async.Record, bool) {
	record, ok := m[id.Key()]
	return record, ok
}

func (m memory) Recorded() (ids []azure.ID) {
	for key := range m {
		ids = append(ids, azure.ParseID(key))
	}
	return ids
}

func (m memory) Store(_ context.Context, id azure.ID, record *async.Record) error {
	if delete(m, id.Key()); record != nil {
		m[id.Key()] = *record
	}
	return nil
}

func (memory) Confirm(context.Context) error      { return nil }
func (memory) Wrote(context.Context, async.Write) {}
func (memory) LeftStanding(azure.ID, string)      {}
func (memory) Operation(azure.ID) string          { return "" }
func (m memory) Note(id azure.ID, record async.Record) error {
	return m.Store(context.Background(), id, &record)
}

func (memory) Settled(azure.ID) {}

// errorOnly adapts a service's Reconcile for a caller that needs only its error.
func errorOnly[R any](reconcile func(context.Context, async.Client, services.Cluster) (R, error)) service {
	return func(ctx context.Context, c async.Client, cluster services.Cluster) error {
		_, err := reconcile(ctx, c, cluster)
		return err
	}
}

// These are the services around a cluster, for the tests that judge them by their requests and errors.
var (
	reconcileGroups      = errorOnly(groups.Reconcile)
	reconcileNetwork     = errorOnly(virtualnetworks.Reconcile)
	reconcileSubnet      = errorOnly(subnets.Reconcile)
	reconcileEndpoints   = errorOnly(privateendpoints.Reconcile)
	reconcileFleetMember = errorOnly(fleetmembers.Reconcile)
	reconcileExtensions  = errorOnly(extensions.Reconcile)
	reconcileWindows     = errorOnly(maintenancewindows.Reconcile)
)
