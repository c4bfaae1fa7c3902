package registries

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/peers"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

var (
	shop = types.NamespacedName{Namespace: "team", Name: "shop"}
	web  = types.NamespacedName{Namespace: "shop", Name: "web"}
)

// memoryClient is a registry with one service, for tests that let minutes pass on a fake clock.
type memoryClient struct {
	Client

	mu     sync.Mutex
	stored entries
}

func (c *memoryClient) list() []Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.stored))
}

func (c *memoryClient) put(entry Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored[entry.ID] = entry
}

func (c *memoryClient) Deregister(_ context.Context, _ types.NamespacedName, entry Entry) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.stored, entry.ID)
	return nil
}

func (c *memoryClient) Scan(context.Context) (map[types.NamespacedName][]Entry, error) {
	return map[types.NamespacedName][]Entry{web: c.list()}, nil
}

func (c *memoryClient) Read(context.Context, types.NamespacedName) ([]Entry, int, error) {
	return c.list(), 1, nil
}

func (*memoryClient) Entries(types.NamespacedName, string, []plan.Instance) ([]Entry, *Problem) {
	return nil, nil
}
func (*memoryClient) Namesakes(types.NamespacedName) []types.NamespacedName { return nil }
func (*memoryClient) ScanPeriod() time.Duration                             { return time.Hour }
func (*memoryClient) Tidy(context.Context, func(Mark) bool) error           { return nil }
func (*memoryClient) Close()                                                {}

func TestAWriteThatTakesEffectAfterARestartIsUndoneSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, group := &memoryClient{stored: entries{}}, &peers.Group{Set: shop, Changed: func() {}}
		group.SetMembers(nil)
		dial := func(context.Context, types.NamespacedName, setv1.Registry, map[string][]byte) (Client, error) {
			return client, nil
		}
		set := Start(log.IntoContext(t.Context(), logr.Discard()), group, dial, time.Hour)
		defer set.Stop()
		set.Update([]plan.Registration{{Writer: "ours", Recorded: true}}, nil)
		synctest.Wait()

		client.put(Entry{ID: "late", Mark: Mark{Set: shop.String(), Writer: "ours"}})
		client.put(Entry{ID: "theirs", Mark: Mark{Set: shop.String(), Writer: "another management cluster's"}})
		time.Sleep(2 * lateWrite)
		NewWithT(t).Expect(client.list()).To(ConsistOf(HaveField("ID", "theirs")))
	})
}
