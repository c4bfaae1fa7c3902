package services_test

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

func TestAPoolsPolicyFallsBackToItsControlPlanes(t *testing.T) {
	type declared struct {
		management infrav1.ManagementPolicy
		deletion   infrav1.DeletionPolicy
	}
	type effect struct{ observes, protects, deletes, deletesAdopted bool }
	for _, c := range []struct {
		name               string
		controlPlane, pool declared
		want               effect
	}{
		{"the defaults", declared{}, declared{}, effect{deletes: true}},
		{"an explicit Delete", declared{}, declared{"", "Delete"}, effect{deletes: true, deletesAdopted: true}},
		{"an inherited Protect", declared{"", "Protect"}, declared{}, effect{protects: true}},
		{"Orphan overrides Protect", declared{"", "Protect"}, declared{"", "Orphan"}, effect{}},
		{"what is observed is never deleted", declared{"Observe", ""}, declared{"", "Delete"}, effect{observes: true}},
		{"Manage overrides Observe", declared{"Observe", ""}, declared{"Manage", ""}, effect{deletes: true}},
	} {
		controlPlane, pool := &infrav1.AzureManagedControlPlane{}, &infrav1.AzureManagedMachinePool{}
		controlPlane.Spec.ManagementPolicy, controlPlane.Spec.DeletionPolicy = c.controlPlane.management, c.controlPlane.deletion
		pool.Spec.ManagementPolicy, pool.Spec.DeletionPolicy = c.pool.management, c.pool.deletion

		policy := services.PoolPolicy(pool, controlPlane)

		got := effect{policy.Observes(), policy.Protects(), policy.Deletes(), policy.DeletesAdopted()}
		NewWithT(t).Expect(got).To(Equal(c.want), c.name)
	}
}
