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

// Watch makes a blocking read. The cursor is Consul's index.
func (c *client) Watch(ctx context.Context, listed setv1.RegistryImport, cursor uint64) ([]registries.Found, uint64, error) {
	if cursor != 0 && !registries.Pause(ctx, leastGap, nil) {
		return nil, 0, ctx.Err()
	}
	options := &api.QueryOptions{WaitIndex: cursor, WaitTime: blockingWait}
	list, meta, err := c.blocking.Health().Service(listed.From, "", false, options.WithContext(ctx))
	if err := c.whole(meta, err); err != nil {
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
	if meta.LastIndex < cursor {
		return found, 0, nil
	}
	return found, max(meta.LastIndex, 1), nil
}
