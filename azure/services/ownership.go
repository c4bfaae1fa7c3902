package services

import (
	"maps"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

const (
	// ClaimTag holds the <namespace>/<name> of the Cluster that a resource belongs to. It is a stored format.
	ClaimTag = "cluster-api-provider-aks_claim"

	ownedTagPrefix = "sigs.k8s.io_cluster-api-provider-azure_cluster_"
	owned          = "owned"
	// RoleTag is CAPZ's, like the owned tag.
	RoleTag = "sigs.k8s.io_cluster-api-provider-azure_role"
)

// Tags are the tags of an Azure resource, in the form of the SDK's models.
type Tags = map[string]*string

// Claim is the value of the claim tag on this cluster's resources.
func (c Cluster) Claim() string { return c.Cluster.Namespace + "/" + c.Cluster.Name }

// OwnershipTags are the tags that no spec can override.
func (c Cluster) OwnershipTags() map[string]string {
	return map[string]string{ClaimTag: c.Claim(), ownedTagPrefix + c.Cluster.Name: owned}
}

// IsReservedTag reports whether a key is of the kind with which the controller marks a resource.
func IsReservedTag(key string) bool {
	key = strings.ToLower(key)
	return strings.HasPrefix(key, "cluster-api-provider-aks_") || strings.HasPrefix(key, ownedTagPrefix)
}

// Tags returns all the tags of a resource with the given name.
func (c Cluster) Tags(name string) map[string]string {
	tags := map[string]string{"Name": name, RoleTag: "common"}
	for _, layer := range []map[string]string{c.ControlPlane.Spec.AdditionalTags, c.OwnershipTags()} {
		for key := range layer {
			maps.DeleteFunc(tags, func(other, _ string) bool { return strings.EqualFold(other, key) })
		}
		maps.Copy(tags, layer)
	}
	return tags
}

// Owns reports whether tags prove a resource to be this cluster's. CAPZ's tag names no namespace,
// so it counts only where there is no claim.
func (c Cluster) Owns(tags Tags) bool {
	if claim := Tag(tags, ClaimTag); claim != "" {
		return claim == c.Claim() || claim == c.ControlPlane.Annotations[infrav1.TakeClaimAnnotation]
	}
	return Tag(tags, ownedTagPrefix+c.Cluster.Name) == owned
}

// Adopts returns an error if another Cluster has claimed a resource that would otherwise be taken over as it is.
func (c Cluster) Adopts(id azure.ID, tags Tags) error {
	claim := Tag(tags, ClaimTag)
	if claim == "" || c.Owns(tags) {
		return nil
	}
	return azure.Stalled(infrav1.ClaimedByAnotherReason,
		"%s belongs to the Cluster %q, as its tag %s says. Use another name, or take it over with the annotation %s: %q on the control plane",
		id.Short(), claim, ClaimTag, infrav1.TakeClaimAnnotation, claim)
}

// Tag returns the value of a tag, whose key Azure may have re-cased.
func Tag(tags Tags, key string) string {
	for other, value := range tags {
		if strings.EqualFold(other, key) && value != nil {
			return *value
		}
	}
	return ""
}
