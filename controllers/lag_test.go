package controllers

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	inTheHub      = `virtualNetwork: {resourceGroup: networks, name: theirs}`
	vaultEndpoint = `virtualNetwork: {subnet: {privateEndpoints: [{name: vault, privateLinkServiceConnections: [
		{privateLinkServiceID: /subscriptions/s/resourceGroups/g/providers/Microsoft.KeyVault/vaults/v}]}]}}`
)

// hideFromReads makes the next reads of a resource, named by the end of its id, answer 404.
func (w *world) hideFromReads(resource string, times int) {
	w.azure.AddFault(azuresim.Fault{Method: http.MethodGet, URL: "/" + resource + "?", Times: times, Status: http.StatusNotFound, Code: "NotFound"})
}

func TestA404JustAfterACreateDisownsNothing(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"resourceGroups/demo", "subnets/demo", "managedClusters/demo", "members/demo"} {
		for when, deletedAtOnce := range map[string]bool{"while it is made": false, "while it is deleted": true} {
			t.Run(resource+" "+when, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				w.plantNetwork("networks")
				w.plantFleet("networks", "fleet")
				before, writes := w.azure.ResourceIDs(), w.writes()
				w.afterEachCall(func(request *http.Request) {
					if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, resource) {
						w.hideFromReads(resource, 4)
					}
				})
				w.addSmallDemo(withSpec(w, inTheHub+`, fleetsMember: {managerName: fleet, managerResourceGroup: networks}`))
				w.until(resync, func() bool { return strings.Contains(strings.Join(writes(), " "), resource) })
				if !deletedAtOnce {
					w.settle()
					records := lastapplied.ReadOrEmpty(w.controlPlane()).Resources
					w.Expect(records).To(HaveEach(HaveField("Created", true)))
				}

				w.deleteDemo()

				w.Expect(w.azure.ResourceIDs()).To(Equal(before))
				w.Expect(strings.Count(strings.Join(writes(), " "), "PUT "+resource)).To(Equal(1))
				w.Expect(writes()).NotTo(ContainElement("PATCH " + resource))
			})
		}
	}
}

func TestANewPoolThatItsClusterDoesNotListYetStaysOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo()
	w.settle()
	writes := w.writes()
	w.addPool(name, "user", infrav1.NodePoolModeUser)
	w.until(resync, func() bool { return len(writes()) > 0 })
	w.hideFromReads("agentPools/user", 2)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodGet, URL: "/managedClusters/demo?", Omit: []string{"properties.agentPoolProfiles"}})
	w.runFor(6 * poll)
	w.azure.ClearFaults()
	w.resettle()

	records := lastapplied.ReadOrEmpty(w.pool("user")).Resources
	w.Expect(records).To(ConsistOf(HaveField("Created", true)))
	w.Expect(writes()).To(Equal([]string{"PUT agentPools/user"}))
}

func TestOne404DuringADeletionLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"resourceGroups/demo", "virtualNetworks/demo", "subnets/demo", "managedClusters/demo"} {
		for _, method := range []string{http.MethodGet, http.MethodDelete} {
			t.Run(method+" "+resource, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				w.addSmallDemo()
				w.settle()
				w.clock.Step(poll)
				w.azure.AddFault(azuresim.Fault{Method: method, URL: "/" + resource + "?", Times: 1, Status: http.StatusNotFound, Code: "NotFound"})

				w.deleteDemo()

				w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
			})
		}
	}
}

func TestASubnetThatItsNetworkListsIsNotCreatedOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.plantNetwork("networks", name)
	w.hideFromReads("subnets/demo", 3)
	writes := w.writes()

	w.addSmallDemo(withSpec(w, inTheHub))
	w.settle()

	w.Expect(writes()).NotTo(ContainElement("PUT subnets/demo"))
}

