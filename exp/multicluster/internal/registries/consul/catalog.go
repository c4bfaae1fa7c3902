package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/types"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

// agentCheck is the check that Consul keeps on every node that has an agent.
const agentCheck = "serfHealth"

// ScanPeriod is that of consul-k8s's catalog sync. A scan costs two reads for each member.
func (*client) ScanPeriod() time.Duration { return 30 * time.Second }

// onSetsNodes limits a read to the nodes that bear the set's name, so that it needs no rights on any other.
func (c *client) onSetsNodes(ctx context.Context) *api.QueryOptions {
	options := consistent(ctx)
	options.NodeMeta = map[string]string{metaSet: c.set.String()}
	return options
}

func (c *client) Scan(ctx context.Context) (map[types.NamespacedName][]registries.Entry, error) {
	if err := c.checkToken(ctx); err != nil {
		return nil, err
	}
	nodes, err := c.nodes(c.onSetsNodes(ctx))
	if err != nil {
		return nil, err
	}
	found, empty := map[types.NamespacedName][]registries.Entry{}, map[string]registries.Mark{}
	var hidden error
	for _, node := range nodes {
		services, checks, err := c.readNode(ctx, node.Node)
		switch {
		case errors.Is(err, errHidden):
			hidden = err
		case err != nil:
			return nil, err
		case len(services)+len(checks) == 0:
			empty[node.Node] = markIn(node.Meta)
		}
		byService := map[string]api.HealthChecks{}
		for _, check := range checks {
			byService[check.ServiceID] = append(byService[check.ServiceID], check)
		}
		for _, service := range services {
			if key := serviceIn(service.Meta); service.Meta[metaSet] == c.set.String() && service.Service == serviceName(key) {
				found[key] = append(found[key], entryOf(node.Node, service, byService[service.ID]))
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checked, c.empty = map[string]registries.Mark{}, empty
	return found, hidden
}

// readNode returns what a node holds. With errHidden, that is the part which the token may see.
func (c *client) readNode(ctx context.Context, node string) ([]*api.AgentService, api.HealthChecks, error) {
	list, meta, err := c.api.Catalog().NodeServiceList(node, consistent(ctx))
	hidden := c.whole(meta, err)
	if err != nil || list == nil {
		return nil, nil, hidden
	}
	checks, meta, err := c.api.Health().Node(node, consistent(ctx))
	if slices.Contains(list.Services, nil) || slices.Contains(checks, nil) {
		return nil, nil, errMalformed
	}
	return list.Services, checks, cmp.Or(c.whole(meta, err), hidden)
}

func (c *client) Read(ctx context.Context, service types.NamespacedName) ([]registries.Entry, int, error) {
	list, _, err := c.instances(serviceName(service), c.onSetsNodes(ctx))
	if err != nil {
		return nil, 0, err
	}
	var entries []registries.Entry
	for _, item := range list {
		entry := entryOf(item.Node.Node, item.Service, item.Checks)
		if serviceIn(item.Service.Meta) != service {
			// It belongs to a namesake, whose own reconcile looks after it.
			entry.Mark = registries.Mark{}
		}
		entries = append(entries, entry)
	}
	return entries, math.MaxInt32, nil
}

func (c *client) Register(ctx context.Context, service types.NamespacedName, entry registries.Entry) error {
	c.writing.RLock()
	defer c.writing.RUnlock()
	request := registration(service, entry)
	mark, err := c.checkNode(ctx, request.Node)
	if err != nil {
		return err
	}
	// A node of the set's predecessor needs our mark, or nothing would show that it is ours once its member has left.
	request.SkipNodeUpdate = mark == registries.Mark{} || mark == entry.Mark
	_, err = c.api.Catalog().Register(request, new(api.WriteOptions).WithContext(ctx))
	return c.explain(err)
}

// checkNode returns a node's mark, which is empty if there is no such node, or an error if the node is someone else's. An agent
// removes from its node every entry that it did not make.
func (c *client) checkNode(ctx context.Context, node string) (registries.Mark, error) {
	c.mu.Lock()
	mark, checked := c.checked[node]
	c.mu.Unlock()
	if checked {
		return mark, nil
	}
	options := consistent(ctx)
	options.Filter = fmt.Sprintf("CheckID == %q", agentCheck)
	agents, _, err := c.api.Health().Node(node, options)
	if err != nil {
		return mark, c.explain(err)
	}
	if len(agents) > 0 {
		return mark, registries.Problemf(registries.NameTaken, "An agent runs on the node %s, and would remove the entries: "+
			"give that agent another node name, and deregister the node", node)
	}
	options.Filter = fmt.Sprintf("Node == %q", node)
	nodes, err := c.nodes(options)
	// Consul may flag the answer for hiding nodes that the filter would have left out anyway.
	if err != nil && !errors.Is(err, errHidden) {
		return mark, err
	}
	if len(nodes) > 0 {
		if mark = markIn(nodes[0].Meta); mark.Set != c.set.String() {
			return mark, registries.Problemf(registries.NameTaken, "Someone else's node has the name %s: deregister it", node)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checked[node] = mark
	return mark, nil
}

func (c *client) Deregister(ctx context.Context, _ types.NamespacedName, entry registries.Entry) error {
	node, serviceID := splitID(entry.ID)
	if serviceID == "" {
		// Consul would take the request to mean the whole node.
		return registries.Problemf(registries.Rejected, "An entry on the node %s has no id", node)
	}
	_, err := c.api.Catalog().Deregister(&api.CatalogDeregistration{Node: node, ServiceID: serviceID}, new(api.WriteOptions).WithContext(ctx))
	return c.explain(err)
}

// Tidy removes the set's nodes that hold nothing at all.
func (c *client) Tidy(ctx context.Context, ours func(registries.Mark) bool) error {
	c.mu.Lock()
	empty := c.empty
	c.empty = nil
	c.mu.Unlock()
	for node, mark := range empty {
		if !ours(mark) {
			continue
		}
		if err := c.removeIfEmpty(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) removeIfEmpty(ctx context.Context, node string) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	services, checks, err := c.readNode(ctx, node)
	if err != nil || len(services)+len(checks) > 0 {
		return err
	}
	_, err = c.api.Catalog().Deregister(&api.CatalogDeregistration{Node: node}, new(api.WriteOptions).WithContext(ctx))
	return c.explain(err)
}
