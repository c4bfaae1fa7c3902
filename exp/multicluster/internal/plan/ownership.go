// Package plan holds the add-on's decisions as pure functions. They do not modify the objects that they read, which come
// from caches.
package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// managedBy keeps Kubernetes' own controllers away from imported EndpointSlices.
const managedBy = "multicluster.aks.addons.cluster.x-k8s.io"

// Origin returns the ClusterSet that made an object, and the Service that the object is for. Both are empty if no set made it.
func Origin(object metav1.Object) (set, service string) {
	set, service = claimedOrigin(object)
	if service != "" && !namedFor(service, object) {
		return "", ""
	}
	return set, service
}

// namedFor reports whether an object has the name that the set would give it. Other objects can carry the set's labels too: a
// user's copy, and the EndpointSlices to which Kubernetes copies their Service's labels.
func namedFor(service string, object metav1.Object) bool {
	name := object.GetName()
	switch object.(type) {
	case *corev1.Service:
		return name == DerivedName(service)
	case *discoveryv1.EndpointSlice:
		rest, ok := strings.CutPrefix(name, DerivedName(service)+"-")
		return ok && digestPattern.MatchString(rest)
	case *mcsv1.ServiceImport:
		return name == service
	}
	return true
}

// claimedOrigin returns the set and the Service that an object's annotation names, or else its labels.
func claimedOrigin(object metav1.Object) (set, service string) {
	if set, service, ok := strings.Cut(object.GetAnnotations()[setv1.ImportAnnotation], "/"); ok {
		return set, service
	}
	set = object.GetLabels()[setv1.SetLabel]
	if set == "" {
		return "", ""
	}
	return set, object.GetLabels()[mcsv1.LabelServiceName]
}

// MadeBy reports whether this set made the object.
func MadeBy(set string, object metav1.Object) bool {
	maker, _ := Origin(object)
	return maker == set
}

// DerivedSuffix ends every result of DerivedName.
const DerivedSuffix = "-clusterset"

// DerivedName names the Service through which kube-proxy serves an import.
func DerivedName(service string) string {
	room := validation.DNS1035LabelMaxLength - len(DerivedSuffix)
	if len(service) > room {
		hash := digest(service)
		service = service[:room-len(hash)] + hash
	}
	return service + DerivedSuffix
}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "/")))
	return fmt.Sprintf("%x", sum[:8])
}

// mergeMaps returns the entries of both maps, those of the second taking precedence.
func mergeMaps(base, entries map[string]string) map[string]string {
	merged := make(map[string]string, len(base)+len(entries))
	maps.Copy(merged, base)
	maps.Copy(merged, entries)
	return merged
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}
