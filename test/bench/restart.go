package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// measureRestart counts all calls from a restart until the manager has been over the fleet and only lists clusters again.
func (b *bench) measureRestart(ctx context.Context) error {
	if err := b.awaitRest(ctx, b.fleet...); err != nil {
		return err
	}
	seen, start := len(b.sandbox.Azure.Requests()), time.Now()
	if err := b.restart(ctx, b.productionArgs()); err != nil {
		return err
	}
	if err := b.awaitShortQueues(ctx); err != nil {
		return err
	}
	last := time.Now()
	for busy := true; busy; {
		var err error
		busy, err = b.follow(ctx, len(b.sandbox.Azure.Requests()), b.listPeriod/4, func(request azuresim.Request) bool {
			return kindOf(request) != "LIST managedclusters"
		})
		if err != nil {
			return err
		} else if busy {
			last = time.Now()
		}
		if time.Since(start) > patience {
			return errors.New("the restarted manager does not come to rest")
		}
	}
	requests := b.sandbox.Azure.RequestsAfter(seen)
	b.set("restartSeconds", last.Sub(start).Seconds())
	b.set("restartCallsPerCluster", float64(len(requests))/float64(b.clusters))
	b.setParts("restartCallsByKind", perCluster(requests, b.clusters))
	return nil
}

// restart returns once a new manager with these arguments has read each cluster.
func (b *bench) restart(ctx context.Context, args []string) error {
	b.meter.expectRestart()
	seen := len(b.sandbox.Azure.Requests())
	if err := b.sandbox.Provider.Restart(ctx, args...); err != nil {
		return err
	}
	unseen := map[string]bool{}
	for _, c := range slices.Concat(b.fleet, b.production) {
		unseen[c.name] = true
	}
	allSeen, err := b.follow(ctx, seen, patience+b.hour, func(request azuresim.Request) bool {
		delete(unseen, groupOf(pathOf(request)))
		return len(unseen) == 0
	})
	if !allSeen {
		return errors.Join(err, fmt.Errorf("the restarted manager has not looked at %d clusters", len(unseen)))
	}
	return nil
}
