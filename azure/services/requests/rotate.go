package requests

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/disruption"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// A rotation gives the cluster a new certificate authority, and that is how one is known to have happened.

const rotating = "rotate the cluster's certificates"

// Rotate takes the next step of a request to rotate certificates. awaitPools returns why the nodes may not be reimaged now.
func (s Service) Rotate(ctx context.Context, cluster managedclusters.Observed, awaitPools func() error) error {
	var err error
	switch r := s.Store.Request(RotateCertificates); {
	case cluster.Resource == nil:
	case r.Stage == pending:
		err = s.startRotation(ctx, r, cluster, awaitPools)
	case r.underWay():
		err = s.followRotation(ctx, r, cluster)
	}

	// Any update ends the cluster's Failed state, so a failed rotation stays due, and halts a rollout, until it is withdrawn.
	r := s.Store.Request(RotateCertificates)
	unresolved := (r.Stage == failed || r.Stage == unknown) && s.Annotations[string(RotateCertificates)] != ""
	if r.open() || unresolved {
		s.Client.Foresee(rotation(r))
	}
	if unresolved {
		return errors.Join(err, azure.Stalled(infrav1.FailedReason, "%s. To give up, remove the annotation %s", r.Message, RotateCertificates))
	}
	return err
}

// Rotated reports whether the last request to rotate certificates has succeeded.
func (s Service) Rotated() bool { return s.Store.Request(RotateCertificates).Stage == succeeded }

func rotation(r Record) disruption.Change {
	return disruption.Change{
		Field: disruption.Certificates, Value: r.Value, Effects: []disruption.Effect{disruption.ReimagesNodes, disruption.DropsConnections},
	}
}

// authority identifies the cluster's certificate authority.
func (s Service) authority(ctx context.Context, cluster managedclusters.Observed) (string, error) {
	configs, err := managedclusters.Credentials(ctx, s.Client, s.Cluster, cluster, managedclusters.Needed)
	return fmt.Sprintf("%x", sha256.Sum256(configs.CA))[:16], err
}

// reread returns the cluster and its certificate authority as Azure has them now, or an error while an operation runs.
func (s Service) reread(ctx context.Context) (managedclusters.Observed, string, error) {
	s.Client.ARM.Forget(s.Cluster.ID())
	cluster, err := managedclusters.Get(ctx, s.Client, s.Cluster, azure.Fresh)
	if err == nil {
		err = cluster.Idle("has its certificates rotated")
	}
	if err != nil {
		return cluster, "", err
	}
	authority, err := s.authority(ctx, cluster)
	return cluster, authority, err
}

func (s Service) startRotation(ctx context.Context, r Record, cluster managedclusters.Observed, awaitPools func() error) error {
	if err := cluster.Idle("has its certificates rotated"); err != nil {
		return err
	}
	authority, err := s.authority(ctx, cluster)
	if err != nil {
		return err
	}
	// A backup of a waiting request may be restored after the request has been carried out.
	if r.Before = cmp.Or(r.Before, authority); r.Before != authority {
		return s.end(ctx, RotateCertificates, r, refused, "The certificates have been rotated since it was made. %s", askAgain)
	}
	if err := s.advance(ctx, RotateCertificates, r, pending); err != nil {
		return err
	}
	if err := awaitPools(); err != nil {
		return err
	}
	err = s.post(ctx, RotateCertificates, r, async.Post{
		Change: async.Change{ID: cluster.ID, Action: async.RotateCertificates, Summary: rotating, Disruptions: []disruption.Change{rotation(r)}},
		Name:   "rotateClusterCertificates", APIVersion: s.Cluster.APIVersion(),
		Check: func(ctx context.Context) error {
			_, authority, err := s.reread(ctx)
			if err == nil && authority != r.Before {
				return azure.Waiting(infrav1.AzureBusyReason, "The cluster's certificates have just changed")
			}
			return err
		},
	})
	return cmp.Or(err, azure.Waiting(infrav1.UpdatingReason, "Azure has been asked to %s", rotating))
}

func (s Service) followRotation(ctx context.Context, r Record, cluster managedclusters.Observed) error {
	if cluster.Rotating() {
		return s.advance(ctx, RotateCertificates, r, accepted)
	} else if cluster.State.Running() {
		return nil
	}
	cluster, authority, err := s.reread(ctx)
	switch rotated := authority != r.Before; {
	case err != nil:
		return err
	case cluster.State == azure.Succeeded && rotated:
		return s.end(ctx, RotateCertificates, r, succeeded, "The certificates were rotated")
	case cluster.State != azure.Succeeded && (rotated || r.Stage == accepted):
		return s.end(ctx, RotateCertificates, r, failed,
			"The rotation of the certificates ended as %s: %s. %s", cluster.State, s.Client.Cause(ctx, cluster.ID, cluster.Document), askAgain)
	case cluster.State != azure.Succeeded:
		return s.end(ctx, RotateCertificates, r, unknown,
			"The request to %s got no answer, and the cluster is %s. Azure's activity log shows whether it arrived. %s",
			rotating, cluster.State, askAgain)
	}
	if err := s.Client.AwaitEffect(cluster.ID, rotating); err != nil {
		return err
	}
	if r.Stage == accepted {
		return s.end(ctx, RotateCertificates, r, failed, "Azure accepted the rotation, but the certificate authority is the same. %s", askAgain)
	}
	return cmp.Or(s.advance(ctx, RotateCertificates, r, pending), errSentAgain)
}
