package controllers

import (
	"net/http"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// These tests are about the role that a new cluster's identity gets on the subnets that were made for it.

const (
	putSubnetRole    = "PUT roleAssignments/subnets/demo"
	deleteSubnetRole = "DELETE roleAssignments/subnets/demo"
)

var subnetRoleGUIDs = map[string]string{
	"Network Contributor": "4d97b98b-1d4f-4787-a291-c67834d212e7",
	"Contributor":         "b24988ac-6180-42a0-ab88-20f7382dd24c",
	"Reader":              "acdd72a7-3385-48ef-bd42-f606fba81ae7",
}

func (w *world) demoSubnetID() string { return w.networkID(name, name) + "/subnets/" + name }

// assignmentsAt returns the ids of the role assignments at exactly one scope.
func (w *world) assignmentsAt(scope string) []string {
	return slices.DeleteFunc(w.azure.ResourceIDs(), func(id string) bool {
		return !strings.EqualFold(path.Dir(id), scope+"/providers/Microsoft.Authorization/roleAssignments")
	})
}

// subnetContributors returns the principals that have Network Contributor on a subnet itself.
func (w *world) subnetContributors(subnet string) (principals []any) {
	for _, id := range w.assignmentsAt(subnet) {
		if role, _ := w.inAzure(id, "properties.roleDefinitionId").(string); path.Base(role) == subnetRoleGUIDs["Network Contributor"] {
			principals = append(principals, w.inAzure(id, "properties.principalId"))
		}
	}
	return principals
}

func (w *world) systemPrincipal() any { return w.inAzure(w.clusterID(), "identity.principalId") }

// giveRoleAsOwner makes a role assignment as a person would, and returns its id.
func (w *world) giveRoleAsOwner(role, scope string, properties drift.Document) string {
	w.t.Helper()
	id := scope + "/providers/Microsoft.Authorization/roleAssignments/" + uuid.NewString()
	properties["roleDefinitionId"] = "/subscriptions/" + w.subscription + "/providers/Microsoft.Authorization/roleDefinitions/" + subnetRoleGUIDs[role]
	w.actInAzure(http.MethodPut, id, drift.Document{"properties": properties})
	return id
}

// makeControlPlaneIdentity makes a user-assigned identity, and returns the members of a spec that uses it.
func (w *world) makeControlPlaneIdentity(identity string) (spec string, principal any) {
	w.t.Helper()
	id := w.groupID("identities") + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/" + identity
	w.actInAzure(http.MethodPut, w.groupID("identities"), drift.Document{"location": "westeurope"})
	w.actInAzure(http.MethodPut, id, drift.Document{"location": "westeurope"})
	return `identity: {type: UserAssigned, userAssignedIdentityResourceID: ` + id + `}`, w.inAzure(id, "properties.principalId")
}

func (w *world) letProviderGiveRoles(may bool) {
	w.azure.AddPrincipal(azuresim.Principal{TenantID: tenantID, ClientID: clientID, Secret: clientSecret, CannotGrantRoles: !may})
}

// subnetRoleWrites returns a function that lists the writes of role assignments from now on.
func (w *world) subnetRoleWrites() func() []string {
	writes := w.writes()
	return func() []string {
		return slices.DeleteFunc(writes(), func(write string) bool { return !strings.Contains(write, " roleAssignments/") })
	}
}

func (w *world) subnetRoleCondition() infrav1.Condition {
	return kube.FindCondition(w.controlPlane().Status.Conditions, infrav1.SubnetRoleAssignedCondition)
}

func (w *world) subnetRoleAssigned() bool {
	return kube.IsTrue(w.controlPlane().Status.Conditions, infrav1.SubnetRoleAssignedCondition)
}

// demoWithoutRightToGiveRoles starts a world in which the cluster is up, and the provider is a mere Contributor.
func demoWithoutRightToGiveRoles(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.letProviderGiveRoles(false)
	w.addSmallDemo()
	w.settle()
	return w
}

// runAdvisedCommands does what the commands in the condition ask for. A shell splits them into words, as the user's would.
func (w *world) runAdvisedCommands() {
	w.t.Helper()
	commands := firstGroups("`az ([^`]+)`", w.subnetRoleCondition().Message)
	w.Expect(commands).NotTo(BeEmpty())
	for _, command := range commands {
		out, err := exec.CommandContext(w.ctx, "sh", "-c", `printf '%s\n' `+command).Output()
		w.Expect(err).NotTo(HaveOccurred())
		words := strings.Split(strings.TrimSpace(string(out)), "\n")
		w.Expect(words[:3]).To(Equal([]string{"role", "assignment", "create"}))
		flags := map[string]string{}
		for pair := range slices.Chunk(words[3:], 2) {
			flags[pair[0]] = pair[1]
		}
		w.Expect(flags).To(HaveLen(4))
		w.giveRoleAsOwner(flags["--role"], flags["--scope"], drift.Document{
			"principalId": flags["--assignee-object-id"], "principalType": flags["--assignee-principal-type"],
		})
	}
}

func TestASystemAssignedIdentityGetsItsSubnetRoleAfterTheClusterIsMade(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.azure.SetPropagation(azuresim.Propagation{Principal: time.Hour, Role: time.Hour})
	writes := w.writes()
	w.addSmallDemo()
	w.settle()

	w.Expect(writes()).To(HaveExactElements("PUT resourceGroups/demo", "PUT virtualNetworks/demo", "PUT subnets/demo", putDemoCluster, putSubnetRole))
	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal()))
	w.Expect(w.subnetRoleAssigned()).To(BeTrue())
	w.Expect(w.controlPlane().Status.Resources).To(BeEmpty())
	w.expectRest()
}

