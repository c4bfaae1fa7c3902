package services_test

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/extensions"
	"github.com/capaks/cluster-api-provider-aks/azure/services/fleetmembers"
	"github.com/capaks/cluster-api-provider-aks/azure/services/groups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/maintenancewindows"
	"github.com/capaks/cluster-api-provider-aks/azure/services/privateendpoints"
	"github.com/capaks/cluster-api-provider-aks/azure/services/subnets"
	"github.com/capaks/cluster-api-provider-aks/azure/services/virtualnetworks"
)

type listService[T any] func(context.Context, async.Client, services.Cluster) ([]async.Result[T], error)

func asList[T any](reconcile func(context.Context, async.Client, services.Cluster) (async.Result[T], error)) listService[T] {
	return func(ctx context.Context, c async.Client, cluster services.Cluster) ([]async.Result[T], error) {
		result, err := reconcile(ctx, c, cluster)
		return []async.Result[T]{result}, err
	}
}

func TestEveryServiceReturnsWhatAzureHas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := attached{r, r.everything().cluster}
	spec := a.cluster.ControlPlane.Spec
	podSubnets := func(ctx context.Context, c async.Client, cluster services.Cluster) ([]async.Result[subnets.Subnet], error) {
		return subnets.ReconcileForPods(ctx, c, cluster, []string{"pods"})
	}

	expectAzuresObjects(a, groups.Reconcile, len(a.cluster.GroupIDs()))
	a.Expect(a.azure.Plant(a.cluster.ID().String(), drift.Document{"location": "westeurope"})).To(Succeed())
	expectAzuresObjects(a, asList(virtualnetworks.Reconcile), 1)
	expectAzuresObjects(a, asList(subnets.Reconcile), 1)
	expectAzuresObjects(a, podSubnets, 1)
	expectAzuresObjects(a, privateendpoints.Reconcile, len(spec.VirtualNetwork.Subnet.PrivateEndpoints))
	expectAzuresObjects(a, asList(fleetmembers.Reconcile), 1)
	expectAzuresObjects(a, extensions.Reconcile, len(spec.Extensions))
	expectAzuresObjects(a, maintenancewindows.Reconcile, len(spec.MaintenanceWindows))
}

// expectAzuresObjects checks a service's results twice: on the reconcile that creates its resources, and at rest.
func expectAzuresObjects[T any](a attached, reconcile listService[T], count int) {
	a.t.Helper()
	a.Expect(count).To(BeNumerically(">", 0))
	from := len(a.azure.Requests())
	results, err := reconcile(a.t.Context(), a.client, a.cluster)
	if _, waiting := errors.AsType[*azure.WaitingError](err); !waiting {
		a.Expect(err).NotTo(HaveOccurred())
	}
	a.Expect(a.azure.RequestsAfter(from)).To(ContainElement(HaveField("IsWrite()", true)))
	a.Expect(results).To(HaveLen(count))
	for _, result := range results {
		a.Expect(result.Resource).NotTo(BeNil(), result.ID.String())
		// No request holds the id, so it can only have come from Azure's answer.
		a.Expect(result.ID.Is(drift.Text(result.Document, "id"))).To(BeTrue(), result.ID.String())
	}

	_, err = a.settle(errorOnly(reconcile))
	a.Expect(err).NotTo(HaveOccurred())
	from = len(a.azure.Requests())
	results, err = reconcile(a.t.Context(), a.client, a.cluster)
	a.Expect(err).NotTo(HaveOccurred())
	a.Expect(a.azure.RequestsAfter(from)).NotTo(ContainElement(HaveField("IsWrite()", true)))
	a.Expect(results).To(HaveLen(count))
	for _, result := range results {
		inAzure, found := a.azure.Resource(result.ID.String())
		a.Expect(found).To(BeTrue(), result.ID.String())
		a.Expect(result.Resource).NotTo(BeNil(), result.ID.String())
		a.Expect(result.State).To(Equal(azure.Succeeded))
		for _, key := range []string{"id", "name"} {
			a.Expect(result.Document).To(HaveKeyWithValue(key, inAzure[key]))
		}
	}
}
