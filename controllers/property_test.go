//go:build !race

package controllers

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// TestPropertyAnyHistoryEndsConvergedAndAtRest tries the same few histories on every run.
// To hunt for faults, give it others: -rapid.seed=0 -rapid.checks=200.
func TestPropertyAnyHistoryEndsConvergedAndAtRest(t *testing.T) {
	defaults := map[string]string{"rapid.seed": "20", "rapid.checks": "12", "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for key, value := range defaults {
		NewWithT(t).Expect(flag.Set(key, value)).To(Succeed())
	}
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		eTags := rapid.Bool().Draw(r, "eTags")
		h := &history{
			world: newWorld(propertyT{t, r}, func(simulator *azuresim.Options, _ *Options) { simulator.ETags = eTags }),
			r:     r, undeclared: map[mapInAzure]bool{}, tampered: map[entryInAzure]bool{},
		}
		h.logUpTo(0)
		h.addDemo()
		if rapid.IntRange(0, 3).Draw(r, "start") > 0 {
			h.settle()
		}
		steps := map[string]func(){
			"edit the control plane": h.editControlPlane, "edit a pool": h.editPool, "add or delete a pool": h.togglePool, "upgrade": h.upgrade,
			"add in Azure": h.addInAzure, "tamper in Azure": h.tamperInAzure, "fault": h.addFault, "restart": h.restartManager,
		}
		// Those named twice are the likelier.
		names := append(slices.Sorted(maps.Keys(steps)), "edit the control plane", "edit a pool", "fault")
		for range rapid.IntRange(10, 24).Draw(r, "steps") {
			steps[drawOne(h, "step", names...)]()
			if pause := drawOne(h, "pause", -1, 0, poll, 3*poll); pause >= 0 {
				h.runFor(pause)
			}
		}

		h.azure.ClearFaults()
		h.runFor(resync + resync/5)
		h.until(3*resync, func() bool {
			return h.settled() && !slices.ContainsFunc(list[managedPool](h.world), func(pool *managedPool) bool { return kube.Deleting(pool) })
		})
		h.expectAzureToMatchTheSpec()
		h.expectRest()
	})
}

// propertyT makes a world fail one case of a property, and not the whole test.
type propertyT struct {
	testing.TB
	r *rapid.T
}

func (p propertyT) Fatalf(format string, args ...any) { p.r.Fatalf(format, args...) }
func (p propertyT) Cleanup(f func())                  { p.r.Cleanup(f) }
func (p propertyT) Context() context.Context          { return p.r.Context() }

// history is a world with what the test has done to it behind the provider's back.
type history struct {
	*world
	r *rapid.T
	// undeclared holds the maps that were given the entry outsideKey, which must stay.
	undeclared map[mapInAzure]bool
	// tampered holds entries that were changed while declared. Once dropped from the spec they may stay,
	// since the provider need not have seen them declared.
	tampered map[entryInAzure]bool
}

const outsideKey = "outside"

type mapInAzure struct{ id, path string }

type entryInAzure struct {
	mapInAzure
	key string
}

var historyKeys = []string{"a", "b"}

func drawOne[T any](h *history, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(h.r, label)
}

func (h *history) drawEntries() map[string]string {
	return rapid.MapOfN(rapid.SampledFrom(historyKeys), rapid.SampledFrom([]string{"x", "X", "y"}), 0, 2).Draw(h.r, "entries")
}

func (h *history) drawSome(choices ...string) []string {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(choices), 0, len(choices), rapid.ID).Draw(h.r, "some")
}

// drawPool returns the name of a pool that is not being deleted.
func (h *history) drawPool() string {
	pools := []string{"user", "system"}
	if extra := get[clusterv1.MachinePool](h.world, "extra"); extra != nil && !kube.Deleting(extra) {
		pools = append(pools, "extra")
	}
	return drawOne(h, "pool", pools...)
}

