package async

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Get returns a resource as Azure has it, and changes nothing there.
func Get[T any](ctx context.Context, c Client, spec Spec[T]) (Result[T], error) {
	seen, err := observe(ctx, c, spec, spec.Freshness)
	record, _ := c.Records.Record(spec.ID)
	// CreateResource is not called for a cluster that has vanished, so the claim to have created it is withdrawn here.
	// Otherwise the claim would cover another cluster that takes its name.
	if seen.Absent && spec.Embedded == nil && record.Created && c.absenceConfirmed(ctx, spec.ID) {
		err = c.setCreated(ctx, spec.ID, false)
	}
	return seen, err
}

// observe reads a resource and works out whether it is ours. It uses an old cached read only if that shows Succeeded.
func observe[T any](ctx context.Context, c Client, spec Spec[T], freshness azure.Freshness) (Result[T], error) {
	seen, err := read(ctx, c, spec, freshness)
	if err == nil && freshness == azure.Lasting && seen.Resource != nil && seen.State != azure.Succeeded {
		seen, err = read(ctx, c, spec, azure.Recent)
	}
	if azure.IsAbsent(err) {
		return Result[T]{ID: spec.ID, Absent: true}, nil
	}
	seen.ID = spec.ID
	if err != nil || seen.Absent {
		return seen, err
	}
	c.Backoff.forgetFinding(spec.ID, absent)
	seen.Ours = true
	record, _ := c.Records.Record(spec.ID)
	if spec.Owns != nil {
		seen.Ours, err = spec.Owns(seen.Resource, record)
	} else if spec.Examine != nil {
		seen.Ours, err = spec.Examine(seen, record)
	}
	if err != nil {
		return Result[T]{ID: spec.ID}, err
	}
	return seen, nil
}

func read[T any](ctx context.Context, c Client, spec Spec[T], freshness azure.Freshness) (Result[T], error) {
	if spec.Embedded != nil && !freshness.IsFresh() {
		return decodeEmbedded(spec, spec.Embedded())
	}
	if spec.Reread != nil && freshness == azure.JustRead {
		document, err := spec.Reread(ctx)
		if err != nil {
			return Result[T]{}, err
		} else if document != nil {
			return decodeEmbedded(spec, document)
		}
	}
	var seen Result[T]
	query := azure.Query{ID: spec.ID, APIVersion: spec.APIVersion, Freshness: freshness}
	body, err := c.ARM.Read(ctx, query, func(body []byte) (err error) {
		seen, err = decodeOnce(spec, body)
		return err
	})
	if err != nil || seen.Resource != nil {
		return seen, err
	}
	return decodeOnce(spec, body)
}

func decodeEmbedded[T any](spec Spec[T], document drift.Document) (Result[T], error) {
	if document == nil {
		return Result[T]{Absent: true}, nil
	}
	body, err := json.Marshal(document)
	if err != nil {
		return Result[T]{}, err
	}
	return decodeOnce(spec, body)
}

// decode returns an error for a body that is not the resource. Such a body would differ in every field, and so cause a
// write.
func decode[T any](spec Spec[T], body []byte) (Result[T], error) {
	var document drift.Document
	resource := new(T)
	if err := cmp.Or(json.Unmarshal(body, &document), json.Unmarshal(body, resource)); err != nil {
		return Result[T]{}, fmt.Errorf("it is not the JSON of such a resource: %w", err)
	}
	properties, _ := document["properties"].(drift.Document)
	state := drift.Text(properties, "provisioningState")
	anonymous := cmp.Or(drift.Text(document, "id"), drift.Text(document, "name"), drift.Text(document, "location")) == ""
	if state == "" && (spec.AKS || anonymous) {
		return Result[T]{}, errors.New("it describes no resource")
	}
	return Result[T]{Resource: resource, Document: document, State: azure.StateOf(&state)}, nil
}

// ETag returns the ETag in the resource's body. Many resources have none.
func (o Result[T]) ETag() string {
	return cmp.Or(drift.Text(o.Document, "eTag"), drift.Text(o.Document, "properties", "eTag"))
}