func TestAUserAssignedIdentityGetsItsSubnetRoleBeforeTheClusterIsMade(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	identity, principal := w.makeControlPlaneIdentity("first")
	writes := w.writes()
	w.addSmallDemo(withSpec(w, identity))
	w.settle()

	w.Expect(writes()).To(HaveExactElements("PUT resourceGroups/demo", "PUT virtualNetworks/demo", "PUT subnets/demo", putSubnetRole, putDemoCluster))
	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(principal))
	w.Expect(w.subnetRoleAssigned()).To(BeTrue())
	w.expectRest()
}

func TestSomeClustersGetNoSubnetRole(t *testing.T) {
	t.Parallel()
	for what, add := range map[string]func(*world){
		"one that an earlier release made": func(w *world) {
			w.addSmallDemo()
			w.settle()
			// That release made no assignment, and its records say nothing of one.
			assignment := w.assignmentsAt(w.demoSubnetID())[0]
			w.azure.Remove(assignment)
			w.rewriteRecord(assignment, func(record *async.Record) { *record = async.Record{} })
			w.rewriteRecord(w.demoSubnetID(), func(record *async.Record) { record.SubnetRole = async.SubnetRole{} })
			w.restart()
		},
		"an adopted one, although its subnet is made": func(w *world) {
			w.plantAKS(w.clusterID(), nil)
			w.addSmallDemo()
			mark[controlPlane](w, name, infrav1.AdoptAnnotation, "true")
			w.until(resync, func() bool { return w.stateInAzure(w.demoSubnetID()) == "Succeeded" })
		},
		"one in someone else's subnet": func(w *world) {
			w.actInAzure(http.MethodPut, w.groupID(name), drift.Document{"location": "westeurope"})
			w.actInAzure(http.MethodPut, w.networkID(name, name), yamlDocument(w, `location: westeurope, properties: {
				addressSpace: {addressPrefixes: [10.0.0.0/8]}, subnets: [{name: demo, properties: {addressPrefix: 10.240.0.0/16}}]}`))
			w.addSmallDemo()
			w.settle()
		},
		"one that runs as a service principal": (*world).addDemoWithServicePrincipal,
		"one whose network AKS manages": func(w *world) {
			w.addSmallDemo(withSpec(w, `aksManagedNetwork: true`))
			w.settle()
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			add(w)
			from := len(w.azure.Requests())

			w.runFor(2 * resync)

			w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(ContainSubstring("roleAssignments")))
			w.Expect(w.azure.RequestsAfter(from)).NotTo(ContainElement(HaveField("URL", ContainSubstring("roleAssignments"))))
			w.Expect(w.controlPlane().Status.Conditions).NotTo(ContainElement(HaveField("Type", infrav1.SubnetRoleAssignedCondition)))
		})
	}
}

