package plan

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// PeerID names a member or a registry. The two may have the same name.
type PeerID struct {
	Name     string
	Registry bool
}

// Standing says how far an offer can be believed.
type Standing int

// These are the standings of a peer, from the best to the worst.
const (
	// Current means that the peer is being watched.
	Current Standing = iota
	// Unknown means that the peer cannot be read at the moment. Its endpoints stay.
	Unknown
	// Lost means that a member has been unknown for its whole grace period. Its pods may be healthy even so, so its endpoints
	// stay wherever nobody else can serve.
	Lost
	// Stopped means that a member is lost and was stopped in Azure, so its pods are certainly gone.
	Stopped
)

// Offer is what one peer exports under a Service's name.
type Offer struct {
	Peer     PeerID
	Standing Standing
	// Identity tells a member from all other clusters of its name. It is empty if the member has never been read.
	Identity string
	// LacksNamespace means that a member was seen not to have the Service's namespace, and so gets no import.
	LacksNamespace bool
	// Exports has at most one entry for a member, and one for each cluster that a registry knows of. Unless the offer is
	// current, it holds what was last seen, and is empty if that was before a restart.
	Exports []Export
}

// Verdict says whether a peer has accepted a Service. The zero value means that it has.
type Verdict struct {
	// Registry is the name of the peer, since only registries have anything to report.
	Registry string
	// Pending means that the peer has not been brought up to date yet, or cannot be reached.
	Pending bool
	// Reason and Message say why the peer lacks some of the Service's endpoints.
	Reason, Message string
}

// CurrentExports returns the exports of the peers that are being watched.
func CurrentExports(offers []Offer) []Export {
	var exports []Export
	for _, offer := range offers {
		if offer.Standing == Current {
			exports = append(exports, offer.Exports...)
		}
	}
	return exports
}

// sourceOf returns the peer that an imported EndpointSlice came from.
func sourceOf(slice *discoveryv1.EndpointSlice) PeerID {
	if registry := slice.Labels[setv1.RegistryLabel]; registry != "" {
		return PeerID{Name: registry, Registry: true}
	}
	return PeerID{Name: slice.Labels[mcsv1.LabelSourceCluster]}
}
