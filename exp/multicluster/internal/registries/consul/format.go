package consul

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/types"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

// The entries follow those of consul-k8s's catalog sync, except for its tag k8s. A running syncer removes every entry with that tag
// that it does not know.
const (
	nodePrefix = "capaks-"
	tag        = "capaks"
	checkName  = "Kubernetes Readiness Check"
	checkType  = "kubernetes-readiness"

	// maxPorts keeps an entry within Consul's 64 pairs of metadata.
	maxPorts = 50
)

// These are keys of a node's and an entry's metadata.
const (
	metaSource    = "external-source"
	metaNamespace = "external-k8s-ns"
	metaService   = "capaks-service"
	metaSet       = "capaks-set"
	metaWriter    = "capaks-writer"
	metaCluster   = "capaks-cluster"
	metaIdentity  = "capaks-cluster-uid"
)

// These are the keys of an Entry's fields that are not metadata. Consul allows no dot in a key, so they cannot collide.
const (
	fieldAddress = ".address"
	fieldPort    = ".port"
	fieldStatus  = ".status"
)

func serviceName(service types.NamespacedName) string { return service.Name + "-" + service.Namespace }

func (*client) Name(service types.NamespacedName) string { return serviceName(service) }

// Namesakes exist because both parts of a name may hold hyphens: web-a in shop, and web in a-shop.
func (*client) Namesakes(service types.NamespacedName) []types.NamespacedName {
	var namesakes []types.NamespacedName
	name := serviceName(service)
	for i, letter := range name {
		if letter == '-' && i != len(service.Name) {
			namesakes = append(namesakes, types.NamespacedName{Name: name[:i], Namespace: name[i+1:]})
		}
	}
	return namesakes
}

func shortDigest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "/")))
	return fmt.Sprintf("%x", sum[:6])
}

// nodeName names the node of one member, within the 63 characters of a DNS label. No agent runs there.
func nodeName(mark registries.Mark) string {
	return fmt.Sprintf("%s%.43s-%s", nodePrefix, mark.Cluster, shortDigest(mark.Set, mark.Cluster, mark.Identity))
}

// entryID joins the two names that identify an entry in Consul.
func entryID(node, serviceID string) string { return node + "/" + serviceID }

func splitID(id string) (node, serviceID string) {
	node, serviceID, _ = strings.Cut(id, "/")
	return node, serviceID
}

func markIn(meta map[string]string) registries.Mark {
	return registries.Mark{Set: meta[metaSet], Writer: meta[metaWriter], Cluster: meta[metaCluster], Identity: meta[metaIdentity]}
}

func metaOf(mark registries.Mark) map[string]string {
	return map[string]string{
		metaSource: "kubernetes", metaSet: mark.Set, metaWriter: mark.Writer, metaCluster: mark.Cluster, metaIdentity: mark.Identity,
	}
}

func serviceIn(meta map[string]string) types.NamespacedName {
	return types.NamespacedName{Namespace: meta[metaNamespace], Name: meta[metaService]}
}

// Entries returns one entry for each address. Its port is that of the Service's first port, because SRV answers have room for only
// one, and its metadata lists them all.
func (c *client) Entries(service types.NamespacedName, writer string, instances []plan.Instance) ([]registries.Entry, *registries.Problem) {
	var entries []registries.Entry
	var problem *registries.Problem
	name, ports := serviceName(service), 0
	for _, instance := range instances {
		mark := registries.Mark{Set: c.set.String(), Writer: writer, Cluster: instance.Cluster, Identity: instance.Identity}
		id := entryID(nodeName(mark), name+"-"+shortDigest(name, instance.Address))
		if len(entries) == 0 || entries[len(entries)-1].ID != id {
			fields := metaOf(mark)
			maps.Copy(fields, map[string]string{
				metaNamespace: service.Namespace, metaService: service.Name,
				fieldAddress: instance.Address, fieldPort: strconv.Itoa(int(instance.Port)), fieldStatus: api.HealthCritical,
			})
			if instance.Ready {
				fields[fieldStatus] = api.HealthPassing
			}
			entries, ports = append(entries, registries.Entry{ID: id, Mark: mark, Fields: fields}), 0
		}
		if ports++; ports > maxPorts {
			problem = registries.Problemf(registries.LimitExceeded,
				"Consul has room for %d ports of a Service, so the others are left out: export them under another name", maxPorts)
		} else if instance.Port != 0 {
			entries[len(entries)-1].Fields["port-"+cmp.Or(instance.PortName, "port1")] = strconv.Itoa(int(instance.Port))
		}
	}
	return entries, problem
}

func checkID(namespace, serviceID string) string { return namespace + "/" + serviceID }

// entryOf describes what Consul holds. checks may include those of other services.
func entryOf(node string, service *api.AgentService, checks api.HealthChecks) registries.Entry {
	fields := map[string]string{fieldAddress: service.Address, fieldPort: strconv.Itoa(service.Port)}
	maps.Copy(fields, service.Meta)
	for _, check := range checks {
		if check.CheckID == checkID(service.Meta[metaNamespace], service.ID) {
			fields[fieldStatus] = check.Status
		}
	}
	return registries.Entry{ID: entryID(node, service.ID), Mark: markIn(service.Meta), Fields: fields}
}

// registration returns the request that stores an entry together with its check.
func registration(service types.NamespacedName, entry registries.Entry) *api.CatalogRegistration {
	node, serviceID := splitID(entry.ID)
	meta := maps.Clone(entry.Fields)
	maps.DeleteFunc(meta, func(key, _ string) bool { return strings.HasPrefix(key, ".") })
	port, _ := strconv.Atoi(entry.Fields[fieldPort]) // Entries wrote it.
	return &api.CatalogRegistration{
		// A node needs an address, which no caller sees as long as each entry has its own.
		Node: node, Address: "127.0.0.1", NodeMeta: metaOf(entry.Mark),
		Service: &api.AgentService{
			ID: serviceID, Service: serviceName(service), Tags: []string{tag}, Address: entry.Fields[fieldAddress], Port: port, Meta: meta,
		},
		Check: &api.AgentCheck{
			Node: node, CheckID: checkID(service.Namespace, serviceID), ServiceID: serviceID,
			Name: checkName, Type: checkType, Status: entry.Fields[fieldStatus],
		},
	}
}
