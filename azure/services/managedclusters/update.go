package managedclusters

import (
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// prepareUpdate returns why the cluster cannot be updated now, or else completes the body.
func prepareUpdate(existing Observed, desired, body drift.Document) error {
	if existing.Stopped() {
		return ErrStopped
	}
	if err := awaitPools(existing, "is updated"); err != nil {
		return err
	}
	keepOneOutboundSource(desired, body)
	return nil
}

// keepOneOutboundSource removes all sources of outbound addresses from an update but the declared one, since Azure
// accepts only one.
func keepOneOutboundSource(desired, update drift.Document) {
	path := []string{"properties", "networkProfile", "loadBalancerProfile"}
	profile, _ := drift.Get(update, path...).(drift.Document)
	declared, _ := drift.Get(desired, path...).(drift.Document)
	chosen := declared["managedOutboundIPs"] != nil || declared["outboundIPs"] != nil || declared["outboundIPPrefixes"] != nil
	usersOwn, emptied := false, false
	for source, list := range map[string]string{"outboundIPs": "publicIPs", "outboundIPPrefixes": "publicIPPrefixes"} {
		if profile[source] == nil {
			continue
		}
		if addresses, _ := drift.Get(profile, source, list).([]any); len(addresses) == 0 || chosen && declared[source] == nil {
			delete(profile, source)
			emptied = true
		} else {
			usersOwn = true
		}
	}
	if usersOwn {
		delete(profile, "managedOutboundIPs")
	} else if emptied && profile["managedOutboundIPs"] == nil {
		drift.Set(profile, 1.0, "managedOutboundIPs", "count")
	}
}
