package consul

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/consul/api"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

const (
	// blockingWait is how long Consul may hold a read while nothing changes.
	blockingWait = time.Minute
	// leastGap parts two reads of one service, however fast it changes.
	leastGap = 100 * time.Millisecond
)

// Watch makes a blocking read, and then an ordinary one. The cursor is Consul's index. An agent answers blocking reads from a
// stream of events, and then does not say that it hid instances from the token, so only their index can be believed.
func (c *client) Watch(ctx context.Context, listed setv1.RegistryImport, cursor uint64) ([]registries.Found, uint64, error) {
	index, err := c.awaitChange(ctx, listed.From, cursor)
	if err != nil {
		return nil, 0, err
	}
	list, meta, err := c.instances(listed.From, consistent(ctx))
	if err != nil {
		return nil, 0, err
	}
	if err := c.checkToken(ctx); err != nil {
		return nil, 0, err
	}
	var found []registries.Found
	for _, item := range list {
		// Consul's own DNS answers include an instance that only warns.
		health := item.Checks.AggregatedStatus()
		found = append(found, registries.Found{Mark: markIn(item.Service.Meta), Instance: plan.Instance{
			Address: cmp.Or(item.Service.Address, item.Node.Address),
			Port:    int32(item.Service.DefaultPort()),
			Ready:   health == api.HealthPassing || health == api.HealthWarning,
		}})
	}
	// An index falls when Consul is restored from a snapshot, and a read must then start afresh. An index of 0 would never block.
	if index < cursor {
		return found, 0, nil
	}
	return found, cmp.Or(index, meta.LastIndex, 1), nil
}

// awaitChange returns a service's index once it may have passed the cursor. Without a cursor it returns 0 at once.
func (c *client) awaitChange(ctx context.Context, service string, cursor uint64) (uint64, error) {
	if cursor == 0 || !registries.Pause(ctx, leastGap, nil) {
		return 0, ctx.Err()
	}
	options := &api.QueryOptions{WaitIndex: cursor, WaitTime: blockingWait}
	_, meta, err := c.blocking.Health().Service(service, "", false, options.WithContext(ctx))
	if err != nil {
		return 0, c.explain(err)
	}
	return meta.LastIndex, nil
}
