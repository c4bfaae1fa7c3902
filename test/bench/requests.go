package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// pathOf returns a request's path in lower case.
func pathOf(request azuresim.Request) string {
	path, _, _ := strings.Cut(request.URL, "?")
	return strings.ToLower(path)
}

// groupOf returns the lower-cased resource group in an ARM id, if it has one.
func groupOf(id string) string {
	_, rest, _ := strings.Cut(strings.ToLower(id), "/resourcegroups/")
	group, _, _ := strings.Cut(rest, "/")
	return group
}

// kindOf names a call by its method and the last type in its path, such as "GET agentpools" or "LIST managedclusters".
func kindOf(request azuresim.Request) string {
	segments := strings.Split(strings.Trim(pathOf(request), "/"), "/")
	switch last := len(segments) - 1; {
	case last%2 == 1:
		return request.Method + " " + segments[last-1]
	case request.Method == http.MethodGet:
		return "LIST " + segments[last]
	default:
		return request.Method + " " + segments[last]
	}
}

// perCluster counts the calls of each kind, for each cluster.
func perCluster(requests []azuresim.Request, clusters int) map[string]float64 {
	counts := map[string]float64{}
	for _, request := range requests {
		counts[kindOf(request)] += 1 / float64(clusters)
	}
	return counts
}

// between returns the part of a log that arrived from start on and before end.
func between(requests []azuresim.Request, start, end time.Time) []azuresim.Request {
	position := func(t time.Time) int {
		i, _ := slices.BinarySearchFunc(requests, t, func(r azuresim.Request, t time.Time) int { return r.Time.Compare(t) })
		return i
	}
	return requests[position(start):position(end)]
}

// inSubscription returns the calls to one subscription.
func inSubscription(requests []azuresim.Request, subscription int) []azuresim.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(request azuresim.Request) bool { return !isIn(request, subscription) })
}

func isIn(request azuresim.Request, subscription int) bool {
	return strings.Contains(request.URL, subscriptionID(subscription))
}

// isUpdateOf reports whether a request is a PUT or a PATCH of a resource, and was accepted.
func isUpdateOf(request azuresim.Request, id string) bool {
	isUpdate := request.Method == http.MethodPut || request.Method == http.MethodPatch
	return isUpdate && request.Status/100 == 2 && strings.EqualFold(pathOf(request), id)
}

// timeToUpdate returns how long after a moment Azure got the first PUT or PATCH of a resource that it accepted.
func timeToUpdate(requests []azuresim.Request, id string, since time.Time) (time.Duration, error) {
	for _, request := range between(requests, since, time.Now()) {
		if isUpdateOf(request, id) {
			return request.Time.Sub(since), nil
		}
	}
	return 0, fmt.Errorf("the request log has no accepted PUT or PATCH of %s", id)
}

// follow hands each request after the first seen to enough, until that returns true or the time is up.
func (b *bench) follow(ctx context.Context, seen int, limit time.Duration, enough func(azuresim.Request) bool) (bool, error) {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		requests := b.sandbox.Azure.RequestsAfter(seen)
		if seen += len(requests); slices.ContainsFunc(requests, enough) {
			return true, nil
		}
		if err := sleep(ctx, tick); err != nil {
			return false, err
		}
	}
	return false, nil
}
