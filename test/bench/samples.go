package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// editGap lets each edit meet a fleet that is close to rest: an edit's operation takes two seconds.
const editGap = time.Second

// sample is one change to the tag of a cluster, or of its second pool.
type sample struct {
	*cluster
	onPool bool
	at     time.Time
	// want is the value that Azure must end up with.
	want string
}

func (s *sample) target() (id string, tagPath []string, p *part) {
	if s.onPool {
		return s.id() + "/agentPools/pool1", []string{"properties", "tags", tag}, &s.pools[1]
	}
	return s.id(), []string{"tags", tag}, &s.controlPlane
}

// measureEdits times edits from just before they are sent, so the API server and the webhooks count too.
func (b *bench) measureEdits(ctx context.Context) error {
	resting := b.tracker.filter(b.fleet, (*cluster).atRest)
	b.note("An edit changes a tag, one every %s, and is timed from before it is sent to the API server. %d clusters were not yet at rest when the edits began.",
		editGap, b.clusters-len(resting))
	return b.measure(ctx, "edit", resting, func(ctx context.Context, round []*sample) error {
		group, ctx := errgroup.WithContext(ctx)
		for i, s := range round {
			group.Go(func() error {
				if err := sleep(ctx, time.Duration(i)*editGap); err != nil {
					return err
				}
				return b.edit(ctx, s)
			})
		}
		return group.Wait()
	})
}

func (b *bench) edit(ctx context.Context, s *sample) error {
	var object client.Object = &infrav1.AzureManagedControlPlane{ObjectMeta: s.meta("")}
	if s.onPool {
		object = &infrav1.AzureManagedMachinePool{ObjectMeta: s.meta("-pool1")}
	}
	s.at, s.want = time.Now(), rand.Text()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"additionalTags":{%q:%q}}}`, tag, s.want))
	return persist(ctx, func() error { return b.sandbox.Client.Patch(ctx, object, patch) })
}

// measureDrift spreads each subscription's drifts over the whole time between two of its lists. At any other pace the
// manager would find them early, while it looks more often for the end of its own corrections.
func (b *bench) measureDrift(ctx context.Context) error {
	b.note("A drift changes a tag in Azure. Each subscription's are spread evenly over one list period, beginning just after a list.")
	return b.measure(ctx, "drift", b.fleet, func(ctx context.Context, round []*sample) error {
		bySubscription := map[int][]*sample{}
		for _, s := range round {
			bySubscription[s.subscription] = append(bySubscription[s.subscription], s)
		}
		seen := len(b.sandbox.Azure.Requests())
		group, ctx := errgroup.WithContext(ctx)
		for subscription, samples := range bySubscription {
			group.Go(func() error { return b.driftAfterList(ctx, seen, subscription, samples) })
		}
		return group.Wait()
	})
}

func (b *bench) driftAfterList(ctx context.Context, seen, subscription int, samples []*sample) error {
	listed, err := b.follow(ctx, seen, 2*b.listPeriod, func(request azuresim.Request) bool {
		return isIn(request, subscription) && kindOf(request) == "LIST managedclusters"
	})
	if err != nil {
		return err
	} else if !listed {
		b.note("A subscription was not listed for two list periods, so its drifts began regardless.")
	}
	start := time.Now().Add(tick) // by when the list's later pages have been read
	for i, s := range samples {
		if err := sleep(ctx, time.Until(start.Add(scale(b.listPeriod-2*tick, float64(i)/float64(len(samples)))))); err != nil {
			return err
		}
		id, path, _ := s.target()
		var setErr error
		err := b.sandbox.Azure.Edit(id, func(body map[string]any) {
			s.at = time.Now()
			s.want, _, _ = unstructured.NestedString(body, path...)
			setErr = unstructured.SetNestedField(body, "drifted", path...)
		})
		if err != nil || setErr != nil {
			return fmt.Errorf("changing %s: %w", id, errors.Join(err, setErr))
		}
	}
	return nil
}

// measure takes its samples in rounds, each of which begins and ends with its clusters at rest.
func (b *bench) measure(ctx context.Context, name string, clusters []*cluster, change func(context.Context, []*sample) error) error {
	var all, onPools []time.Duration
	for _, picked := range rounds(clusters, b.samples, b.random) {
		round := make([]*sample, len(picked))
		for i, c := range picked {
			round[i] = &sample{cluster: c, onPool: (len(all)+i)%2 == 1}
		}
		seen := len(b.sandbox.Azure.Requests())
		if err := change(ctx, round); err != nil {
			return err
		}
		if err := b.awaitApplied(ctx, round...); err != nil {
			return err
		}
		requests := b.sandbox.Azure.RequestsAfter(seen)
		for _, s := range round {
			id, _, _ := s.target()
			took, err := timeToUpdate(requests, id, s.at)
			if err != nil {
				return err
			}
			if all = append(all, took); s.onPool {
				onPools = append(onPools, took)
			}
		}
	}
	b.setLatencies(name, all)
	b.set(name+"OnPoolsP99Seconds", percentile(onPools, 99).Seconds())
	return nil
}

// awaitApplied waits until each sample has been written and its cluster is at rest, and checks what Azure then has.
func (b *bench) awaitApplied(ctx context.Context, samples ...*sample) error {
	var clusters []*cluster
	sampleOf := map[*cluster]*sample{}
	for _, s := range samples {
		clusters, sampleOf[s.cluster] = append(clusters, s.cluster), s
	}
	if err := b.await(ctx, "written and at rest again", clusters, 0, func(c *cluster) bool {
		_, _, p := sampleOf[c].target()
		return p.writtenAt.After(sampleOf[c].at) && c.atRest()
	}); err != nil {
		return err
	}
	for _, s := range samples {
		id, path, _ := s.target()
		body, _ := b.sandbox.Azure.Resource(id)
		if value, _, _ := unstructured.NestedString(body, path...); value != s.want {
			return fmt.Errorf("after the manager's write, the tag %s of %s is %q and not %q", tag, id, value, s.want)
		}
	}
	return nil
}