func TestAnInheritedRoleIsUsedInPlaceOfTheSubnetRoleOnlyIfItGivesAsMuch(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		role, condition string
		writes          []string
	}{
		"the same role":           {role: "Network Contributor"},
		"a wider role":            {role: "Contributor"},
		"a narrower role":         {role: "Reader", writes: []string{putSubnetRole, deleteSubnetRole}},
		"a role with a condition": {role: "Contributor", condition: "(!(ActionMatches{'*'}))", writes: []string{putSubnetRole, deleteSubnetRole}},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			identity, principal := w.makeControlPlaneIdentity("first")
			theirs := w.giveRoleAsOwner(c.role, "/subscriptions/"+w.subscription, drift.Document{"principalId": principal, "condition": c.condition})
			writes := w.subnetRoleWrites()
			w.addSmallDemo(withSpec(w, identity))
			w.settle()
			w.Expect(w.subnetRoleAssigned()).To(BeTrue())

			w.deleteDemo()

			w.Expect(writes()).To(Equal(append([]string{}, c.writes...)))
			w.Expect(w.azure.ResourceIDs()).To(ContainElement(theirs))
		})
	}
}

func TestAClusterIsReadyWithoutItsSubnetRoleAndTheAdvisedCommandWorks(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"SystemAssigned", "UserAssigned"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.letProviderGiveRoles(false)
			spec, principal := w.makeControlPlaneIdentity("first")
			if kind == "SystemAssigned" {
				spec = ""
			}
			writes := w.subnetRoleWrites()
			w.addSmallDemo(withSpec(w, spec), withSpec(w, `virtualNetwork: {deletionPolicy: Orphan}`))
			w.settle()
			if kind == "SystemAssigned" {
				principal = w.systemPrincipal()
			}

			w.Expect(w.controlPlane().Status.Conditions).To(And(
				haveCondition(infrav1.SyncedCondition, infrav1.SucceededReason),
				haveCondition(infrav1.SubnetRoleAssignedCondition, infrav1.AuthorizationFailedReason, "internal load balancers")))
			w.expectRest()
			w.Expect(writes()).To(HaveExactElements(putSubnetRole))

			w.runAdvisedCommands()
			writes = w.subnetRoleWrites()
			w.until(resync, w.subnetRoleAssigned)
			w.expectRest()

			w.deleteDemo()
			w.Expect(writes()).To(BeEmpty())
			w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(principal), "the owner's assignment is left alone")
		})
	}
}

func TestTheRetryAnnotationAsksOnceMoreForTheSubnetRole(t *testing.T) {
	t.Parallel()
	w := demoWithoutRightToGiveRoles(t)
	writes := w.subnetRoleWrites()

	mark[controlPlane](w, name, infrav1.RetryAnnotation, "1")
	w.runFor(poll)
	w.Expect(writes()).To(HaveExactElements(putSubnetRole))
	w.letProviderGiveRoles(true)
	w.expectRest()
	w.Expect(w.subnetRoleAssigned()).To(BeFalse())

	mark[controlPlane](w, name, infrav1.RetryAnnotation, "2")
	w.until(poll, w.subnetRoleAssigned)
	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal()))
	w.expectRest()
}

func TestARefusedReadDoesNotCountAsARefusalOfTheSubnetRole(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodGet, URL: "/roleAssignments", Status: http.StatusForbidden, Code: "AuthorizationFailed"})
	w.until(2*resync, func() bool { return !w.subnetRoleAssigned() })
	w.Expect(w.settled()).To(BeTrue())

	w.azure.ClearFaults()

	w.until(resync, w.subnetRoleAssigned)
}

func TestASubscriptionThatIsFullOfRoleAssignmentsHoldsNoClusterBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/roleAssignments/", Status: http.StatusBadRequest, Code: "RoleAssignmentLimitExceeded"})
	w.addSmallDemo()
	w.settle()
	w.Expect(w.subnetRoleCondition().Message).To(ContainSubstring("RoleAssignmentLimitExceeded"))

	w.azure.ClearFaults()

	w.until(2*resync, w.subnetRoleAssigned)
}

func TestTheSubnetRoleOfALoneClusterCostsAtMostOneReadInAResync(t *testing.T) {
	t.Parallel()
	const resyncs = 4
	for what, c := range map[string]struct {
		start func(*testing.T) *world
		reads int
	}{
		"given":   {func(t *testing.T) *world { t.Helper(); return settledDemo(t) }, resyncs},
		"refused": {demoWithoutRightToGiveRoles, resyncs / 2},
		"given by an owner": {func(t *testing.T) *world {
			t.Helper()
			w := demoWithoutRightToGiveRoles(t)
			w.runAdvisedCommands()
			return w
		}, resyncs / 2},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := c.start(t)
			w.awaitDrift()
			from := len(w.azure.Requests())

			for range 4 * resyncs {
				w.runFor(resync / 4)
				w.reconcileAll()
			}

			w.Expect(slices.DeleteFunc(w.azure.RequestsAfter(from), func(request azuresim.Request) bool {
				return !strings.Contains(request.URL, "Microsoft.Authorization")
			})).To(HaveLen(c.reads))
		})
	}
}

