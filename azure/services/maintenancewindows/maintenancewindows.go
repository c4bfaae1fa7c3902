// Package maintenancewindows manages a cluster's maintenance configurations.
package maintenancewindows

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// Rules say how a maintenance configuration is compared and updated.
var Rules = drift.Rules{
	// A schedule is of one kind only.
	"properties.maintenanceWindow.schedule": {Whole: true},
	// These are the older form of a window, which the declared one displaces.
	"properties.timeInWeek":     {Omit: true},
	"properties.notAllowedTime": {Omit: true},
}

// MaintenanceConfiguration is the part of Azure's model that is read. The API spells a window as ARM does.
type MaintenanceConfiguration struct {
	Properties struct {
		Window infrav1.MaintenanceWindow `json:"maintenanceWindow"`
	} `json:"properties"`
}

// Reconcile makes the declared windows exist, and deletes those that were dropped from the spec. It reads no other.
// It returns the declared ones as Azure has them, in the order of the spec.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster) ([]async.Result[MaintenanceConfiguration], error) {
	var results []async.Result[MaintenanceConfiguration]
	var errs []error
	var ids []azure.ID
	for _, declared := range cluster.ControlPlane.Spec.MaintenanceWindows {
		s := spec(cluster, declared.Name)
		ids = append(ids, s.ID)
		result, err := reconcile(ctx, c, s, declared)
		results = append(results, result)
		errs = append(errs, err)
	}
	for _, id := range c.Dropped(ids, func(id azure.ID) bool { return spec(cluster, id.Name()).ID.Is(id.String()) }) {
		s := spec(cluster, id.Name())
		s.Owns = func(_ *MaintenanceConfiguration, record async.Record) (bool, error) { return record.Managed(), nil }
		_, err := async.DeleteResource(ctx, c, s, nil)
		errs = append(errs, err)
	}
	return results, errors.Join(errs...)
}

func reconcile(ctx context.Context, c async.Client, s async.Spec[MaintenanceConfiguration], declared infrav1.MaintenanceWindow) (async.Result[MaintenanceConfiguration], error) {
	existing, err := async.Get(ctx, c, s)
	if err != nil {
		return existing, err
	}
	if s.Desired, err = desired(declared); err != nil {
		return existing, err
	}
	days := newCalendar(declared, c.ARM.Now())
	var shown string
	if existing.Resource != nil {
		shown = existing.Resource.Properties.Window.StartDate
	}
	if days.settles(declared.StartDate, shown) {
		s.Rules = Rules.With(drift.Rules{"properties.maintenanceWindow.startDate": {When: func(drift.Document) bool { return false }}})
	}
	s.Prepare = func(_ context.Context, seen async.Result[MaintenanceConfiguration], body drift.Document, _ azure.Freshness) error {
		path := []string{"properties", "maintenanceWindow", "startDate"}
		// The date that Azure has was chosen for the old schedule, and could keep a new one shut for months.
		if seen.Resource != nil && !reflect.DeepEqual(seen.Resource.Properties.Window.Schedule, declared.Schedule) {
			drift.Delete(body, path...)
		}
		if date := days.sendable(cmp.Or(declared.StartDate, drift.Text(body, path...))); date != "" {
			drift.Set(body, date, path...)
		} else {
			drift.Delete(body, path...)
		}
		return nil
	}
	return async.CreateResource(ctx, c, s)
}

func spec(cluster services.Cluster, name string) async.Spec[MaintenanceConfiguration] {
	return async.Spec[MaintenanceConfiguration]{ID: cluster.ID().Child("maintenanceConfigurations", name), APIVersion: cluster.APIVersion(), Rules: Rules}
}

// desired relies on the API spelling a window as ARM does.
func desired(declared infrav1.MaintenanceWindow) (drift.Document, error) {
	declared.UTCOffset = cmp.Or(declared.UTCOffset, "+00:00")
	window, err := drift.From(declared)
	delete(window, "name")
	return drift.Document{"properties": drift.Document{"maintenanceWindow": window}}, err
}
