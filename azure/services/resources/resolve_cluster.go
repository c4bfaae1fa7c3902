package resources

import (
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/references"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// This file holds the references that begin with "cluster.".

// clusterValuesFromSpec are known before the cluster exists.
var clusterValuesFromSpec = []string{"name", "location", "uniqueName"}

// clusterMembers are the members of the cluster's body in Azure that a path can begin with.
var clusterMembers = []string{"id", "identity", "sku", "tags", "properties"}

// clusterShortcuts name the paths that most specs need.
var clusterShortcuts = map[string][]string{
	"oidcIssuerURL":      {"properties", "oidcIssuerProfile", "issuerURL"},
	"principalId":        {"identity", "principalId"},
	"kubeletPrincipalId": {"properties", "identityProfile", "kubeletidentity", "objectId"},
	"kubeletClientId":    {"properties", "identityProfile", "kubeletidentity", "clientId"},
}

// uniqueNameLength leaves room for a prefix in the shortest global names, which have 24 characters.
const uniqueNameLength = 13

func knownFromSpec(ref references.Reference) bool {
	return slices.ContainsFunc(clusterValuesFromSpec, func(name string) bool { return ref.Is(name) })
}

// userAssignedIdentity returns the field of the spec that names the identity which a reference asks about, if there is
// one, and the member of that identity's properties. Such a principal can get its roles before the cluster is created.
func userAssignedIdentity(spec *infrav1.AzureManagedControlPlaneClassSpec, ref references.Reference) (id, member string) {
	switch {
	case ref.Is("principalId") && spec.Identity != nil:
		return spec.Identity.UserAssignedIdentityResourceID, "principalId"
	case ref.Is("kubeletPrincipalId"):
		return spec.KubeletUserAssignedIdentity, "principalId"
	case ref.Is("kubeletClientId"):
		return spec.KubeletUserAssignedIdentity, "clientId"
	}
	return "", ""
}

func (r *Resolver) clusterValue(ref references.Reference) (any, error) {
	switch {
	case ref.Is("name"):
		return r.cluster.Name(), nil
	case ref.Is("location"):
		return r.cluster.Location(), nil
	case ref.Is("uniqueName"):
		// Names of resources are built from this, so it is a stored format.
		digest := sha256.Sum256([]byte(r.cluster.ID().Key()))
		return strings.ToLower(base32.StdEncoding.EncodeToString(digest[:]))[:uniqueNameLength], nil
	}
	if identity, member := userAssignedIdentity(r.declared.spec, ref); identity != "" {
		return r.identityValue(identity, member, ref)
	}
	if ref.Is("principalId") {
		if principal := r.principalOfNewCluster(); principal != "" {
			return principal, nil
		}
	}
	found, err := r.awaitCluster()
	if err != nil {
		return nil, err
	}
	path := ref.Path
	for name, long := range clusterShortcuts {
		if ref.Is(name) {
			path = long
		}
	}
	// armProperties can give the cluster a user-assigned identity too.
	if principal := principalOf(found.Document); ref.Is("principalId") && principal != "" {
		return principal, nil
	}
	return r.valueIn(found, ref, path)
}

// principalOfNewCluster returns the system-assigned principal of our cluster while that is being created, or "". Azure
// shows it from the start, so its roles can spread while the cluster comes up.
func (r *Resolver) principalOfNewCluster() string {
	if found, _ := r.getCluster(); found.Ours && found.State == "Creating" {
		return drift.Text(found.Document, "identity", "principalId")
	}
	return ""
}

// identityValue reads a member of a user-assigned identity. If the cluster shows it, that saves a call.
func (r *Resolver) identityValue(text, member string, ref references.Reference) (any, error) {
	id, err := references.ExpandText(text, func(inner references.Reference) (any, error) { return r.checked(inner, true) })
	if err != nil || isUnknown(id) {
		return id, err
	}
	if ref.Is("principalId") && !references.Begins(text) {
		cluster, _ := r.getCluster() // If it cannot be read, the identity is asked.
		if principal := drift.Text(cluster.Document, "identity", "userAssignedIdentities", id, member); principal != "" {
			return principal, nil
		}
	}
	if !isID(id) || !strings.EqualFold(typeOf(azure.ParseID(id)), identityType) {
		return nil, azure.Stalled(infrav1.InvalidSpecReason,
			"%s has no value, since %.200q is not the ID of a user-assigned identity. Correct the cluster's field", ref, id)
	}
	found, err := r.get(azure.ParseID(id), identityAPIVersion)
	switch {
	case err != nil:
		return nil, err
	case found.Absent && !references.Begins(text):
		return nil, azure.Stalled(infrav1.InvalidSpecReason,
			"%s has no value, since %s does not exist. Create it, or correct the cluster's field", ref, found.ID.Short())
	}
	return r.valueIn(found, ref, []string{"properties", member})
}

func (r *Resolver) getCluster() (resource, error) {
	observed, err := managedclusters.Find(r.ctx, r.client, r.cluster, azure.Watched)
	return resource{ID: r.cluster.ID(), Document: observed.Document, State: observed.State, Absent: observed.Absent, Ours: observed.Ours}, err
}

// awaitCluster accepts a cluster whose creation has failed, since a role for its identity may be the remedy.
func (r *Resolver) awaitCluster() (resource, error) {
	found, err := r.getCluster()
	if err != nil || found.State == azure.Failed {
		return found, err
	}
	if err := r.usable(found, clusterName); err != nil {
		return found, azure.Waiting(infrav1.WaitingForResourcesReason, "Waiting for the AKS cluster")
	}
	return found, nil
}

// mayGain reports whether the update that a plan shows for the cluster or an entry can bring a value that it lacks.
func (r *Resolver) mayGain(ref references.Reference) bool {
	if e, path := r.declared.entryOf(ref); e != nil {
		return !e.observe && at(e.body, path) != nil
	}
	issuer := r.declared.spec.OIDCIssuerProfile
	wantsIssuer := issuer != nil && ptr.Deref(issuer.Enabled, false)
	return ref.Name == clusterName && (ref.Is("oidcIssuerURL") && wantsIssuer || strings.EqualFold(ref.Path[0], "properties"))
}