func TestAnAddressThatLingersInTheSubnetIsWaitedFor(t *testing.T) {
	t.Parallel()
	const machine = "/providers/Microsoft.Compute/virtualMachineScaleSets/aks-system-1-vmss/virtualMachines/0/networkInterfaces/nic/ipConfigurations/ipconfig1"
	for whose, c := range map[string]struct {
		group, address string
		polls          int
	}{
		"our machine's":                     {"MC_DEMO_DEMO_WESTEUROPE", machine, 100},
		"our private endpoint's":            {name, "/providers/Microsoft.Network/networkInterfaces/VAULT.NIC.1234/ipConfigurations/a", 100},
		"that of another cluster, now gone": {"MC_other", machine, 14},
	} {
		t.Run(whose, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo(withSpec(w, vaultEndpoint))
			w.settle()
			subnet := w.networkID(name, name) + "/subnets/demo"
			w.setInAzure(subnet, "properties.ipConfigurations", []any{drift.Document{"id": w.groupID(c.group) + c.address}})

			w.delete(w.theCluster())
			w.until(resync, func() bool { return w.inAzure(w.clusterID(), "id") == nil })
			for range c.polls {
				w.runFor(poll)
			}
			w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SubnetsReadyCondition, infrav1.DeletingReason, "addresses"))

			w.setInAzure(subnet, "properties.ipConfigurations", []any{})
			w.awaitGone(w.theCluster())
			w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
		})
	}
}

func TestAnAddressThatNeverGoesDoesNotHoldTheClusterForGood(t *testing.T) {
	t.Parallel()
	for group, needsOrphan := range map[string]bool{"MC_demo_demo_westeurope": true, "MC_other": false, name: false} {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo()
			w.settle()
			subnet, cluster := w.networkID(name, name)+"/subnets/demo", w.theCluster()
			w.setInAzure(subnet, "properties.ipConfigurations", []any{drift.Document{"id": w.networkResource(group, "networkInterfaces/a/ipConfigurations/b")}})

			w.delete(cluster)
			if needsOrphan {
				w.awaitSynced(infrav1.DeletingReason, "spec.virtualNetwork.deletionPolicy: Orphan")
				edit(w, name, withSpec(w, `virtualNetwork: {deletionPolicy: Orphan}`))
			}
			w.awaitGone(cluster)

			w.Expect(w.azure.ResourceIDs()).To(ContainElement(subnet))
			w.Expect(w.events).To(haveEvent("LeftStanding", "resourceGroups/demo"))
		})
	}
}

func TestAGroupIsNeitherDeletedNorLeftOnOneList(t *testing.T) {
	t.Parallel()
	for what, arrives := range map[string]bool{"a disk that is listed late": true, "a disk that is listed too long": false} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo()
			w.settle()
			disk, lists := w.groupID(name)+"/providers/Microsoft.Compute/disks/data", 0
			if !arrives {
				w.Expect(w.azure.Plant(disk, drift.Document{})).To(Succeed())
			}
			w.afterEachCall(func(request *http.Request) {
				if !strings.HasSuffix(request.URL.Path, "/resources") {
					return
				}
				if lists++; lists == 1 && arrives {
					w.Expect(w.azure.Plant(disk, drift.Document{})).To(Succeed())
				} else if lists == 1 {
					w.azure.Remove(disk)
				}
			})

			w.deleteDemo()

			if arrives {
				w.Expect(w.azure.ResourceIDs()).To(ConsistOf(w.groupID(name), disk))
			} else {
				w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
			}
		})
	}
}

func TestAGroupAndNetworkThatWeMadeGetTheirLostTagsBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `additionalTags: {team: blue}`))
	w.settle()
	made := []string{w.groupID(name), w.networkID(name, name)}
	for _, id := range made {
		w.setInAzure(id, "tags", drift.Document{})
	}

	w.resettle()

	for _, id := range made {
		w.Expect(w.inAzure(id, "tags.team")).To(Equal("blue"), id)
		w.Expect(w.claimOn(id)).To(Equal(w.namespace+"/demo"), id)
	}
}
