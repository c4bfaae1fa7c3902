// Package resourcehealth reads what Azure Resource Health says about a cluster.
package resourcehealth

import (
	"context"

	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// These are the availability states that the provider tells apart.
const (
	Available   = "Available"
	Unavailable = "Unavailable"
)

// Status is a cluster's current availability.
type Status struct {
	State   string `json:"availabilityState"`
	Summary string `json:"summary"`
}

type resource struct {
	Properties Status `json:"properties"`
}

// Get returns the status, which is Unknown while Resource Health has not heard of the cluster.
func Get(ctx context.Context, c async.Client, cluster services.Cluster) (Status, error) {
	result, err := async.Get(ctx, c, async.Spec[resource]{
		ID: cluster.ID().Provider("Microsoft.ResourceHealth").Child("availabilityStatuses", "current"), APIVersion: "2022-10-01",
	})
	if result.Resource == nil {
		return Status{State: "Unknown"}, err
	}
	return result.Resource.Properties, nil
}
