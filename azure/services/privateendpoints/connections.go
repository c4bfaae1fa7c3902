package privateendpoints

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// An endpoint keeps its connections in these two lists.
const (
	automaticConnections = "privateLinkServiceConnections"
	manualConnections    = "manualPrivateLinkServiceConnections"
)

type connection struct {
	Name       string `json:"name"`
	Properties struct {
		Target string   `json:"privateLinkServiceId"`
		Groups []string `json:"groupIds"`
		State  struct {
			Status string `json:"status"`
		} `json:"privateLinkServiceConnectionState"`
	} `json:"properties"`
}

// keepApproval holds back a change that would make an approved connection wait for approval again, and so cut off its
// traffic. Azure treats a connection as new if it has another name or is in the other list.
func keepApproval(id azure.ID, declared infrav1.PrivateEndpoint, existing *PrivateEndpoint, difference drift.Difference) error {
	changesConnections := difference.Is("properties", automaticConnections) || difference.Is("properties", manualConnections)
	if !ptr.Deref(declared.ManualApproval, false) || !changesConnections {
		return nil
	}
	const remedy = "or delete the endpoint in Azure to have it made anew"
	for _, wanted := range declared.PrivateLinkServiceConnections {
		isApproved := func(c connection) bool {
			return strings.EqualFold(c.Properties.State.Status, "Approved") &&
				targetKey(c.Properties.Target, c.Properties.Groups) == targetKey(wanted.PrivateLinkServiceID, wanted.GroupIDs)
		}
		if slices.ContainsFunc(existing.Properties.Automatic, isApproved) {
			return azure.Stalled(infrav1.FieldNotAppliedReason,
				"%s is approved already, and would have to be approved again. "+
					"Remove its manualApproval from spec.virtualNetwork.subnet.privateEndpoints, %s", id.Short(), remedy)
		}
		manual := existing.Properties.Manual
		i := slices.IndexFunc(manual, isApproved)
		if i >= 0 && wanted.Name != "" && !strings.EqualFold(wanted.Name, manual[i].Name) {
			return azure.Stalled(infrav1.FieldNotAppliedReason,
				"%s has an approved connection, which under the name %q would have to be approved again. "+
					"Set that name back to %q in spec.virtualNetwork.subnet.privateEndpoints, %s",
				id.Short(), wanted.Name, manual[i].Name, remedy)
		}
	}
	return nil
}

// keepMessages gives each connection in a request its request message, from the first of the sources that has one.
func keepMessages(body drift.Document, sources ...drift.Document) {
	for _, list := range []string{automaticConnections, manualConnections} {
		for _, element := range elementsOf(body, list) {
			for _, source := range slices.Backward(sources) {
				for _, known := range elementsOf(source, list) {
					message := drift.Text(known, "properties", "requestMessage")
					if message != "" && target(known) == target(element) {
						drift.Set(element, message, "properties", "requestMessage")
					}
				}
			}
		}
	}
}
