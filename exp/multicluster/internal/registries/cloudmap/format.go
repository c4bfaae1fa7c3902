package cloudmap

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	sdtypes "github.com/aws/aws-sdk-go-v2/service/servicediscovery/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

// These are the attributes of AWS's controller. Its reader skips an instance that lacks one, even where the value is empty.
const (
	attrIPv4             = "AWS_INSTANCE_IPV4"
	attrIPv6             = "AWS_INSTANCE_IPV6"
	attrCNAME            = "AWS_INSTANCE_CNAME"
	attrPort             = "AWS_INSTANCE_PORT"
	attrEndpointPortName = "ENDPOINT_PORT_NAME"
	attrEndpointProtocol = "ENDPOINT_PROTOCOL"
	attrServicePort      = "SERVICE_PORT"
	attrServicePortName  = "SERVICE_PORT_NAME"
	attrServiceProtocol  = "SERVICE_PROTOCOL"
	attrTargetPort       = "SERVICE_TARGET_PORT"
	attrType             = "SERVICE_TYPE"
	attrCluster          = "CLUSTER_ID"
	attrClusterSet       = "CLUSTERSET_ID"
	attrReady            = "READY"
	attrCreated          = "SERVICE_EXPORT_CREATION_TIMESTAMP"
	attrHostname         = "HOSTNAME"
	attrNode             = "NODENAME"
	attrController       = "K8S_CONTROLLER"
)

// These attributes prove that an instance is ours, which a cluster's name alone does not. AWS's controller ignores them.
const (
	attrSet      = "CAPAKS_SET"
	attrWriter   = "CAPAKS_WRITER"
	attrIdentity = "CAPAKS_CLUSTER_UID"
)

// controller has no version in it, so that an upgrade of the add-on registers nothing again.
const controller = "capaks-multicluster"

func (*client) Name(service types.NamespacedName) string { return service.String() }

// Namesakes returns none, because Cloud Map has namespaces as Kubernetes does.
func (*client) Namesakes(types.NamespacedName) []types.NamespacedName { return nil }

// Entries returns one entry for each port of each ready endpoint. The others are not registered at all: AWS's controller misses a
// change of READY on an endpoint that it has imported, and other callers do not read that attribute.
func (c *client) Entries(_ types.NamespacedName, writer string, instances []plan.Instance) ([]registries.Entry, *registries.Problem) {
	var entries []registries.Entry
	var problem *registries.Problem
	// owners holds the cluster that each id was given to.
	owners := map[string]string{}
	for _, instance := range instances {
		if instance.Port == 0 {
			problem = registries.Problemf(registries.Rejected, "Cloud Map's format has an instance for each port: give the Service a port")
		}
		if instance.Port == 0 || !instance.Ready {
			continue
		}
		id := fmt.Sprintf("%s-%s-%d", strings.ToLower(string(instance.Protocol)), strings.ReplaceAll(instance.Address, ".", "_"), instance.Port)
		// Two ports of a Service may lead to the same port of a pod. No reader parses an id, so the later ones can have a longer one.
		if owners[id] == instance.Cluster {
			id += fmt.Sprintf("-%d", instance.ServicePort)
		}
		owners[id] = instance.Cluster
		entries = append(entries, entryOf(id, c.attributes(writer, instance)))
	}
	return entries, problem
}

func (c *client) attributes(writer string, instance plan.Instance) map[string]string {
	kind := mcsv1.ClusterSetIP
	if instance.Headless {
		kind = mcsv1.Headless
	}
	return map[string]string{
		attrIPv4:             instance.Address,
		attrPort:             strconv.Itoa(int(instance.Port)),
		attrEndpointPortName: instance.PortName,
		attrEndpointProtocol: string(instance.Protocol),
		attrServicePort:      strconv.Itoa(int(instance.ServicePort)),
		attrServicePortName:  instance.PortName,
		attrServiceProtocol:  string(instance.Protocol),
		attrTargetPort:       instance.TargetPort,
		attrType:             string(kind),
		attrCluster:          instance.Cluster,
		attrClusterSet:       c.clusterSetID,
		attrReady:            strconv.FormatBool(instance.Ready),
		attrCreated:          strconv.FormatInt(instance.Created.UnixMilli(), 10),
		attrHostname:         instance.Hostname,
		attrNode:             "", // A node of ours would mean nothing in another cluster.
		attrController:       controller,
		attrSet:              c.set.String(),
		attrWriter:           writer,
		attrIdentity:         instance.Identity,
	}
}

func markIn(attributes map[string]string) registries.Mark {
	if attributes[attrSet] == "" {
		return registries.Mark{}
	}
	return registries.Mark{Set: attributes[attrSet], Writer: attributes[attrWriter], Cluster: attributes[attrCluster], Identity: attributes[attrIdentity]}
}

func entryOf(id string, attributes map[string]string) registries.Entry {
	return registries.Entry{ID: id, Mark: markIn(attributes), Fields: attributes}
}

// storedEntry describes an instance that Cloud Map holds. It has just the attributes that we write, so that one which AWS adds,
// or drops for being empty, does not look like a difference.
func (c *client) storedEntry(id string, attributes map[string]string) registries.Entry {
	fields := c.attributes("", plan.Instance{})
	for key := range fields {
		fields[key] = attributes[key]
	}
	return entryOf(id, fields)
}

// instanceOf reads an instance of a listed service. It returns false for one that belongs to another cluster set.
func (c *client) instanceOf(summary sdtypes.HttpInstanceSummary) (plan.Instance, bool) {
	attributes := summary.Attributes
	instance := plan.Instance{
		Address: cmp.Or(attributes[attrIPv4], attributes[attrIPv6], attributes[attrCNAME]),
		Port:    portNumber(attributes[attrPort]),
		// The health is unknown for a service without a health check.
		Ready: summary.HealthStatus != sdtypes.HealthStatusUnhealthy,
	}
	if attributes[attrClusterSet] == "" {
		return instance, true
	}
	instance.Cluster, instance.Hostname = attributes[attrCluster], attributes[attrHostname]
	instance.Headless = attributes[attrType] == string(mcsv1.Headless)
	instance.Ready = instance.Ready && attributes[attrReady] == "true"
	instance.PortName, instance.Protocol = attributes[attrServicePortName], corev1.Protocol(attributes[attrServiceProtocol])
	instance.ServicePort = portNumber(attributes[attrServicePort])
	// An export of unknown age must not count as the oldest, which would decide the Service's type.
	instance.Created = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	if milliseconds, err := strconv.ParseInt(attributes[attrCreated], 10, 64); err == nil {
		instance.Created = time.UnixMilli(milliseconds).UTC()
	}
	return instance, attributes[attrClusterSet] == c.clusterSetID
}

// portNumber returns 0 for an absent port, and -1 for one that is no number.
func portNumber(text string) int32 {
	number, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 32)
	if err != nil {
		return -1
	}
	return int32(number)
}
