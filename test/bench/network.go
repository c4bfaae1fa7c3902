package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// networkChange is one change in Azure to a cluster's group, network or subnet.
type networkChange struct {
	id string
	at time.Time
}

// changeNetworks changes a group, a network or a subnet of each sampled cluster. Other phases run while the manager
// has yet to notice, and none of those touches the fleet.
func (b *bench) changeNetworks(context.Context) error {
	b.note("A network drift changes the tag of a group or a network, or takes a subnet's service endpoint away. " +
		"All are made at once. After the phase restart, that is just after the manager has read them.")
	for i, c := range rounds(b.fleet, min(b.samples, b.clusters), b.random)[0] {
		group := fmt.Sprintf("/subscriptions/%s/resourceGroups/%s", subscriptionID(c.subscription), c.name)
		network := path.Join(group, "providers/Microsoft.Network/virtualNetworks", c.name)
		id, field, value := group, []string{"tags", tag}, any("drifted")
		switch i % 3 {
		case 1:
			id = network
		case 2:
			id, field, value = path.Join(network, "subnets", c.name), []string{"properties", "serviceEndpoints"}, []any{}
		}
		var setErr error
		err := b.sandbox.Azure.Edit(id, func(body map[string]any) { setErr = unstructured.SetNestedField(body, value, field...) })
		if err != nil || setErr != nil {
			return fmt.Errorf("changing %s: %w", id, errors.Join(err, setErr))
		}
		b.networkChanges = append(b.networkChanges, networkChange{id, time.Now()})
	}
	return nil
}

func (b *bench) measureNetworkDrift(ctx context.Context) error {
	const longestListPeriods = 20
	var took []time.Duration
	for _, change := range b.networkChanges {
		seen := len(between(b.sandbox.Azure.Requests(), time.Time{}, change.at))
		_, err := b.follow(ctx, seen, max(tick, time.Until(change.at.Add(longestListPeriods*b.listPeriod))), func(request azuresim.Request) bool {
			return isUpdateOf(request, change.id)
		})
		if err != nil {
			return err
		}
		one, err := timeToUpdate(b.sandbox.Azure.RequestsAfter(seen), change.id, change.at)
		if err != nil {
			return err
		}
		took = append(took, one)
	}
	b.setLatencies("networkDrift", took)
	return b.awaitRest(ctx, b.fleet...)
}
