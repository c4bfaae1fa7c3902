package azuresim

import (
	"net/http"
	"path"
	"slices"
	"strconv"
)

const natGatewayPath = "properties.networkProfile.natGatewayProfile"

// managedAddresses returns the references to the public addresses that AKS makes for a load balancer or a NAT gateway.
// Those that it has made already stay.
func managedAddresses(cluster *resource, profile object, kind string, count int) (addresses []any) {
	held := objects(profile, "effectiveOutboundIPs")
	for i := range min(100, count) {
		address := object{"id": nodeGroupID(cluster) + "/providers/" + TypePublicIP + "/" + derivedGUID(cluster.seed, kind+strconv.Itoa(i))}
		if i < len(held) && within(str(held[i], "id"), nodeGroupID(cluster)) {
			address = held[i]
		}
		addresses = append(addresses, address)
	}
	return addresses
}

// madeAddresses renders those. Like scale sets, they follow from their cluster and are not stored.
func madeAddresses(cluster *resource) (addresses []object) {
	references := slices.Concat(objects(cluster.body, loadBalancerPath+".effectiveOutboundIPs"), objects(cluster.body, natGatewayPath+".effectiveOutboundIPs"))
	for i, reference := range references {
		id := str(reference, "id")
		if !within(id, nodeGroupID(cluster)) {
			continue
		}
		// The range is reserved for benchmarks, so it leads nowhere.
		address := "198.18." + strconv.Itoa(cluster.sequence%256) + "." + strconv.Itoa(1+i)
		addresses = append(addresses, object{
			"id": id, "name": path.Base(id), "type": TypePublicIP, "location": cluster.location(), "sku": object{"name": "Standard"},
			"properties": object{"provisioningState": stateSucceeded, "ipAddress": address, "publicIPAllocationMethod": "Static", "publicIPAddressVersion": "IPv4"},
		})
	}
	return addresses
}

func (s *Server) managedAddress(c *call) reply {
	if cluster := s.find(c.groupID()).nodesOf; cluster != nil {
		for _, address := range madeAddresses(cluster) {
			if is(address, "id", c.id) {
				return reply{status: http.StatusOK, body: address}
			}
		}
	}
	return resourceNotFound(c.target).reply()
}

// listAddresses serves a subscription's public addresses: those that are stored, and those that AKS has made.
func (s *Server) listAddresses(c *call) reply {
	// A cluster has up to 100 addresses for its load balancer, and fewer for its NAT gateway.
	const mostOfOneCluster = 200
	type entry struct {
		position int
		body     object
	}
	var entries []entry
	for _, r := range s.beside(c.target) {
		switch r.typ {
		case TypePublicIP:
			entries = append(entries, entry{r.sequence * mostOfOneCluster, s.view(c, r)})
		case TypeManagedCluster:
			for i, address := range madeAddresses(r) {
				entries = append(entries, entry{r.sequence*mostOfOneCluster + i, address})
			}
		}
	}
	return page(s, c, entries, func(e entry) int { return e.position }, func(e entry) object { return e.body })
}
