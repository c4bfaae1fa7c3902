package async

import (
	"context"
	"errors"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// send makes a write, and tells the RecordStore unless the write never left the client.
func (c Client) send(ctx context.Context, request azure.Request, change Change) (azure.Response, error) {
	response, err := c.ARM.Write(ctx, request)
	if azure.IsUnsent(err) {
		return response, err
	}
	write := Write{Change: change, ETag: request.Header["If-Match"], CorrelationID: response.CorrelationID, Operation: response.Operation, Err: err}
	if refusal, ok := errors.AsType[*azure.ResponseError](err); ok {
		write.CorrelationID = refusal.CorrelationID
	}
	c.Records.Wrote(ctx, write)
	return response, err
}

// Cause returns Azure's reason for the failure of a resource's last operation, if that can still be read.
func (c Client) Cause(ctx context.Context, id azure.ID, seen drift.Document) string {
	why := c.ARM.FailureOf(ctx, id, c.Records.Operation(id))
	if why == "" {
		var shown azure.ErrorBody
		_ = drift.Convert(drift.Get(seen, "properties", "status", "provisioningError"), &shown)
		why = c.ARM.Conceal(shown).String()
	}
	if why == "" {
		why = "Azure gives no reason here; its activity log has one"
	}
	return why
}

// failure returns the StalledError for a failed operation.
func (c Client) failure(ctx context.Context, id azure.ID, reason string, seen drift.Document) error {
	why := c.Cause(ctx, id, seen)
	remedy := "Remove the cause; it is tried again by itself"
	drainFailed := strings.Contains(why, "Drain") || strings.Contains(why, "Disruption")
	if reason == infrav1.DeletionFailedReason && id.IsA("agentPools") && drainFailed {
		remedy = "Make room in the PodDisruptionBudget, or set the annotation " +
			infrav1.IgnoreDisruptionBudgetsAnnotation + `: "true" on the pool`
	}
	return azure.Stalled(reason, "The last operation on %s failed: %s. %s", id.Short(), why, remedy)
}

// concealing returns a Client that redacts, in Azure's errors, the secrets in the given documents.
func (c Client) concealing(rules drift.Rules, documents ...drift.Document) Client {
	c.ARM = c.ARM.Concealing(func() (secrets []string) {
		for _, document := range documents {
			secrets = append(secrets, drift.Compare(rules, document, nil, nil).Secrets...)
		}
		return secrets
	})
	return c
}
