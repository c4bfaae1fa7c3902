package async_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	tenant        = "11111111-1111-1111-1111-111111111111"
	poll          = 15 * time.Second
	operationTime = 10 * time.Second
)

var group = azure.GroupID("00000000-0000-0000-0000-000000000001", "demo")

type resource struct {
	Tags map[string]string `json:"tags"`
}

// fixture is one cluster's spec, a simulated Azure, and records in memory.
type fixture struct {
	*WithT
	t       *testing.T
	clock   *testingclock.FakeClock
	sim     *azuresim.Server
	records *memoryStore
	client  async.Client
	spec    async.Spec[resource]
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, clock: testingclock.NewFakeClock(time.Now()), records: &memoryStore{records: map[string][]byte{}}}
	var err error
	f.sim, err = azuresim.Start(azuresim.Options{Clock: f.clock, ETags: true, Duration: func(azuresim.Operation) time.Duration { return operationTime }})
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(f.sim.Close)
	f.sim.AddPrincipal(azuresim.Principal{TenantID: tenant, ClientID: "client", Secret: "secret"})
	f.Expect(f.sim.Plant(group.String(), map[string]any{"location": "westeurope"})).To(Succeed())
	f.spec = async.Spec[resource]{
		ID: group.Provider("Microsoft.ContainerService").Child("managedClusters", "demo"), APIVersion: "2025-08-01", AKS: true,
		Rules: drift.Rules{
			"tags": {Entries: true}, "properties.agentPoolProfiles": {Omit: true, ReadOnly: true},
			"properties.windowsProfile.adminPassword": {Secret: true}, "properties.addonProfiles.*.config": {Entries: true, Sensitive: true},
		},
		Desired: drift.Document{"tags": drift.Document{"tag": "first"}},
	}
	f.Expect(json.Unmarshal([]byte(`{"location": "westeurope", "identity": {"type": "SystemAssigned"}, "properties": {"dnsPrefix": "demo",
		"agentPoolProfiles": [{"name": "system", "mode": "System", "count": 1, "vmSize": "Standard_D2s_v3"}]}}`), &f.spec.Initial)).To(Succeed())
	f.restart()
	return f
}

// restart leaves only the records.
func (f *fixture) restart() {
	config := cloud.Configuration{
		ActiveDirectoryAuthorityHost: f.sim.URL(),
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: f.sim.URL(), Audience: f.sim.URL()}},
	}
	credential, err := azidentity.NewClientSecretCredential(tenant, "client", "secret", &azidentity.ClientSecretCredentialOptions{
		ClientOptions: azcore.ClientOptions{Cloud: config, Transport: f.sim.Client()}, DisableInstanceDiscovery: true,
	})
	f.Expect(err).NotTo(HaveOccurred())
	arm, err := azure.NewConnector(azure.Options{
		Transport: f.sim.Client(), Clock: f.clock, Version: "v0.0.0-test", CallTimeout: time.Minute, Poll: poll, Resync: 10 * time.Minute,
	}).Connect(credential, config, "client")
	f.Expect(err).NotTo(HaveOccurred())
	f.records.operation = ""
	f.client = async.Client{ARM: arm, Records: f.records, Backoff: async.NewBackoff(f.clock, poll)}
}

func (f *fixture) create() (async.Result[resource], error) {
	return async.CreateResource(f.t.Context(), f.client, f.spec)
}

// try returns how one reconcile ends.
func (f *fixture) try() error {
	_, err := f.create()
	return err
}

func (f *fixture) tryDelete() error {
	_, err := async.DeleteResource(f.t.Context(), f.client, f.spec, nil)
	return err
}

// apply starts a write, lets its operation end, and returns how the next reconcile ends.
func (f *fixture) apply() error {
	f.t.Helper()
	f.Expect(f.try()).To(Or(haveReason("Creating"), haveReason("Updating")))
	f.clock.Step(poll)
	return f.try()
}

func (f *fixture) declareSecondTag() { drift.Set(f.spec.Desired, "second", "tags", "tag") }

func (f *fixture) editInAzure(value any, path ...string) {
	f.Expect(f.sim.Edit(f.spec.ID.String(), func(body map[string]any) { drift.Set(body, value, path...) })).To(Succeed())
}

func (f *fixture) inAzure(path ...string) any {
	body, _ := f.sim.Resource(f.spec.ID.String())
	return drift.Get(body, path...)
}

func (f *fixture) writes() (writes []azuresim.Request) {
	for _, request := range f.sim.Requests() {
		if request.IsWrite() {
			writes = append(writes, request)
		}
	}
	return writes
}

func (f *fixture) lastWrite() azuresim.Request { return f.writes()[len(f.writes())-1] }

func haveReason(reason string) types.GomegaMatcher {
	return WithTransform(func(err error) string {
		if waiting, ok := errors.AsType[*azure.WaitingError](err); ok {
			return waiting.Reason
		} else if stalled, ok := errors.AsType[*azure.StalledError](err); ok {
			return stalled.Reason
		} else if err != nil {
			return err.Error()
		}
		return ""
	}, Equal(reason))
}

func delayOf(err error) time.Duration {
	if delayed, ok := errors.AsType[*azure.DelayedError](err); ok {
		return delayed.After
	}
	return 0
}

// memoryStore is a RecordStore that keeps records as JSON, as an annotation does.
type memoryStore struct {
	records   map[string][]byte
	stores    int
	reported  []async.Write
	operation string
	// confirm, if set, runs at the last moment before a write.
	confirm func() error
}

func (s *memoryStore) Record(id azure.ID) (record async.Record, ok bool) {
	ok = json.Unmarshal(s.records[id.Key()], &record) == nil
	return record, ok
}

func (s *memoryStore) Recorded() (ids []azure.ID) {
	for key := range s.records {
		ids = append(ids, azure.ParseID(key))
	}
	return ids
}

func (s *memoryStore) Store(_ context.Context, id azure.ID, record *async.Record) (err error) {
	s.stores++
	if delete(s.records, id.Key()); record != nil {
		s.records[id.Key()], err = json.Marshal(record)
	}
	return err
}

func (s *memoryStore) Confirm(context.Context) error {
	if s.confirm == nil {
		return nil
	}
	return s.confirm()
}

func (s *memoryStore) Wrote(_ context.Context, write async.Write) {
	if s.reported = append(s.reported, write); write.Err == nil {
		s.operation = write.Operation
	}
}

func (s *memoryStore) LeftStanding(azure.ID, string) {}
func (s *memoryStore) Operation(azure.ID) string     { return s.operation }
func (s *memoryStore) Note(id azure.ID, record async.Record) error {
	return s.Store(context.Background(), id, &record)
}

func (s *memoryStore) Settled(azure.ID) { s.operation = "" }
