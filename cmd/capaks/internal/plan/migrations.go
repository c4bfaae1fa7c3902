package plan

import (
	"context"
	"maps"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/migrations"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
)

// showAzureToAdmission judges an edit of the settings that AKS migrates a second time. A management cluster's admission
// knows from the status what Azure has, and so admits a spec that follows Azure or takes back what never arrived.
func (j *job) showAzureToAdmission(ctx context.Context, in Azure, now, before *store) error {
	if j.before == nil {
		return nil
	}
	earlier, entry := j.before.objects(before), j.now.controlPlane
	if cp := j.now.objects(now).ControlPlane; maps.Equal(managedclusters.DeclaredSettings(earlier.ControlPlane), managedclusters.DeclaredSettings(cp)) &&
		webhooks.DeclaredSKU(earlier.ControlPlane) == webhooks.DeclaredSKU(cp) {
		return nil
	}
	p, err := newPlanner(ctx, in, earlier, nil)
	if err != nil {
		return err
	}
	c, err := p.client(p.controlPlane())
	if err != nil {
		return err
	}
	// Without the cluster the first verdict stands. The plan's own steps say why it could not be read.
	if existing, _ := managedclusters.Find(ctx, c, p.target, azure.Recent); existing.Resource != nil {
		old := earlier.ControlPlane.DeepCopy()
		old.Status.Settings, old.Status.SKUName = migrations.Observed(existing.Document).Status(), existing.SKUName()
		entry.refusals, entry.warnings = nil, nil
		return entry.validate(ctx, &stored{object: old, document: j.before.controlPlane.document}, webhooks.OfflineFor(infrav1.AzureManagedControlPlaneKind, now))
	}
	return nil
}
