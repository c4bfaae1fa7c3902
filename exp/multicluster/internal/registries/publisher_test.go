package registries

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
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
	wanted []Entry
	denial atomic.Pointer[Problem]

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
	if denial := c.denial.Load(); denial != nil {
		return nil, denial
	}
	return map[types.NamespacedName][]Entry{web: c.list()}, nil
}

func (c *memoryClient) Read(context.Context, types.NamespacedName) ([]Entry, int, error) {
	return c.list(), 1, nil
}

func (c *memoryClient) Entries(types.NamespacedName, string, []plan.Instance) ([]Entry, *Problem) {
	return c.wanted, nil
}

// Register never learns what became of an entry.
func (*memoryClient) Register(context.Context, types.NamespacedName, Entry) error {
	return ErrUnfinished
}

func (*memoryClient) Namesakes(types.NamespacedName) []types.NamespacedName { return nil }
func (*memoryClient) ScanPeriod() time.Duration                             { return time.Hour }
func (*memoryClient) Tidy(context.Context, func(Mark) bool) error           { return nil }
func (*memoryClient) Close()                                                {}

// startSet returns a set without members, and its only registry. It must be called under synctest.
func startSet(t *testing.T) (*Set, *memoryClient) {
	client, group := &memoryClient{stored: entries{}}, &peers.Group{Set: shop, Changed: func() {}}
	group.SetMembers(nil)
	dial := func(context.Context, types.NamespacedName, setv1.Registry, map[string][]byte) (Client, error) {
		return client, nil
	}
	set := Start(log.IntoContext(t.Context(), logr.Discard()), group, dial, time.Hour)
	t.Cleanup(set.Stop)
	return set, client
}

var ours = Mark{Set: shop.String(), Writer: "ours"}

func TestAWriteThatTakesEffectAfterARestartIsUndoneSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, client := startSet(t)
		set.Update([]plan.Registration{{Writer: ours.Writer, Recorded: true}}, nil)
		synctest.Wait()

		client.put(Entry{ID: "late", Mark: ours})
		client.put(Entry{ID: "theirs", Mark: Mark{Set: shop.String(), Writer: "another management cluster's"}})
		time.Sleep(2 * lateWrite)
		NewWithT(t).Expect(client.list()).To(ConsistOf(HaveField("ID", "theirs")))
	})
}

func TestACleaningWaitsForAWriteThatMayStillTakeEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, list := NewWithT(t), []plan.Registration{{Writer: ours.Writer, Recorded: true}}
		set, client := startSet(t)
		client.wanted = []Entry{{ID: "late", Mark: ours}}
		set.Update(list, nil)
		set.group.Broadcast(web)
		time.Sleep(time.Minute)

		list[0].Phase = plan.Retired
		set.Update(list, nil)
		time.Sleep(time.Minute)
		g.Expect(set.Update(list, nil).Record).To(HaveLen(1))
		client.put(client.wanted[0])
		time.Sleep(2 * lateWrite)
		g.Expect(client.list()).To(BeEmpty())
		g.Expect(set.Update(list, nil).Record).To(BeEmpty())
	})
}

func TestTheStatusNamesTheRightThatIsMissingNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, client := startSet(t)
		list := []plan.Registration{{Writer: ours.Writer}}
		for _, remedy := range []string{"allow ListNamespaces", "allow ListServices"} {
			client.denial.Store(Problemf(AccessDenied, "%s", remedy))
			set.Update(list, nil)
			time.Sleep(time.Minute)
			NewWithT(t).Expect(set.Update(list, nil).Registries).To(ConsistOf(HaveField("Message", remedy)))
		}
	})
}

func TestARegistryThatBecomesImportOnlyIsCleanedAndThenLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, list := NewWithT(t), []plan.Registration{{Writer: ours.Writer, Recorded: true, Spec: setv1.Registry{ImportOnly: true}}}
		set, client := startSet(t)
		client.put(Entry{ID: "old", Mark: ours})
		set.Update(list, nil)
		time.Sleep(time.Minute)
		g.Expect(client.list()).To(BeEmpty())
		g.Expect(set.Update(list, nil).Record).To(BeEmpty())

		list[0].Recorded = false
		client.denial.Store(Problemf(AccessDenied, "allow ListServices"))
		set.Update(list, nil)
		time.Sleep(2 * time.Hour)
		g.Expect(set.Update(list, nil).Registries).To(ConsistOf(HaveField("State", setv1.MemberReady)))
	})
}
