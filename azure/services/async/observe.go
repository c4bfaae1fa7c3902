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
	// A cluster that has vanished gets no further than this, and one that takes its name is not of our making.
	if record, _ := c.Records.Record(spec.ID); seen.Absent && spec.Embedded == nil && record.Created && c.believesAbsent(ctx, spec.ID) {
		err = c.setCreated(ctx, spec.ID, false)
	}
	return seen, err
}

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
	c.Backoff.refute(spec.ID, absent)
	seen.Ours = true
	if spec.Owns != nil {
		record, _ := c.Records.Record(spec.ID)
		if seen.Ours, err = spec.Owns(seen.Resource, record); err != nil {
			return Result[T]{ID: spec.ID}, err
		}
	}
	return seen, nil
}

func read[T any](ctx context.Context, c Client, spec Spec[T], freshness azure.Freshness) (Result[T], error) {
	if spec.Embedded != nil && freshness != azure.Fresh {
		return readEmbedded(spec)
	}
	var seen Result[T]
	body, err := c.ARM.Read(ctx, azure.Query{ID: spec.ID, APIVersion: spec.APIVersion, Freshness: freshness}, func(body []byte) (err error) {
		seen, err = decodeOnce(spec, body)
		return err
	})
	if err != nil || seen.Resource != nil {
		return seen, err
	}
	return decodeOnce(spec, body)
}

func readEmbedded[T any](spec Spec[T]) (Result[T], error) {
	document := spec.Embedded()
	if document == nil {
		return Result[T]{Absent: true}, nil
	}
	body, err := json.Marshal(document)
	if err != nil {
		return Result[T]{}, err
	}
	return decodeOnce(spec, body)
}

// decode refuses a body that is not the resource: taken for one, it would differ in everything and cause a write.
func decode[T any](spec Spec[T], body []byte) (Result[T], error) {
	var document drift.Document
	resource := new(T)
	if err := cmp.Or(json.Unmarshal(body, &document), json.Unmarshal(body, resource)); err != nil {
		return Result[T]{}, fmt.Errorf("it is not the JSON of such a resource: %w", err)
	}
	properties, _ := document["properties"].(drift.Document)
	state := drift.Text(properties, "provisioningState")
	if state == "" && (spec.AKS || drift.Text(document, "id")+drift.Text(document, "name")+drift.Text(document, "location") == "") {
		return Result[T]{}, errors.New("it describes no resource")
	}
	return Result[T]{Resource: resource, Document: document, State: azure.StateOf(&state)}, nil
}

// eTag is in the body, and often missing.
func (o Result[T]) eTag() string {
	return cmp.Or(drift.Text(o.Document, "eTag"), drift.Text(o.Document, "properties", "eTag"))
}
