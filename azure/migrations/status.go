package migrations

import infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"

// Status returns an observed state in the form in which the controller passes it on to admission.
func (s State) Status() *infrav1.SettingsStatus {
	status := &infrav1.SettingsStatus{}
	texts, flags := members(status)
	for field, text := range texts {
		*text = s[field]
	}
	for field, flag := range flags {
		*flag = s[field] == On
	}
	return status
}

// FromStatus returns the state that Status stored.
func FromStatus(status *infrav1.SettingsStatus) State {
	state := State{}
	texts, flags := members(status)
	for field, text := range texts {
		state[field] = *text
	}
	for field, flag := range flags {
		state[field] = onIf(*flag)
	}
	return state.Completed()
}

// members returns where the status holds each field.
func members(s *infrav1.SettingsStatus) (texts map[Field]*string, flags map[Field]*bool) {
	texts = map[Field]*string{
		plugin: &s.NetworkPlugin, PluginMode: &s.NetworkPluginMode, Policy: &s.NetworkPolicy, Dataplane: &s.NetworkDataplane,
		balancerSKU: &s.LoadBalancerSKU, OutboundType: &s.OutboundType, PrivateDNSZone: &s.PrivateDNSZone, SSHKey: &s.SSHKeyFingerprint,
	}
	flags = map[Field]*bool{
		privateCluster: &s.PrivateCluster, PublicFQDN: &s.PrivateClusterPublicFQDN, Proxy: &s.HTTPProxy,
		AKSManagedNetwork: &s.AKSManagedNetwork, podSubnets: &s.PodSubnets, windowsPools: &s.WindowsPools,
		autoProvisioning: &s.NodeAutoProvisioning, imageCache: &s.ImageCache,
	}
	return texts, flags
}
