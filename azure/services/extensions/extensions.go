// Package extensions manages a cluster's extensions.
package extensions

import (
	"context"
	"errors"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

const apiVersion = "2023-05-01"

// Rules say how an extension is compared and updated.
var Rules = drift.Rules{
	// Azure drops both identities from its answer at times.
	"identity.type":                       {Unechoed: true},
	"properties.aksAssignedIdentity.type": {Unechoed: true},

	// Only Azure sets these.
	"identity.principalId":                       {ReadOnly: true},
	"identity.tenantId":                          {ReadOnly: true},
	"properties.aksAssignedIdentity.principalId": {ReadOnly: true},
	"properties.aksAssignedIdentity.tenantId":    {ReadOnly: true},
	"properties.currentVersion":                  {ReadOnly: true},
	"properties.customLocationSettings":          {ReadOnly: true},
	"properties.errorInfo":                       {ReadOnly: true},
	"properties.isSystemExtension":               {ReadOnly: true},
	"properties.packageUri":                      {ReadOnly: true},
	"properties.statuses":                        {ReadOnly: true},
	// Without a type, nothing would be left of the identity that AKS has assigned.
	"properties.aksAssignedIdentity": {Contradicts: func(r drift.Request) bool {
		return drift.Text(r.Body, "properties", "aksAssignedIdentity", "type") == ""
	}},

	"properties.extensionType":           {Fixed: true, Caseless: true},
	"properties.releaseTrain":            {Default: "Stable"},
	"properties.autoUpgradeMinorVersion": {Default: true},
	"properties.scope":                   {Fixed: true},
	"properties.configurationSettings":   {Entries: true, ExactKeys: true, Sensitive: true},
	// Azure shows each of these with an empty value, which would take the place of the real one.
	"properties.configurationProtectedSettings": {Secret: true, Omit: true},
}

// Extension is the part of Azure's cluster extension that the provider reads.
type Extension struct {
	Properties struct {
		ExtensionType string `json:"extensionType"`
	} `json:"properties"`
}

// Reconcile makes the declared extensions exist, and deletes those that were dropped from the spec.
// It returns the declared ones as Azure has them, in the order of the spec.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster) ([]async.Result[Extension], error) {
	var results []async.Result[Extension]
	var errs []error
	var ids []azure.ID
	for _, declared := range cluster.ControlPlane.Spec.Extensions {
		s := spec(extensionID(cluster, declared.Name))
		ids = append(ids, s.ID)
		s.Desired, s.Owns = desired(declared), adopts(s.ID, declared.ExtensionType)
		if declared.Plan != nil {
			// A plan cannot change, and its default name follows an object name that may be generated.
			s.Initial = drift.Document{"plan": withoutEmpty(map[string]string{
				"name": declared.Plan.Name, "product": declared.Plan.Product, "publisher": declared.Plan.Publisher,
				"promotionCode": declared.Plan.PromotionCode, "version": declared.Plan.Version,
			})}
		}
		result, err := async.CreateResource(ctx, c, s)
		results = append(results, result)
		errs = append(errs, err)
	}
	for _, id := range c.Dropped(ids, func(id azure.ID) bool { return extensionID(cluster, id.Name()).Key() == id.Key() }) {
		s := spec(id)
		// A refused create leaves a record too, and someone else may have taken the name since.
		s.Owns = func(_ *Extension, record async.Record) (bool, error) { return record.Managed(), nil }
		_, err := async.DeleteResource(ctx, c, s, nil)
		errs = append(errs, err)
	}
	return results, errors.Join(errs...)
}

// adopts refuses an extension that only shares its name with the declared one. Once on record, it would be deleted when that name is corrected.
func adopts(id azure.ID, declaredType string) func(*Extension, async.Record) (bool, error) {
	return func(existing *Extension, record async.Record) (bool, error) {
		if other := existing.Properties.ExtensionType; !record.Managed() && !strings.EqualFold(other, declaredType) {
			return false, azure.Stalled(infrav1.ClaimedByAnotherReason,
				"%s exists already, with the type %s. Use another name in spec.extensions, or remove the entry and add it again with that type", id.Short(), other)
		}
		return true, nil
	}
}

func extensionID(cluster services.Cluster, name string) azure.ID {
	return cluster.ID().Provider("Microsoft.KubernetesConfiguration").Child("extensions", name)
}

func spec(id azure.ID) async.Spec[Extension] {
	return async.Spec[Extension]{ID: id, APIVersion: apiVersion, Rules: Rules}
}

func desired(declared infrav1.AKSExtension) drift.Document {
	properties := withoutEmpty(map[string]string{
		"extensionType": declared.ExtensionType, "version": declared.Version, "releaseTrain": declared.ReleaseTrain,
	})
	body := drift.Document{"properties": properties}
	if declared.AutoUpgradeMinorVersion != nil {
		properties["autoUpgradeMinorVersion"] = *declared.AutoUpgradeMinorVersion
	}
	if len(declared.ConfigurationSettings) > 0 {
		properties["configurationSettings"] = drift.Object(declared.ConfigurationSettings)
	}
	if declared.AKSAssignedIdentityType != "" {
		drift.Set(properties, string(declared.AKSAssignedIdentityType), "aksAssignedIdentity", "type")
	}
	if declared.Identity != "" {
		drift.Set(body, string(declared.Identity), "identity", "type")
	}
	if scope := declared.Scope; scope != nil && scope.ScopeType == infrav1.ExtensionScopeCluster {
		drift.Set(properties, scope.ReleaseNamespace, "scope", "cluster", "releaseNamespace")
	} else if scope != nil {
		drift.Set(properties, scope.TargetNamespace, "scope", "namespace", "targetNamespace")
	}
	return body
}

func withoutEmpty(values map[string]string) drift.Document {
	object := drift.Document{}
	for key, value := range values {
		if value != "" {
			object[key] = value
		}
	}
	return object
}
