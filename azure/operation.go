package azure

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"
)

// State is the provisioningState of a resource or the status of an operation. Azure keeps inventing running states,
// so only the three final ones are named.
type State string

// These are the states in which no operation runs.
const (
	Succeeded State = "Succeeded"
	Failed    State = "Failed"
	Canceled  State = "Canceled"
)

// Updating is the state of an operation that is neither a create, an upgrade, a scaling nor an action.
const Updating State = "Updating"

// StateOf reads a provisioningState. By ARM's convention, a resource that shows none has Succeeded.
func StateOf(text *string) State {
	if text == nil || *text == "" {
		return Succeeded
	}
	for _, final := range []State{Succeeded, Failed, Canceled} {
		if strings.EqualFold(*text, string(final)) {
			return final
		}
	}
	return State(*text)
}

// Running reports whether an operation is under way.
func (s State) Running() bool { return s != Succeeded && s != Failed && s != Canceled }

// Deleting reports whether that operation is a deletion. Fleet members call it Leaving.
func (s State) Deleting() bool {
	return strings.EqualFold(string(s), "Deleting") || strings.EqualFold(string(s), "Leaving")
}

// RunningSince reads an operation's URL and returns when the operation began. It returns the zero time if the operation
// has ended, or if Azure does not say.
func (c *Client) RunningSince(ctx context.Context, about ID, operation string) (time.Time, error) {
	if operation == "" {
		return time.Time{}, nil
	}
	response, err := c.follow(ctx, Request{ID: about, isOperation: true, urgent: true}, operation)
	if refusal, refused := errors.AsType[*ResponseError](err); refused && refusal.Status == http.StatusNotFound {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	var status struct {
		Status    string    `json:"status"`
		StartTime time.Time `json:"startTime"`
	}
	if readable := json.Unmarshal(response.Body, &status) == nil; !readable || !StateOf(&status.Status).Running() {
		return time.Time{}, nil
	}
	return status.StartTime, nil
}

// FailureOf reads an operation's URL and returns why the operation failed. It returns "" if Azure gives no reason, or
// if the URL has expired.
func (c *Client) FailureOf(ctx context.Context, about ID, operation string) string {
	if operation == "" {
		return ""
	}
	response, err := c.follow(ctx, Request{ID: about, isOperation: true, urgent: true}, operation)
	refusal, refused := errors.AsType[*ResponseError](err)
	if refused && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusConflict) {
		return refusal.Body.String() // A Location URL answers with the operation's own error.
	}
	var status struct {
		Status string    `json:"status"`
		Error  ErrorBody `json:"error"`
	}
	if err != nil || json.Unmarshal(response.Body, &status) != nil {
		return ""
	}
	// Operations that are running or have Succeeded sometimes carry an error too.
	state := StateOf(&status.Status)
	if state == Succeeded || state.Running() {
		return ""
	}
	return c.Conceal(status.Error).String()
}
