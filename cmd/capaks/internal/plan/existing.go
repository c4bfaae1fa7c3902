package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
)

// This file makes up for what the management cluster knows about a cluster that exists, and its manifests do not say.

// IsForNewClusters reports whether admission has this against a control plane only while its cluster is yet to be created.
func (n Notice) IsForNewClusters() bool {
	return n.Reason == AdmissionReason && strings.Contains(n.Message, webhooks.ExistingClusterRemedy)
}

// excuseExisting turns such refusals into notes if the AKS cluster is this Cluster's already.
func (j *job) excuseExisting(ctx context.Context, in Azure, now *store) error {
	if len(j.result.Refusals) == 0 || slices.ContainsFunc(j.result.Refusals, func(n Notice) bool { return !n.IsForNewClusters() }) {
		return nil
	}
	p, err := newPlanner(ctx, in, j.now.objects(now), nil)
	if err != nil {
		return err
	}
	if existing, _ := p.locate(ctx); existing.Ours {
		j.result.Notes, j.result.Refusals = append(j.result.Notes, j.result.Refusals...), []Notice{}
	}
	_, err = p.finish()
	return err
}