func (h *history) networkID() string {
	return h.groupID(name) + "/providers/Microsoft.Network/virtualNetworks/" + name
}

func (h *history) editControlPlane() {
	edit(h.world, name, func(cp *controlPlane) {
		switch drawOne(h, "field", "tags", "ranges", "tier", "add-on", "endpoints") {
		case "tags":
			cp.Spec.AdditionalTags = h.drawEntries()
		case "ranges":
			cp.Spec.APIServerAccessProfile = &infrav1.APIServerAccessProfile{AuthorizedIPRanges: h.drawSome("192.0.2.0/24", "198.51.100.0/24")}
		case "tier":
			cp.Spec.SKU = &infrav1.AKSSku{Tier: drawOne(h, "tier", infrav1.SKUTierStandard, infrav1.SKUTierFree)}
		case "add-on":
			cp.Spec.AddonProfiles = drawOne(h, "add-ons", []infrav1.AddonProfile{{Name: "azurepolicy", Enabled: true}}, nil, []infrav1.AddonProfile{{Name: "azurepolicy"}})
		case "endpoints":
			cp.Spec.VirtualNetwork.Subnet.ServiceEndpoints = nil
			for _, service := range h.drawSome("Microsoft.Storage", "Microsoft.Sql") {
				cp.Spec.VirtualNetwork.Subnet.ServiceEndpoints = append(cp.Spec.VirtualNetwork.Subnet.ServiceEndpoints,
					infrav1.ServiceEndpoint{Service: service, Locations: []string{"westeurope"}})
			}
		}
	})
}

func (h *history) editPool() {
	poolName, field := h.drawPool(), drawOne(h, "field", "labels", "replicas", "tags", "taints", "scaling")
	if field == "replicas" {
		least := int32(0)
		if poolName == "system" {
			least = 1
		}
		edit(h.world, poolName, func(mp *clusterv1.MachinePool) {
			mp.Spec.Replicas = new(rapid.Int32Range(least, 4).Draw(h.r, "replicas"))
		})
		return
	}
	edit(h.world, poolName, func(pool *managedPool) {
		switch {
		case field == "labels":
			pool.Spec.NodeLabels = h.drawEntries()
		case field == "tags":
			pool.Spec.AdditionalTags = h.drawEntries()
		case field == "scaling" && pool.Spec.Scaling == nil:
			pool.Spec.Scaling = &infrav1.Scaling{MinSize: new(int32(1)), MaxSize: new(int32(5))}
		case field == "scaling":
			pool.Spec.Scaling = nil
		case poolName != "system":
			pool.Spec.Taints = nil
			entries := h.drawEntries()
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				pool.Spec.Taints = append(pool.Spec.Taints, infrav1.Taint{Key: key, Value: entries[key], Effect: "NoSchedule"})
			}
		}
	})
}

func (h *history) togglePool() {
	if extra := get[clusterv1.MachinePool](h.world, "extra"); extra != nil {
		h.delete(extra)
		h.forget(h.poolID("extra"))
		return
	}
	h.addPool(name, "extra", infrav1.NodePoolModeUser)
}

func (h *history) forget(id string) {
	maps.DeleteFunc(h.undeclared, func(where mapInAzure, _ bool) bool { return where.id == id })
}

func (h *history) upgrade() {
	const next = "v1.34.1"
	edit(h.world, name, func(cp *controlPlane) { cp.Spec.Version = next })
	// A cluster is created only with a System pool at its own version.
	for _, pool := range []string{"system", h.drawPool()} {
		edit(h.world, pool, func(mp *clusterv1.MachinePool) { mp.Spec.Template.Spec.Version = next })
	}
}

