package importer

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// subnetID is the subnet of the first pool, which becomes the cluster's own.
func (i *importer) subnetID() azure.ID { return azure.ParseID(drift.Text(i.pools[0], "vnetSubnetID")) }

func (i *importer) groupIDs() []azure.ID {
	if i.network == nil {
		return []azure.ID{i.id.Group()}
	}
	return []azure.ID{i.id.Group(), i.subnetID().Group()}
}

func (i *importer) readNetwork(ctx context.Context) error {
	if len(i.pools) == 0 || drift.Text(i.pools[0], "vnetSubnetID") == "" {
		return nil
	}
	why, err := i.readDescribableNetwork(ctx, i.subnetID().Parent())
	if why != "" {
		i.network = nil
		i.warn("%s %s, so the manifests manage no network, and each pool names its subnet in armProperties",
			i.subnetID().Parent().Short(), why)
	}
	return err
}

// readDescribableNetwork reads the network. It returns a reason if spec.virtualNetwork cannot describe it.
func (i *importer) readDescribableNetwork(ctx context.Context, id azure.ID) (why string, err error) {
	// A network or subnet that is named like the control plane is taken to be named like the AKS cluster.
	misread := func(name string) bool { return name == i.ClusterName && !strings.EqualFold(name, i.Name) }
	for _, pool := range i.pools {
		for _, key := range []string{"vnetSubnetID", "podSubnetID"} {
			if text := drift.Text(pool, key); text != "" && !id.Contains(azure.ParseID(text)) {
				return "does not hold every pool", nil
			} else if misread(id.Name()) || misread(azure.ParseID(text).Name()) {
				return "or a subnet has the Cluster's name, which the AKS cluster has not", nil
			}
		}
	}
	if !id.Subscription().Is(i.id.Subscription().String()) {
		return "is in another subscription", nil
	}
	i.network, err = i.read(ctx, id, services.NetworkAPIVersion)
	if refusal, ok := errors.AsType[*azure.ResponseError](err); azure.IsAbsent(err) || ok && refusal.Status == http.StatusForbidden {
		return "cannot be read", nil
	}
	if network, _ := i.ranges(); err == nil && network == "" {
		return "shows no range for the subnet " + i.subnetID().Name(), nil
	}
	return "", err
}

// ranges returns the subnet's first IPv4 range, and the network's range that contains it.
func (i *importer) ranges() (network, subnet string) {
	for _, candidate := range drift.Objects(i.network, "properties", "subnets") {
		if !strings.EqualFold(drift.Text(candidate, "name"), i.subnetID().Name()) {
			continue
		}
		single, several := drift.Get(candidate, "properties", "addressPrefix"), listAt(candidate, "properties", "addressPrefixes")
		for _, inner := range prefixes(append([]any{single}, several...)) {
			outer := prefixes(listAt(i.network, "properties", "addressSpace", "addressPrefixes"))
			if n := slices.IndexFunc(outer, inner.Overlaps); n >= 0 && inner.Addr().Is4() {
				return outer[n].String(), inner.String()
			}
		}
	}
	return "", ""
}

func prefixes(values []any) (parsed []netip.Prefix) {
	for _, value := range values {
		text, _ := value.(string)
		if prefix, err := netip.ParsePrefix(text); err == nil {
			parsed = append(parsed, prefix)
		}
	}
	return parsed
}

func (i *importer) declareNetwork() {
	if i.network == nil {
		i.controlPlane["aksManagedNetwork"] = true
		return
	}
	network, subnet := i.ranges()
	i.controlPlane["virtualNetwork"] = drift.Document{
		"name": i.subnetID().Parent().Name(), "cidrBlock": network,
		"subnet": drift.Document{"name": i.subnetID().Name(), "cidrBlock": subnet},
	}
	declare(i.controlPlane, "virtualNetwork.resourceGroup", i.subnetID().Group().Name(), i.ResourceGroup)
}

func (i *importer) declareSubnets(spec, pool drift.Document) {
	if i.network == nil {
		declare(spec, "armProperties.properties.vnetSubnetID", drift.Get(pool, "vnetSubnetID"), nil)
		declare(spec, "armProperties.properties.podSubnetID", drift.Get(pool, "podSubnetID"), nil)
		return
	}
	declare(spec, "subnetName", azure.ParseID(drift.Text(pool, "vnetSubnetID")).Name(), i.subnetID().Name())
	declare(spec, "podSubnetName", azure.ParseID(drift.Text(pool, "podSubnetID")).Name(), nil)
}

func (i *importer) declareRanges(cluster drift.Document) {
	profile := objectAt(i.cluster, "properties", "networkProfile")
	for name, key := range map[string]string{"pods": "podCidr", "services": "serviceCidr"} {
		blocks := listAt(profile, key+"s")
		if block := drift.Text(profile, key); len(blocks) < 2 && block != "" {
			blocks = drift.List(block)
		}
		declare(cluster, "clusterNetwork."+name+".cidrBlocks", blocks, nil)
	}
	if block := drift.Text(profile, "serviceCidr"); block != "" {
		declare(i.controlPlane, "dnsServiceIP", drift.Text(profile, "dnsServiceIP"), managedclusters.UsualDNSAddress(block))
	}
}
