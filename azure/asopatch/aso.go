package asopatch

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
)

// target is the ASO object that a patch is written against.
type target struct {
	// object describes the whole ASO object.
	object func() *node
	// topLevel lists the fields of its spec that ARM keeps outside properties.
	topLevel []string
}

var clusterTopLevel = []string{"extendedLocation", "identity", "kind", "location", "sku", "tags"}

var cluster = target{
	topLevel: clusterTopLevel,
	object: sync.OnceValue(func() *node {
		spec := asoSpec(armSchema(apiversions.Cluster()), clusterTopLevel)
		spec.refuse("pools are not set through the cluster; use an AzureManagedMachinePool and its asoManagedClustersAgentPoolPatches",
			"agentPoolProfiles")
		spec.refuse("a patch cannot rename the cluster; remove this field and give the AzureManagedControlPlane that name", "azureName")
		spec.refuse("a patch cannot move the cluster; remove this field and set the AzureManagedControlPlane's spec.resourceGroupName",
			"owner")
		spec.refuse(readOnly, "eTag", "status")
		// Before 2025-08-01, ASO took this ID as a plain string, and such patches are in force on live clusters.
		*spec.at("apiServerAccessProfile.subnetId") = node{kind: kindString, armName: "subnetId"}
		spec.at("identity.userAssignedIdentities").kind = kindIdentities
		spec.at("aadProfile.serverAppSecret").kind = kindSecret
		spec.at("servicePrincipalProfile.secret").kind = kindSecret
		spec.at("windowsProfile.adminPassword").kind = kindSecret
		return asoObject(spec)
	}),
}

var pool = target{
	object: sync.OnceValue(func() *node {
		spec := asoSpec(armSchema(apiversions.Pool()), nil)
		spec.refuse("a patch cannot rename the pool; remove this field and set the AzureManagedMachinePool's spec.name", "azureName")
		spec.refuse("a pool belongs to the cluster of its MachinePool; remove this field", "owner")
		spec.refuse(readOnly, "status")
		// 2025-10-02-preview has one object here; the previews before and after it have a list.
		spec.at("virtualMachinesProfile.scale.autoscale").kind = kindOneOrMany
		return asoObject(spec)
	}),
}

const readOnly = "Azure reports this field and does not let it be set; remove it"

// references maps the ARM fields that hold resource IDs to their names in ASO.
var references = map[string]string{
	"applicationSecurityGroups":       "applicationSecurityGroupsReferences",
	"capacityReservationGroupID":      "capacityReservationGroupReference",
	"containerRegistryId":             "containerRegistryReference",
	"diskEncryptionSetID":             "diskEncryptionSetReference",
	"dnsZoneResourceIds":              "dnsZoneResourceReferences",
	"hostGroupID":                     "hostGroupReference",
	"id":                              "reference",
	"keyVaultId":                      "keyVaultReference",
	"keyVaultResourceId":              "keyVaultResourceReference",
	"logAnalyticsWorkspaceResourceId": "logAnalyticsWorkspaceResourceReference",
	"nodeCustomizationId":             "nodeCustomizationReference",
	"nodePublicIPPrefixID":            "nodePublicIPPrefixReference",
	"nodeSubnetID":                    "nodeSubnetReference",
	"podSubnetID":                     "podSubnetReference",
	"proximityPlacementGroupID":       "proximityPlacementGroupReference",
	"resourceId":                      "resourceReference",
	"sourceResourceId":                "sourceResourceReference",
	"subnetId":                        "subnetReference",
	"systemNodeSubnetID":              "systemNodeSubnetReference",
	"vnetSubnetID":                    "vnetSubnetReference",
}

// asoSpec turns the schema of an ARM body into that of ASO's spec, where properties are not nested.
func asoSpec(body *node, topLevel []string) *node {
	spec := body.fields["properties"]
	for _, name := range topLevel {
		spec.fields[name] = body.fields[name]
	}
	spec.rename()
	spec.refuse("ASO's shape has no properties level; put its fields directly under spec", "properties")
	spec.refuse("only ASO acts on this field, and ASO is not used; "+
		"remove it (the kubeconfig Secrets and the OIDC issuer's ConfigMap are written without it)", "operatorSpec")
	return spec
}

func asoObject(spec *node) *node {
	spec.armName = "spec"
	object := &node{kind: kindObject, fields: map[string]*node{"spec": spec}}
	object.refuse("there is no ASO object to carry this field, and only spec reaches Azure; remove it", "metadata", "status")
	object.refuse("a patch cannot choose the kind or API version; remove this field (enablePreviewFeatures selects the preview API)",
		"apiVersion", "kind")
	return object
}

// rename gives the fields below n the names and kinds that they have in ASO.
func (n *node) rename() {
	if n.elem != nil {
		n.elem.rename()
	}
	for _, name := range slices.Collect(maps.Keys(n.fields)) {
		field := n.fields[name]
		field.armName = name
		field.rename()
		asoName, ok := references[name]
		if !ok {
			continue
		}
		form := "{armId: <resource ID>}"
		if field.kind == kindList {
			field.elem.kind, form = kindReference, "["+form+"]"
		} else {
			field.kind = kindReference
		}
		n.fields[asoName] = field
		delete(n.fields, name)
		// CAPZ ignores the ARM name, so obeying it would change a live cluster that moves here.
		n.refuse("this is ARM's name, but a patch has ASO's shape; write "+asoName+": "+form, name)
	}
	if n.fields["clientId"] != nil && n.fields["objectId"] != nil {
		n.fields["clientIdFromConfig"] = &node{kind: kindConfigMap, armName: "clientId"}
		n.fields["objectIdFromConfig"] = &node{kind: kindConfigMap, armName: "objectId"}
	}
}

// at returns the node at a dotted path, and steps through the lists and maps on the way. It adds the last field if that
// is missing.
func (n *node) at(path string) *node {
	for name := range strings.SplitSeq(path, ".") {
		if n.elem != nil {
			n = n.elem
		}
		if n.fields[name] == nil {
			n.fields[name] = &node{}
		}
		n = n.fields[name]
	}
	return n
}

func (n *node) refuse(refusal string, paths ...string) {
	for _, path := range paths {
		*n.at(path) = node{kind: kindRefused, refusal: refusal}
	}
}
