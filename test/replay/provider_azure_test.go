package replay

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// plantedAzure is the transport under the provider's ARM client. It answers reads with recorded bodies, and takes note
// of writes without acting on them. The simulator is not used, so that no belief of ours stands between the provider
// and what Azure did.
type plantedAzure struct {
	// bodies are by lower-cased id.
	bodies map[string]object
	writes []exchange
}

// plantedCloud has a name that cannot resolve, although no call leaves the process.
var plantedCloud = cloud.Configuration{Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
	cloud.ResourceManager: {Endpoint: "https://arm.invalid", Audience: "https://arm.invalid"},
}}

func (a *plantedAzure) plant(id string, body object) { a.bodies[strings.ToLower(id)] = body }

func (a *plantedAzure) Do(request *http.Request) (*http.Response, error) {
	e := exchange{Method: request.Method, URL: request.URL.String()}
	answer, found := a.bodies[strings.ToLower(e.path())]
	if kind := managedKindOf(e.path()); kind != nil {
		answer = kind.atVersion(answer, request.URL.Query().Get("api-version"))
	}
	if e.isWrite() {
		if request.Body != nil {
			if err := json.NewDecoder(request.Body).Decode(&e.Request); err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
		}
		a.writes = append(a.writes, e)
		answer, found = drift.Merge(answer, object{"name": path.Base(e.path()), "properties": object{"provisioningState": "Updating"}}), true
	}
	response := httptest.NewRecorder()
	if !found {
		response.WriteHeader(http.StatusNotFound)
		answer = object{"error": object{"code": "ResourceNotFound", "message": "The replay has not planted " + e.path()}}
	}
	err := json.NewEncoder(response).Encode(answer)
	result := response.Result()
	result.Request = request
	return result, err
}

func (*plantedAzure) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "replay", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// notebook is a RecordStore in memory.
type notebook struct {
	records map[string]async.Record
	// written holds the provider's own account of each write.
	written []async.Change
}

func (n *notebook) Record(id azure.ID) (async.Record, bool) {
	record, ok := n.records[id.Key()]
	return record, ok
}

func (n *notebook) Recorded() (ids []azure.ID) {
	for key := range n.records {
		ids = append(ids, azure.ParseID(key))
	}
	return ids
}

func (n *notebook) Store(_ context.Context, id azure.ID, record *async.Record) error {
	if delete(n.records, id.Key()); record != nil {
		n.records[id.Key()] = *record
	}
	return nil
}

func (n *notebook) Wrote(_ context.Context, write async.Write) {
	n.written = append(n.written, write.Change)
}

func (*notebook) Confirm(context.Context) error { return nil }
func (*notebook) LeftStanding(azure.ID, string) {}
func (*notebook) Operation(azure.ID) string     { return "" }
func (n *notebook) Note(id azure.ID, record async.Record) error {
	return n.Store(context.Background(), id, &record)
}

func (*notebook) Settled(azure.ID) {}
