// Package maintenancewindows manages a cluster's maintenance configurations.
package maintenancewindows

import (
	"cmp"
	"context"
	"reflect"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// Rules say how a maintenance configuration is compared and updated.
var Rules = drift.Rules{
	// A schedule has exactly one kind, so it is replaced as a whole.
	"properties.maintenanceWindow.schedule": {Whole: true},
	// These are the older form of a window, which the declared window replaces.
	"properties.timeInWeek":     {Omit: true},
	"properties.notAllowedTime": {Omit: true},
}

// MaintenanceConfiguration is the part of Azure's maintenance configuration that the provider reads.
type MaintenanceConfiguration struct {
	Properties struct {
		Window infrav1.MaintenanceWindow `json:"maintenanceWindow"`
	} `json:"properties"`
}

// Reconcile makes the declared windows exist, and deletes those that were dropped from the spec. It does not read any
// other window. It returns the declared ones as Azure has them, in the order of the spec.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster) ([]async.Result[MaintenanceConfiguration], error) {
	return async.ReconcileList(ctx, c, async.List[infrav1.MaintenanceWindow, MaintenanceConfiguration]{
		Entries: cluster.ControlPlane.Spec.MaintenanceWindows,
		Name:    func(declared infrav1.MaintenanceWindow) string { return declared.Name },
		ID:      func(name string) azure.ID { return spec(cluster, name).ID },
		Spec: func(_ azure.ID, declared infrav1.MaintenanceWindow) (async.Spec[MaintenanceConfiguration], error) {
			return declaredSpec(ctx, c, cluster, declared)
		},
		Prune: func(id azure.ID) error { return async.DeleteIfManaged(ctx, c, spec(cluster, id.Name())) },
	})
}

// declaredSpec reads the existing window first, because its start date decides whether the declared one is compared.
func declaredSpec(
	ctx context.Context, c async.Client, cluster services.Cluster, declared infrav1.MaintenanceWindow,
) (async.Spec[MaintenanceConfiguration], error) {
	s := spec(cluster, declared.Name)
	existing, err := async.Get(ctx, c, s)
	if err != nil {
		return s, err
	}
	s.Desired, err = desired(declared)
	if err != nil {
		return s, err
	}
	days := newCalendar(declared, c.ARM.Now())
	var shown string
	if existing.Resource != nil {
		shown = existing.Resource.Properties.Window.StartDate
	}
	if days.settles(declared.StartDate, shown) {
		never := func(drift.Document) bool { return false }
		s.Rules = Rules.With(drift.Rules{"properties.maintenanceWindow.startDate": {When: never}})
	}
	s.Prepare = func(_ context.Context, seen async.Result[MaintenanceConfiguration], body drift.Document, _ azure.Freshness) error {
		path := []string{"properties", "maintenanceWindow", "startDate"}
		// The date that Azure has was chosen for the old schedule, and could keep a new one shut for months.
		if seen.Resource != nil && !reflect.DeepEqual(seen.Resource.Properties.Window.Schedule, declared.Schedule) {
			drift.Delete(body, path...)
		}
		date := days.sendable(cmp.Or(declared.StartDate, drift.Text(body, path...)))
		if date != "" {
			drift.Set(body, date, path...)
		} else {
			drift.Delete(body, path...)
		}
		return nil
	}
	return s, nil
}

func spec(cluster services.Cluster, name string) async.Spec[MaintenanceConfiguration] {
	return async.Spec[MaintenanceConfiguration]{
		ID: cluster.ID().Child("maintenanceConfigurations", name), APIVersion: cluster.APIVersion(), Rules: Rules,
	}
}

// desired converts a window directly, because the API type has the same JSON form as ARM's.
func desired(declared infrav1.MaintenanceWindow) (drift.Document, error) {
	declared.UTCOffset = cmp.Or(declared.UTCOffset, "+00:00")
	window, err := drift.From(declared)
	delete(window, "name")
	return drift.Document{"properties": drift.Document{"maintenanceWindow": window}}, err
}
