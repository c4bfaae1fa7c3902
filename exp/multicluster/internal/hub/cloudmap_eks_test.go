//go:build e2e

package hub

import (
	"fmt"
	"net/netip"
	"strconv"

	. "github.com/onsi/gomega"
)

// This file stands for AWS's controller in an EKS cluster. It shares no name or constant with the adapter, so that it cannot
// inherit a mistake.

// cloudMapEKSPod returns the attributes that AWS's controller writes for a pod of a Service like that of the package fixture.
func cloudMapEKSPod(set, address string, ready bool) map[string]string {
	return map[string]string{
		"AWS_INSTANCE_IPV4": address, "AWS_INSTANCE_PORT": "8080", "ENDPOINT_PORT_NAME": "http", "ENDPOINT_PROTOCOL": "TCP",
		"SERVICE_PORT": "80", "SERVICE_PORT_NAME": "http", "SERVICE_PROTOCOL": "TCP", "SERVICE_TARGET_PORT": "8080",
		"SERVICE_TYPE": "ClusterSetIP", "CLUSTER_ID": "eks", "CLUSTERSET_ID": set, "READY": strconv.FormatBool(ready),
		"SERVICE_EXPORT_CREATION_TIMESTAMP": "1665108776000", "HOSTNAME": "", "NODENAME": "ip-10-9-0-200.eu-west-1.compute.internal",
		"K8S_CONTROLLER": "aws-cloud-map-mcs-controller-for-k8s v0.3.1",
	}
}

// cloudMapEKSEndpoint is what AWS's controller makes of an instance.
type cloudMapEKSEndpoint struct {
	Cluster, Type, Address, Hostname string
	// PodPort is such as "http 8080/TCP", and ServicePort such as "http 80/TCP to web".
	PodPort, ServicePort string
	Ready                bool
	CreatedMilliseconds  int64
}

// readAsEKS returns the endpoints of the rig's set by id. It fails on an instance that AWS's controller would skip.
func (r *cloudMapRig) readAsEKS(g Gomega, service string) map[string]cloudMapEKSEndpoint {
	endpoints := map[string]cloudMapEKSEndpoint{}
	for id, attributes := range r.instances(g, service) {
		if attributes["CLUSTERSET_ID"] != r.name {
			continue
		}
		need := func(key string) string {
			g.Expect(attributes).To(HaveKey(key), "instance %s", id)
			return attributes[key]
		}
		port := func(name, number, protocol string) string {
			parsed, err := strconv.ParseUint(need(number), 10, 16)
			g.Expect(err).NotTo(HaveOccurred())
			return fmt.Sprintf("%s %d/%s", need(name), parsed, need(protocol))
		}
		address, err := netip.ParseAddr(need("AWS_INSTANCE_IPV4"))
		g.Expect(err).NotTo(HaveOccurred())
		ready, err := strconv.ParseBool(need("READY"))
		g.Expect(err).NotTo(HaveOccurred())
		created, err := strconv.ParseInt(need("SERVICE_EXPORT_CREATION_TIMESTAMP"), 10, 64)
		g.Expect(err).NotTo(HaveOccurred())
		endpoints[id] = cloudMapEKSEndpoint{
			Cluster: need("CLUSTER_ID"), Type: need("SERVICE_TYPE"), Address: address.String(), Hostname: attributes["HOSTNAME"],
			PodPort:     port("ENDPOINT_PORT_NAME", "AWS_INSTANCE_PORT", "ENDPOINT_PROTOCOL"),
			ServicePort: port("SERVICE_PORT_NAME", "SERVICE_PORT", "SERVICE_PROTOCOL") + " to " + need("SERVICE_TARGET_PORT"),
			Ready:       ready, CreatedMilliseconds: created,
		}
	}
	return endpoints
}