// drawMap returns one of Azure's maps, the object that manages it, and what that declares in it.
func (h *history) drawMap() (mapInAzure, client.Object, map[string]string) {
	cp := h.controlPlane()
	if id := drawOne(h, "resource", "", h.clusterID(), h.networkID(), h.groupID(name)); id != "" {
		return mapInAzure{id, "tags"}, cp, cp.Spec.AdditionalTags
	}
	pool := h.pool(h.drawPool())
	if rapid.Bool().Draw(h.r, "tags") {
		return mapInAzure{h.poolID(pool.Name), "properties.tags"}, pool, pool.Spec.AdditionalTags
	}
	return mapInAzure{h.poolID(pool.Name), "properties.nodeLabels"}, pool, pool.Spec.NodeLabels
}

func (h *history) addInAzure() {
	if where, _, _ := h.drawMap(); h.inAzure(where.id, "id") != nil {
		h.setInAzure(where.id, where.path+"."+outsideKey, "theirs")
		h.undeclared[where] = true
	}
}

func (h *history) tamperInAzure() {
	where, object, declared := h.drawMap()
	// An edit that follows two of our writes in a row is taken for Azure's own rewriting, and is put back only an hour later.
	if record, _ := lastapplied.ReadOrEmpty(object).Record(azure.ParseID(where.id)); len(record.Missed) > 0 || h.inAzure(where.id, "id") == nil {
		return
	}
	pool, isPool := object.(*managedPool)
	switch how := drawOne(h, "how", "entries", "count", "remove"); {
	case isPool && how == "count":
		h.setInAzure(where.id, "properties.count", 3)
	case isPool && how == "remove" && pool.Name != "system" && !h.azure.Busy():
		h.azure.Remove(where.id)
		h.forget(where.id)
	default:
		for key := range declared {
			h.setInAzure(where.id, where.path+"."+key, "tampered")
			h.tampered[entryInAzure{where, key}] = true
		}
	}
}

func (h *history) addFault() {
	fault := drawOne(h, "fault",
		azuresim.Fault{FailOperation: true}, azuresim.Fault{LoseResponse: true}, azuresim.Fault{Status: 500}, azuresim.Fault{Status: 409},
		azuresim.Fault{Status: 412}, azuresim.Fault{Status: 429, RetryAfter: 30}, azuresim.Fault{Status: 400, Code: "QuotaExceeded"},
		azuresim.Fault{FailOperation: true, ExpireOperation: true}, azuresim.Fault{HoldOperation: true}, azuresim.Fault{FailOperation: true, LoseResponse: true},
		azuresim.Fault{Body: azuresim.BodyEmpty}, azuresim.Fault{Body: azuresim.BodyCutOff}, azuresim.Fault{Body: azuresim.BodyWrongShape},
	)
	fault.Method = drawOne(h, "method", http.MethodPut, http.MethodPatch, "", http.MethodDelete)
	fault.URL = drawOne(h, "url", "", "/managedClusters/", "/agentPools/", "/virtualNetworks/")
	fault.Skip, fault.Times = rapid.IntRange(0, 2).Draw(h.r, "skip"), rapid.IntRange(1, 3).Draw(h.r, "times")
	h.azure.AddFault(fault)
}

func (h *history) restartManager() {
	if rapid.Bool().Draw(h.r, "wipe") {
		h.wipeEveryStatus()
	}
	h.restart()
	h.clock.Step(time.Second)
}