func TestASubnetRoleThatSomeoneDeletesComesBackUnlessWritesAreHeld(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		hold   func(*world, bool)
		reason string
	}{
		"a hold": {func(w *world, on bool) {
			mark[controlPlane](w, name, infrav1.HoldUntilAnnotation, map[bool]string{true: w.clock.Now().Add(24 * time.Hour).Format(time.RFC3339)}[on])
		}, infrav1.OnHoldReason},
		"Observe": {func(w *world, on bool) {
			edit(w, name, withSpec(w, `managementPolicy: `+map[bool]string{true: "Observe", false: "Manage"}[on]))
		}, infrav1.ObservedReason},
		"Observe for the network": {func(w *world, on bool) {
			edit(w, name, withSpec(w, `virtualNetwork: {managementPolicy: `+map[bool]string{true: "Observe", false: "Manage"}[on]+`}`))
		}, infrav1.ObservedReason},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			writes := w.writes()
			c.hold(w, true)
			w.azure.Remove(w.assignmentsAt(w.demoSubnetID())[0])

			w.runFor(3 * resync)
			w.Expect(w.subnetRoleCondition().Reason).To(Equal(c.reason))
			w.Expect(writes()).To(BeEmpty())

			c.hold(w, false)
			w.until(resync, w.subnetRoleAssigned)
			w.Expect(writes()).To(HaveExactElements(putSubnetRole))
			w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal()))
		})
	}
}

func TestTheSubnetRoleFollowsTheClustersIdentity(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	for _, identity := range []string{"first", "second"} {
		spec, principal := w.makeControlPlaneIdentity(identity)

		w.changeSpec(spec, putDemoCluster, putSubnetRole, deleteSubnetRole)

		w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(principal))
	}

	w.changeSpec(`identity: {type: SystemAssigned, userAssignedIdentityResourceID: null}`, putDemoCluster, putSubnetRole, deleteSubnetRole)

	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal()))
	w.expectRest()
}

func TestAClusterKeepsItsSubnetRoleWhileAzureRefusesItsNewIdentity(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	spec, principal := w.makeControlPlaneIdentity("first")
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/managedClusters/", Status: http.StatusBadRequest, Code: "BadRequest"})

	edit(w, name, withSpec(w, spec))
	w.awaitSynced(infrav1.RejectedByAzureReason)
	w.awaitDrift()
	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal(), principal))

	w.changeSpec(`identity: {type: SystemAssigned, userAssignedIdentityResourceID: null}`, deleteSubnetRole)
	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal()))
}

func TestTheSubnetRoleGoesWithItsClusterAndNeverHoldsTheDeletion(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		before func(*world)
		writes []string
		// why is a part of the event about an assignment that stays.
		why string
	}{
		"from a network that is kept": {before: func(*world) {}, writes: []string{deleteSubnetRole}},
		"after the records were lost": {
			before: func(w *world) { mark[controlPlane](w, name, infrav1.LastAppliedAnnotation, "{}"); w.restart() },
			writes: []string{deleteSubnetRole},
		},
		"after someone has deleted it": {before: func(w *world) { w.azure.Remove(w.assignmentsAt(w.demoSubnetID())[0]) }},
		"without the right to delete it": {
			before: func(w *world) { w.letProviderGiveRoles(false) }, writes: []string{deleteSubnetRole}, why: "take roles away",
		},
		"under a lock on the network": {
			before: func(w *world) {
				w.actInAzure(http.MethodPut, w.networkID(name, name)+"/providers/Microsoft.Authorization/locks/keep",
					yamlDocument(w, `properties: {level: CanNotDelete}`))
			},
			writes: []string{deleteSubnetRole}, why: "lock",
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo(withSpec(w, `virtualNetwork: {deletionPolicy: Orphan}`))
			w.settle()
			c.before(w)
			writes := w.writes()

			w.deleteDemo()

			w.Expect(writes()).To(Equal(append([]string{"DELETE managedClusters/demo"}, c.writes...)))
			if c.why == "" {
				w.Expect(w.assignmentsAt(w.demoSubnetID())).To(BeEmpty())
			} else {
				w.Expect(w.events).To(haveEvent("LeftStanding", "roleAssignments", c.why))
			}
		})
	}
}

func TestTheSubnetRoleStaysInANetworkThatIsOnlyObserved(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.changeSpec(`virtualNetwork: {managementPolicy: Observe}`)
	writes := w.writes()

	w.deleteDemo()

	w.Expect(writes()).To(HaveExactElements("DELETE managedClusters/demo"))
}

