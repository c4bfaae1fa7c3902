package kubeconfig

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capisecret "sigs.k8s.io/cluster-api/util/secret"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// This file decides when a cluster's credentials are fetched. That call counts against a small limit which the whole
// subscription shares, so it is made only if the credentials are missing, are near their expiry, or may have been rotated.
//
// A rotation is an operation on the cluster, and so changes its eTag. The status holds the last eTag at which the
// credentials are known to be current. Only an update that we sent, and followed to its end, moves that on without a fetch.

const (
	// renewBefore is how long before the client certificate's expiry the credentials are fetched at each resync.
	renewBefore = 30 * 24 * time.Hour
	// followGap is the longest time between two looks at an update of ours, in watched polls. A rotation takes longer.
	followGap = 2
)

// history is what this manager remembers of a cluster's credentials. Losing it costs a fetch at most.
type history struct {
	fetchedAt time.Time
	// disconnectedAt is Cluster API's loss of the cluster that the last fetch came after, if any.
	disconnectedAt time.Time
	// fetchedDuring identifies the operation that was running at the last fetch, if any.
	fetchedDuring string
	// updateETag is the eTag that the cluster shows during an update of ours, and seenAt is when it last did.
	updateETag string
	seenAt     time.Time
}

// current returns the cluster's kubeconfigs: the known ones while nothing speaks against them, and otherwise Azure's.
func (p Publisher) current(ctx context.Context, session *reconciler.Session, observed managedclusters.Observed) (managedclusters.Kubeconfigs, error) {
	past := p.Tokens.historyOf(p.ControlPlane)
	defer func() { p.Tokens.keepHistory(p.ControlPlane, past) }()
	known, err := p.known(ctx, observed)
	if err != nil {
		return known, err
	}
	status := p.ControlPlane.Status.Kubeconfigs
	lacksAdmin := observed.HasLocalAccounts() && len(known.Admin) == 0
	if status == nil || lacksAdmin || status.Digest != digestOf(observed, known) {
		return p.fetch(ctx, session, observed, &past, managedclusters.Needed)
	}

	p.followOwnUpdate(session, observed, &past)
	if observed.Rotating() {
		status.ETag, past.fetchedAt = "", time.Time{}
	}
	if !p.inDoubt(session, observed, past) {
		return known, nil
	}
	fetched, err := p.fetch(ctx, session, observed, &past, managedclusters.InDoubt)
	if exhausted, ok := errors.AsType[*budget.ExhaustedError](err); ok {
		p.Request.RequeueBy(p.Request.Clock.Now().Add(exhausted.After))
		return known, nil
	}
	return fetched, err
}

// known returns the kubeconfigs that can be had without a call. Those of a cluster without local accounts come only
// from memory, since the server that they name is sent the identity's Entra token.
func (p Publisher) known(ctx context.Context, observed managedclusters.Observed) (managedclusters.Kubeconfigs, error) {
	if !observed.HasLocalAccounts() {
		configs, _ := p.Tokens.recall(p.ControlPlane)
		return configs, nil
	}
	var errs []error
	read := func(name, key string) []byte {
		secret, err := kube.Find[corev1.Secret](ctx, p.Request.Reader, p.Cluster.Namespace, name)
		if errs = append(errs, err); secret == nil {
			return nil
		}
		return secret.Data[key]
	}
	configs := managedclusters.Kubeconfigs{
		Admin: read(p.kubeconfigName(), capisecret.KubeconfigDataName), CA: read(p.caName(), capisecret.TLSCrtDataName),
	}
	if observed.HasUserKubeconfig() {
		configs.User = read(p.userKubeconfigName(), capisecret.KubeconfigDataName)
	}
	return configs, errors.Join(errs...)
}

// digestOf ties kubeconfigs to their cluster, so that an edited Secret or a cluster that was made again is noticed.
func digestOf(observed managedclusters.Observed, configs managedclusters.Kubeconfigs) string {
	hash := sha256.New()
	for _, part := range [][]byte{[]byte(observed.AccessRevision()), configs.Admin, configs.User, configs.CA} {
		_, _ = fmt.Fprintln(hash, len(part))
		hash.Write(part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// followOwnUpdate moves the status on to the cluster's eTag if only our own updates have changed that. Azure shows the
// old eTag until an update has ended.
func (p Publisher) followOwnUpdate(session *reconciler.Session, observed managedclusters.Observed, past *history) {
	status, now := p.ControlPlane.Status.Kubeconfigs, p.Request.Clock.Now()
	following := past.updateETag != "" && now.Sub(past.seenAt) <= followGap*p.Request.Timings.WatchedPoll
	beforeUpdate := session.Records.ETagBeforeUpdate(observed.ID)
	if status.ETag != "" && (status.ETag == beforeUpdate || following && status.ETag == past.updateETag) {
		status.ETag = observed.ETag()
	}
	if observed.State.Running() && (beforeUpdate != "" || following && past.updateETag == observed.ETag()) {
		past.updateETag, past.seenAt = observed.ETag(), now
	}
}

// inDoubt reports whether the known kubeconfigs may no longer be Azure's.
func (p Publisher) inDoubt(session *reconciler.Session, observed managedclusters.Observed, past history) bool {
	status, arm := p.ControlPlane.Status.Kubeconfigs, session.Azure.ARM
	notFetchedThisResync, disconnectedAt := past.fetchedAt.Before(arm.ResyncStart), kube.DisconnectedAt(p.Cluster)
	switch {
	case !disconnectedAt.IsZero() && !disconnectedAt.Equal(past.disconnectedAt):
		return true
	case observed.Rotating(), observed.State.Running() && past.fetchedDuring == operationOf(observed):
		return false // The end of the operation will tell.
	case observed.ETag() == "":
		return notFetchedThisResync
	case status.ETag != observed.ETag():
		return true
	case !status.Expires.IsZero() && status.Expires.Sub(p.Request.Clock.Now()) < renewBefore:
		return notFetchedThisResync
	default:
		connected := meta.IsStatusConditionTrue(p.Cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition)
		return arm.FullCheck && !connected && notFetchedThisResync
	}
}

func operationOf(observed managedclusters.Observed) string {
	return string(observed.State) + observed.ETag()
}

// fetch asks Azure, and notes the answer in the status.
func (p Publisher) fetch(
	ctx context.Context, session *reconciler.Session, observed managedclusters.Observed, past *history, need managedclusters.Need,
) (managedclusters.Kubeconfigs, error) {
	configs, err := managedclusters.Credentials(ctx, session.Azure, session.Target, observed, need)
	if err != nil {
		return configs, err
	}
	status := &infrav1.KubeconfigsStatus{Digest: digestOf(observed, configs), Expires: metav1.NewTime(configs.Expires)}
	// A rotation, or the update that has made the known credentials unfit, may yet change these. They are then fetched again after it.
	unfit := need == managedclusters.Needed || p.ControlPlane.Status.Kubeconfigs.ETag == "" && past.fetchedDuring == operationOf(observed)
	mayChange := observed.Rotating() || observed.State.Running() && unfit
	past.fetchedAt, past.disconnectedAt, past.fetchedDuring = time.Time{}, kube.DisconnectedAt(p.Cluster), operationOf(observed)
	if !mayChange {
		status.ETag, past.fetchedAt = observed.ETag(), p.Request.Clock.Now()
	}
	p.ControlPlane.Status.Kubeconfigs = status
	return configs, nil
}
