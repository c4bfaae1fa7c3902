package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func (b *bench) measureIdle(ctx context.Context) error {
	start, requests, err := b.countAnHour(ctx, "idle")
	if err != nil {
		return err
	}
	b.note("The clusters' daily full checks are spread over the day, so an hour holds those of one cluster in 24.")
	inKubernetes, err := b.sandbox.ProviderWrites()
	if err != nil {
		return err
	}
	var writes []string
	for _, request := range requests {
		if request.IsWrite() {
			writes = append(writes, request.Method+" "+pathOf(request))
		}
	}
	for _, write := range inKubernetes {
		if !write.Time.Before(start) && write.Time.Before(start.Add(b.hour)) {
			writes = append(writes, write.Verb+" "+write.URI)
		}
	}
	for _, write := range writes[:min(len(writes), 5)] {
		b.say("A write at rest: %s", write)
	}
	b.set("idleWrites", float64(len(writes)))
	return nil
}

func (b *bench) measureBaseline(ctx context.Context) error {
	_, _, err := b.countAnHour(ctx, "baseline", "--azure-use-lists=false")
	return err
}

// countAnHour restarts the manager with every period scaled alike, lets it warm up, and counts its calls over one scaled hour.
func (b *bench) countAnHour(ctx context.Context, name string, args ...string) (time.Time, []azuresim.Request, error) {
	b.note("Calls and writes at rest are counted over one scaled hour of %s: every period is %.0f times shorter, and Azure's limits and the manager's budgets are off.",
		b.hour, time.Hour.Seconds()/b.hour.Seconds())
	if err := b.restartScaled(ctx, args); err != nil {
		return time.Time{}, nil, err
	}
	before := b.meter.read()
	// The extra moment lets the last writes of the hour be answered, and so logged.
	if err := sleep(ctx, b.hour+tick); err != nil {
		return time.Time{}, nil, err
	}
	b.setParts(name+"CPUPercent", cpuShares(before, b.meter.read()))
	b.set(name+"ManagerCPUSecondsPerHour", b.meter.read().cpu[managerName]-before.cpu[managerName])

	requests := between(b.sandbox.Azure.Requests(), before.at, before.at.Add(b.hour))
	if len(b.production) > 0 {
		theirs := inSubscription(requests, b.productionSubscription())
		b.set(name+"ProductionCallsPerClusterHour", float64(len(theirs))/productionClusters)
		b.setParts(name+"ProductionCallsByKind", perCluster(theirs, productionClusters))
	}
	ofFleet := slices.DeleteFunc(slices.Clone(requests), func(request azuresim.Request) bool { return isIn(request, b.productionSubscription()) })
	calls := perCluster(ofFleet, b.clusters)
	b.set(name+"CallsPerClusterHour", float64(len(ofFleet))/float64(b.clusters))
	b.setParts(name+"CallsByKind", calls)

	// A manager that cannot keep up with its periods makes too few calls.
	looks := calls["LIST managedclusters"] * float64(b.clusters) / float64(b.listPages())
	if name == "baseline" {
		looks = calls["GET managedclusters"]
	}
	// Among fewer clusters, chance decides how many have their full check in one hour.
	if checks := calls["GET resourcegroups"]; b.clusters >= 500 && checks < 0.5/24 {
		b.note("The %s count is too low: %.3f of the clusters had a full check, not one in 24. Give a longer --hour.", name, checks)
	}
	if looks < 54 {
		b.note("The %s count is too low: a cluster had %.0f looks, not 60. Give a longer --hour.", name, looks)
	}
	return before.at, requests, nil
}

// listPages is how many pages one list of each subscription takes in all.
func (b *bench) listPages() (pages int) {
	for i := range b.fleet {
		if i/b.subscriptions()%pageSize == 0 {
			pages++
		}
	}
	return pages
}

// restartScaled returns once the new manager has been over the whole fleet, and nothing else is left.
func (b *bench) restartScaled(ctx context.Context, args []string) error {
	for _, c := range b.leaving {
		if err := b.template.remove(ctx, c); err != nil {
			return err
		}
	}
	b.sandbox.Azure.SetThrottle(false)
	if err := b.restart(ctx, slices.Concat(b.managerArgs, args, []string{
		"--sync-period=" + b.hour.String(), "--azure-list-period=" + (b.hour / 60).String(), "--reconciler-requeue=" + (b.hour / 240).String(),
		"--azure-budget-share=0",
	})); err != nil {
		return err
	}
	if err := errors.Join(b.awaitGone(ctx, b.leaving...), b.awaitRest(ctx, b.fleet...)); err != nil {
		return err
	}
	b.leaving = nil
	return b.awaitShortQueues(ctx)
}

// awaitShortQueues waits for the end of the first pass. The queues are seldom quite empty, since the next has begun.
func (b *bench) awaitShortQueues(ctx context.Context) error {
	short := float64(3 + b.clusters/200)
	for deadline := time.Now().Add(patience); ; {
		metrics, err := b.scrape(ctx)
		if err != nil {
			return err
		}
		queued := metrics.sum("workqueue_depth")
		if queued > short && time.Now().After(deadline) {
			return fmt.Errorf("the manager still has %.0f objects queued: give a longer --hour", queued)
		}
		if err := sleep(ctx, 2*time.Second); err != nil || queued <= short {
			return err
		}
	}
}