func TestTheSubnetRoleStaysForANeighbourWithTheSameIdentity(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	identity, principal := w.makeControlPlaneIdentity("shared")
	w.addSmallDemo(withSpec(w, identity))
	w.settle()
	w.addNeighbour(false, withSpec(w, identity))

	w.deleteDemo()

	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(principal))
	w.Expect(w.events).To(haveEvent("LeftStanding", "roleAssignments", w.namespace+"/neighbour"))
}

func TestAnAdditionalSubnetHasTheSubnetRoleWhileTheClusterCanUseIt(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	edge := w.networkID(name, name) + "/subnets/edge"
	writes := w.subnetRoleWrites()

	edit(w, name, withSpec(w, `virtualNetwork: {additionalSubnets: [{name: edge, cidrBlock: 10.1.0.0/24},
		{name: database, cidrBlock: 10.2.0.0/24, delegation: Microsoft.DBforPostgreSQL/flexibleServers}]}`))
	w.settle()
	w.Expect(writes()).To(HaveExactElements("PUT roleAssignments/subnets/edge"))
	w.Expect(w.subnetContributors(edge)).To(ConsistOf(w.systemPrincipal()))
	w.expectRest()

	edit(w, name, withSpec(w, `virtualNetwork: {additionalSubnets: null, deletionPolicy: Orphan}`))
	w.settle()
	w.Expect(w.azure.ResourceIDs()).To(ContainElement(edge))
	w.Expect(w.subnetContributors(edge)).To(BeEmpty())
	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal()))
}

func TestAClusterThatIsMadeAgainInItsKeptNetworkGetsTheSubnetRole(t *testing.T) {
	t.Parallel()
	w := demoWithNetwork(t, `virtualNetwork: {deletionPolicy: Orphan}`)
	w.deleteDemo()

	w.addSmallDemo()
	w.settle()

	w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(w.systemPrincipal()))
	w.Expect(w.subnetRoleAssigned()).To(BeTrue())
	w.expectCleanEnd()
}

func TestTheRoleOnADroppedSubnetGoesAlthoughNoOtherSubnetHasOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	edge := w.plantNetwork("networks", "nodes") + "/subnets/edge"
	w.addSmallDemo(withSpec(w, `virtualNetwork: {name: theirs, resourceGroup: networks, deletionPolicy: Orphan, subnet: {name: nodes},
		additionalSubnets: [{name: edge, cidrBlock: 10.7.0.0/24}]}`))
	w.settle()
	w.Expect(w.subnetContributors(edge)).To(HaveLen(1))

	w.changeNetwork(`additionalSubnets: null`)
	w.runFor(resync)

	w.Expect(w.subnetContributors(edge)).To(BeEmpty())
}

func TestADroppedSubnetKeepsItsRoleWhileTheClusterHasALoadBalancerInIt(t *testing.T) {
	t.Parallel()
	w := demoWithNetwork(t, `virtualNetwork: {`+ingressSubnet+`}`)
	frontend := w.groupID(w.controlPlane().Status.NodeResourceGroupName) +
		"/providers/Microsoft.Network/loadBalancers/kubernetes-internal/frontendIPConfigurations/web"
	w.setInAzure(w.subnetID("Ingress"), "properties.ipConfigurations", []any{drift.Document{"id": frontend}})
	w.awaitDrift()

	w.patchNetwork(`additionalSubnets: null`)
	w.awaitSynced(infrav1.DeletionHeldReason, "subnets/Ingress")
	w.Expect(w.subnetContributors(w.subnetID("Ingress"))).To(ConsistOf(w.systemPrincipal()))

	w.setInAzure(w.subnetID("Ingress"), "properties.ipConfigurations", nil)
	w.runFor(2 * resync)
	w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(ContainSubstring("subnets/Ingress")))
	w.expectCleanEnd()
}

func TestAChangeOfIdentityLeavesTheSubnetRoleThatANeighbourReliesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	shared, sharedPrincipal := w.makeControlPlaneIdentity("shared")
	w.addSmallDemo(withSpec(w, shared))
	w.settle()
	w.addNeighbour(false, withSpec(w, shared))

	for _, identity := range []string{"second", "third"} {
		spec, principal := w.makeControlPlaneIdentity(identity)
		edit(w, name, withSpec(w, spec))
		w.settle()
		w.Expect(w.subnetContributors(w.demoSubnetID())).To(ConsistOf(sharedPrincipal, principal))
	}
}