// expectAzureToMatchTheSpec is the oracle. It reads the spec and the simulator, and uses none of the provider's comparisons.
func (h *history) expectAzureToMatchTheSpec() {
	cp, cluster := h.controlPlane(), h.clusterID()
	for _, id := range []string{cluster, h.networkID(), h.groupID(name)} {
		h.Expect(h.inAzure(id, "properties.provisioningState")).To(Equal("Succeeded"), id)
		h.expectEntries(mapInAzure{id, "tags"}, cp.Spec.AdditionalTags)
	}
	h.Expect(h.inAzure(cluster, "properties.currentKubernetesVersion")).To(Equal(cp.Spec.Version[1:]))
	h.Expect(cp.Status.Version).To(Equal(cp.Spec.Version))
	if cp.Spec.SKU != nil {
		h.Expect(h.inAzure(cluster, "sku.tier")).To(BeEquivalentTo(cp.Spec.SKU.Tier))
	}
	var ranges, endpoints []string
	if cp.Spec.APIServerAccessProfile != nil {
		ranges = cp.Spec.APIServerAccessProfile.AuthorizedIPRanges
	}
	h.Expect(h.listInAzure(cluster, "properties.apiServerAccessProfile.authorizedIPRanges")).To(ConsistOf(ranges))
	policyOn, _ := h.inAzure(cluster, "properties.addonProfiles.azurepolicy.enabled").(bool)
	h.Expect(policyOn).To(Equal(len(cp.Spec.AddonProfiles) > 0 && cp.Spec.AddonProfiles[0].Enabled))
	for _, endpoint := range cp.Spec.VirtualNetwork.Subnet.ServiceEndpoints {
		endpoints = append(endpoints, endpoint.Service)
	}
	h.Expect(h.namesInAzure(h.networkID()+"/subnets/"+name, "properties.serviceEndpoints", "service")).To(ConsistOf(endpoints))

	var pools []string
	for _, pool := range list[managedPool](h.world) {
		pools = append(pools, pool.Name)
		h.expectPool(pool, get[clusterv1.MachinePool](h.world, pool.Name))
	}
	h.Expect(h.namesInAzure(cluster, "properties.agentPoolProfiles", "name")).To(ConsistOf(pools))
}

func (h *history) expectPool(pool *managedPool, machinePool *clusterv1.MachinePool) {
	id := h.poolID(pool.Name)
	h.Expect(h.inAzure(id, "properties.provisioningState")).To(Equal("Succeeded"), id)
	h.expectEntries(mapInAzure{id, "properties.tags"}, pool.Spec.AdditionalTags)
	h.expectEntries(mapInAzure{id, "properties.nodeLabels"}, pool.Spec.NodeLabels)
	var taints []string
	for _, taint := range pool.Spec.Taints {
		taints = append(taints, fmt.Sprintf("%s=%s:%s", taint.Key, taint.Value, taint.Effect))
	}
	h.Expect(h.listInAzure(id, "properties.nodeTaints")).To(ConsistOf(taints), id)
	autoscales, _ := h.inAzure(id, "properties.enableAutoScaling").(bool)
	h.Expect(autoscales).To(Equal(pool.Spec.Scaling != nil), id)
	h.Expect(h.inAzure(id, "properties.currentOrchestratorVersion")).To(Equal(strings.TrimPrefix(machinePool.Spec.Template.Spec.Version, "v")), id)
	h.Expect(h.inAzure(id, "properties.count")).To(BeEquivalentTo(*machinePool.Spec.Replicas), id)
	h.Expect(pool.Spec.ProviderIDList).To(HaveLen(int(*machinePool.Spec.Replicas)), id)
}

func (h *history) expectEntries(where mapInAzure, declared map[string]string) {
	have, _ := h.inAzure(where.id, where.path).(map[string]any)
	for _, key := range historyKeys {
		if value, ok := declared[key]; ok {
			h.Expect(have).To(HaveKeyWithValue(key, value), "%v", where)
		} else if have[key] != "tampered" || !h.tampered[entryInAzure{where, key}] {
			h.Expect(have).NotTo(HaveKey(key), "%v", where)
		}
	}
	if h.undeclared[where] {
		h.Expect(have).To(HaveKeyWithValue(outsideKey, "theirs"), "%v", where)
	}
}

func (h *history) listInAzure(id, path string) []any {
	elements, _ := h.inAzure(id, path).([]any)
	return elements
}

func (h *history) namesInAzure(id, path, key string) (names []any) {
	for _, element := range h.listInAzure(id, path) {
		object, _ := element.(map[string]any)
		names = append(names, object[key])
	}
	return names
}
