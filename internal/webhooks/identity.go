package webhooks

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func identityRules() rules[*infrav1.AzureClusterIdentity] {
	return rules[*infrav1.AzureClusterIdentity]{
		declared: func(identity *infrav1.AzureClusterIdentity) any { return identity.Spec },
		check:    checkIdentity,
		checkChange: func(_ context.Context, old, identity *infrav1.AzureClusterIdentity) field.ErrorList {
			var f findings
			if old.Spec.Type != "" {
				f.immutable(specPath.Child("type"), old.Spec.Type, identity.Spec.Type)
			}
			return f.list
		},
	}
}

func checkIdentity(_ context.Context, identity *infrav1.AzureClusterIdentity) field.ErrorList {
	var f findings
	spec := &identity.Spec
	if spec.Type == "" {
		// The schema requires nothing of an object that has no spec at all.
		f.required(specPath, "must hold type, tenantID and clientID")
	}
	onlyFor := func(allowed infrav1.IdentityType, name, value string) {
		if value != "" && spec.Type != allowed {
			f.invalid(specPath.Child(name), value, "is allowed only with type %s, not %s", allowed, spec.Type)
		}
	}
	onlyFor(infrav1.UserAssignedMSI, "resourceID", spec.ResourceID)
	onlyFor(infrav1.UserAssignedIdentityCredential, "userAssignedIdentityCredentialsPath", spec.UserAssignedIdentityCredentialsPath)
	onlyFor(infrav1.UserAssignedIdentityCredential, "userAssignedIdentityCredentialsCloudType", spec.UserAssignedIdentityCredentialsCloudType)
	return f.list
}
