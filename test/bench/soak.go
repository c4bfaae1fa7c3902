package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// soakWithChurn creates and deletes clusters beside the fleet while it edits the fleet, and ends with the fleet as it was.
func (b *bench) soakWithChurn(ctx context.Context) error {
	if err := b.recordMemory(ctx, "Before"); err != nil {
		return err
	}
	end := time.Now().Add(b.soak)
	var clusters, edits atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	for worker := range min(b.clusters, 20) {
		group.Go(func() error {
			for time.Now().Before(end) {
				c := &cluster{name: fmt.Sprintf("churn-%d", clusters.Add(1)), subscription: worker % b.subscriptions(), nodes: []int{2, 2}}
				if err := b.createAndDelete(groupCtx, b.tracker.add(c)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for share := range slices.Chunk(b.fleet, (b.clusters+9)/10) {
		group.Go(func() error {
			for i := 0; time.Now().Before(end); i++ {
				s := &sample{cluster: share[i%len(share)], onPool: edits.Add(1)%2 == 0}
				if err := b.edit(groupCtx, s); err != nil {
					return err
				}
				if err := b.awaitApplied(groupCtx, s); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	b.note("The soak created and deleted %d clusters and made %d edits.", clusters.Load(), edits.Load())
	return b.recordMemory(ctx, "After")
}

func (b *bench) createAndDelete(ctx context.Context, c *cluster) error {
	if err := b.template.submit(ctx, c); err != nil {
		return err
	}
	if err := b.awaitRest(ctx, c); err != nil {
		return err
	}
	if err := b.template.remove(ctx, c); err != nil {
		return err
	}
	return b.awaitGone(ctx, c)
}

// recordMemory adds the live heap and the goroutines, which show a leak long before the resident set does.
func (b *bench) recordMemory(ctx context.Context, when string) error {
	metrics, err := b.scrape(ctx)
	if err != nil {
		return err
	}
	now := b.meter.read()
	b.set("rss"+when+"SoakMiB", now.rss)
	b.setParts("memory"+when+"Soak", map[string]float64{
		"anonymousMiB": now.anonymous, "liveHeapMiB": metrics.sum("go_gc_heap_live_bytes") / mebibyte, "goroutines": metrics.sum("go_goroutines"),
	})
	return nil
}

// checkLarge brings up a cluster of 100 pools and one with a pool of 1,000 nodes, in a subscription of their own.
func (b *bench) checkLarge(ctx context.Context) error {
	subscription := b.subscriptions()
	if err := b.template.addSubscription(ctx, subscription); err != nil {
		return err
	}
	var group errgroup.Group
	for key, c := range map[string]*cluster{
		"hundredPoolsSeconds":  {name: "wide", subscription: subscription, nodes: slices.Repeat([]int{1}, 100)},
		"thousandNodesSeconds": {name: "tall", subscription: subscription, nodes: []int{1, 1000}},
	} {
		b.leaving = append(b.leaving, b.tracker.add(c))
		group.Go(func() error {
			start := time.Now()
			err := b.template.submit(ctx, c)
			if err == nil {
				err = b.awaitRest(ctx, c)
			}
			if err == nil {
				b.set(key, time.Since(start).Seconds())
			}
			return err
		})
	}
	return group.Wait()
}
