package async_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	. "github.com/onsi/gomega"
	"go.uber.org/mock/gomock"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// These tests use a mock because the order of the calls is the behaviour. If the manager wrote first and crashed before
// it stored its record, nothing would show that the resource is ours. All other tests use the simulator.

// mocked is a Client with a mock RecordStore and a transport that gives fixed answers.
type mocked struct {
	*WithT
	records *MockRecordStore
	client  async.Client
	spec    async.Spec[resource]
	// existing is the resource that a GET finds. If it is empty, the answer is 404.
	existing string
	// writes holds the method of each request that was not a GET.
	writes []string
	// record is what the store holds about the resource, if anything.
	record *async.Record
}

func newMocked(t *testing.T) *mocked {
	m := &mocked{
		WithT:   NewWithT(t),
		records: NewMockRecordStore(gomock.NewController(t)),
		spec:    async.Spec[resource]{ID: group, APIVersion: "2021-04-01", Desired: drift.Document{"tags": drift.Document{"tag": "declared"}}},
	}
	m.records.EXPECT().Record(group).DoAndReturn(func(azure.ID) (async.Record, bool) {
		if m.record == nil {
			return async.Record{}, false
		}
		return *m.record, true
	}).AnyTimes()

	clock := testingclock.NewFakeClock(time.Now())
	connector := azure.NewConnector(azure.Options{
		Transport: m, Clock: clock, Version: "v0.0.0-test", CallTimeout: time.Minute, Poll: poll, Resync: time.Hour,
	})
	arm, err := connector.Connect(&fake.TokenCredential{}, cloud.Configuration{
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: "https://arm.invalid", Audience: "arm"}},
	}, "identity")
	m.Expect(err).NotTo(HaveOccurred())
	m.client = async.Client{ARM: arm, Records: m.records, Backoff: async.NewBackoff(clock, poll)}
	return m
}

// Do implements policy.Transporter.
func (m *mocked) Do(request *http.Request) (*http.Response, error) {
	status, body := http.StatusOK, m.existing
	switch {
	case request.Method != http.MethodGet:
		m.writes = append(m.writes, request.Method)
		status, body = http.StatusCreated, `{"name": "demo", "tags": {"tag": "from Azure"}, "properties": {"provisioningState": "Creating"}}`
	case m.existing == "":
		status, body = http.StatusNotFound, `{"error": {"code": "ResourceGroupNotFound"}}`
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
}

// expectStore expects a record that does or does not claim that the provider created the resource, and keeps it.
func (m *mocked) expectStore(created bool) *gomock.Call {
	matches := gomock.Cond(func(record *async.Record) bool { return record != nil && record.Created == created })
	return m.records.EXPECT().Store(gomock.Any(), group, matches).Do(func(_ context.Context, _ azure.ID, record *async.Record) {
		m.record = record
	})
}

func (m *mocked) expectNote(created bool) *gomock.Call {
	matches := gomock.Cond(func(record async.Record) bool { return record.Created == created })
	return m.records.EXPECT().Note(group, matches).Do(func(_ azure.ID, record async.Record) { m.record = &record })
}

func TestCreateResourceStoresItsRecordThenConfirmsThenWrites(t *testing.T) {
	m := newMocked(t)
	gomock.InOrder(
		m.expectStore(true),
		m.records.EXPECT().Confirm(gomock.Any()).Do(func(context.Context) {
			m.Expect(m.writes).To(BeEmpty(), "the write came before the confirmation")
		}),
		m.records.EXPECT().Wrote(gomock.Any(), gomock.Any()),
		m.expectNote(true),
	)

	result, err := async.CreateResource(t.Context(), m.client, m.spec)

	m.Expect(err).To(haveReason("Creating"))
	m.Expect(m.writes).To(HaveExactElements(http.MethodPut))
	m.Expect(result.ID).To(Equal(group))
	m.Expect(result.Resource.Tags).To(HaveKeyWithValue("tag", "from Azure"))
}

func TestCreateResourceDoesNotWriteIfItCannotStoreItsRecord(t *testing.T) {
	m := newMocked(t)
	errStore := errors.New("the API server is down")
	m.records.EXPECT().Store(gomock.Any(), group, gomock.Any()).Return(errStore)

	_, err := async.CreateResource(t.Context(), m.client, m.spec)

	m.Expect(err).To(MatchError(errStore))
	m.Expect(m.writes).To(BeEmpty())
}

func TestCreateResourceDoesNotWriteAndWithdrawsItsClaimIfTheConfirmationFails(t *testing.T) {
	m := newMocked(t)
	errPaused := errors.New("the object has been paused")
	gomock.InOrder(
		m.expectStore(true),
		m.records.EXPECT().Confirm(gomock.Any()).Return(errPaused),
		m.expectStore(false),
	)

	_, err := async.CreateResource(t.Context(), m.client, m.spec)

	m.Expect(err).To(MatchError(errPaused))
	m.Expect(m.writes).To(BeEmpty())
}

func TestCreateResourceReturnsAMatchingResourceWithoutAWrite(t *testing.T) {
	m := newMocked(t)
	m.existing = `{"name": "demo", "tags": {"tag": "declared", "other": "from Azure"}}`
	m.records.EXPECT().Settled(group).AnyTimes()
	// Only the first reconcile has something to record.
	m.expectNote(false)

	for range 2 {
		result, err := async.CreateResource(t.Context(), m.client, m.spec)
		m.Expect(err).NotTo(HaveOccurred())
		m.Expect(result.ID).To(Equal(group))
		m.Expect(result.Resource.Tags).To(HaveKeyWithValue("other", "from Azure"))
	}
	m.Expect(m.writes).To(BeEmpty())
}
