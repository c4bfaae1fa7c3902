package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// RegistryPolicy is what the add-on's operator allows the authors of ClusterSets.
type RegistryPolicy struct {
	// Addresses may be sent requests and credentials, beside AWS's own.
	Addresses []string
	// PodIdentityNamespaces may use the add-on's own identity. "*" stands for all.
	PodIdentityNamespaces []string
}

// Check says which value of the policy could never match, in the words of the add-on's flags. It quotes no address, which might
// hold a password.
func (p RegistryPolicy) Check() error {
	for i, address := range p.Addresses {
		if _, ok := Endpoint(address); !ok {
			return fmt.Errorf("address %d of --allowed-registry-addresses must be a scheme, a host and perhaps a port, "+
				"such as https://consul.example.com:8501", i+1)
		}
	}
	for _, namespace := range p.PodIdentityNamespaces {
		if namespace != "*" && len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--pod-identity-namespaces holds %q: list namespaces with only a comma between them, or * for all", namespace)
		}
	}
	return nil
}

// Phase is what a set does with a registry.
type Phase int

// These are the phases of a registry.
const (
	// InUse registries are in the spec.
	InUse Phase = iota
	// Replaced registries have left the spec while another of their kind has not answered yet. Their entries are kept up to
	// date, so that a typing mistake in an address removes nothing.
	Replaced
	// Retired registries are being cleaned.
	Retired
)

// Registration describes one registry's relation to a set.
type Registration struct {
	Spec  setv1.Registry
	Phase Phase
	// Target is the same for specs that point to the same place.
	Target string
	// Writer marks the set's entries in this registry. Two sets of one name in two management clusters have different ones.
	Writer string
	// Recorded means that the set's annotations hold the registry. Nothing is written to it before.
	Recorded bool
	Paused   bool
	// Reason and Message say why the registry must not be contacted.
	Reason, Message string
}

// AdmitRegistries returns the registries of a set's spec, followed by those that only its annotations still record.
func AdmitRegistries(set *setv1.ClusterSet, policy RegistryPolicy) []Registration {
	recorded := recordedRegistries(set)
	deleted := !set.DeletionTimestamp.IsZero()
	var admitted []Registration
	for _, spec := range set.Spec.Registries {
		r := Registration{Spec: withDefaults(spec, set.Name)}
		r.Target = target(r.Spec)
		sameTarget := func(other Registration) bool { return other.Target == r.Target }
		if i := slices.IndexFunc(admitted, sameTarget); i >= 0 {
			r.Target, r.Reason = digest(r.Target, spec.Name), "Duplicate"
			r.Message = fmt.Sprintf("It is the same registry as %s: remove it, and move its imports there", admitted[i].Spec.Name)
		} else if i := slices.IndexFunc(recorded, sameTarget); i >= 0 {
			r.Writer, r.Recorded = recorded[i].Writer, true
			recorded = slices.Delete(recorded, i, i+1)
		} else {
			r.Writer = newWriter(set, r.Target)
		}
		if deleted {
			r.Phase, r.Spec.Imports = Retired, nil
		}
		if r.Recorded || !deleted {
			admitted = append(admitted, r)
		}
	}
	for _, r := range recorded {
		if slices.ContainsFunc(admitted, func(other Registration) bool {
			sameKind := (other.Spec.Consul == nil) == (r.Spec.Consul == nil)
			return other.Phase == InUse && sameKind && other.Reason == "" && !other.Recorded && !other.Spec.ImportOnly
		}) {
			r.Phase = Replaced
		}
		if slices.ContainsFunc(admitted, func(other Registration) bool { return other.Target == r.Target }) {
			r.Target = digest(r.Target, r.Writer)
		}
		admitted = append(admitted, r)
	}
	for i := range admitted {
		r := &admitted[i]
		r.Paused = metav1.HasAnnotation(set.ObjectMeta, clusterv1.PausedAnnotation)
		if r.Reason == "" {
			why := policy.forbids(set.Namespace, r.Spec)
			r.Reason, r.Message = why.reason, why.message
		}
	}
	return admitted
}

// withDefaults returns a copy of a spec in which nothing is left to a default.
func withDefaults(spec setv1.Registry, set string) setv1.Registry {
	spec = *spec.DeepCopy()
	if spec.CloudMap != nil {
		spec.CloudMap.ClusterSetID = cmp.Or(spec.CloudMap.ClusterSetID, set)
	}
	for i := range spec.Imports {
		listed := &spec.Imports[i]
		from := listed.Name
		if spec.CloudMap != nil {
			from = listed.Namespace + "/" + listed.Name
		}
		listed.From, listed.Protocol = cmp.Or(listed.From, from), cmp.Or(listed.Protocol, "TCP")
	}
	return spec
}

// target leaves out the credentials, so that they can be replaced without a write to the registry.
func target(spec setv1.Registry) string {
	if spec.Consul != nil {
		address, _ := Endpoint(spec.Consul.Address) // An address that cannot be read is refused later.
		return digest("consul", address, spec.Consul.Datacenter)
	}
	endpoint, _ := Endpoint(spec.CloudMap.Endpoint)
	return digest("cloudMap", spec.CloudMap.Region, endpoint, spec.CloudMap.ClusterSetID)
}

// newWriter returns an id that no record of the set has. It is derived, not random, so that a record that was lost is made again.
func newWriter(set *setv1.ClusterSet, target string) string {
	writer := digest(string(set.UID), target)
	for metav1.HasAnnotation(set.ObjectMeta, setv1.RegistryAnnotationPrefix+writer) {
		writer = digest(writer)
	}
	return writer
}

// Record returns the annotation that records the registry.
func (r Registration) Record() (key, value string) {
	spec := r.Spec
	spec.Imports = nil
	text, _ := json.Marshal(spec) // The type holds nothing that JSON cannot express.
	return setv1.RegistryAnnotationPrefix + r.Writer, string(text)
}

func recordedRegistries(set *setv1.ClusterSet) []Registration {
	var recorded []Registration
	for _, key := range slices.Sorted(maps.Keys(set.Annotations)) {
		writer, ok := strings.CutPrefix(key, setv1.RegistryAnnotationPrefix)
		if !ok {
			continue
		}
		r := Registration{Phase: Retired, Writer: writer, Recorded: true}
		if json.Unmarshal([]byte(set.Annotations[key]), &r.Spec) != nil || (r.Spec.Consul == nil) == (r.Spec.CloudMap == nil) {
			r.Spec, r.Target = setv1.Registry{Name: writer}, writer
			r.Reason, r.Message = "InvalidAnnotation", "Its record was edited, or written by a newer release"
		} else {
			r.Spec.Imports = nil
			r.Target = target(r.Spec)
		}
		recorded = append(recorded, r)
	}
	return recorded
}

// awsRegion is checked here as well as by the API server, because a region becomes part of a host's name and an annotation can hold anything.
var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`)

// forbids says why the operator's policy rules a registry out, if it does.
func (p RegistryPolicy) forbids(namespace string, spec setv1.Registry) cause {
	if spec.Consul != nil {
		return p.forbidsAddress("consul.address", spec.Consul.Address)
	}
	cloudMap := spec.CloudMap
	switch {
	case !awsRegion.MatchString(cloudMap.Region):
		return cause{"InvalidAddress", "cloudMap.region must be an AWS region, such as eu-west-1"}
	case cloudMap.PodIdentity && !slices.Contains(p.PodIdentityNamespaces, namespace) && !slices.Contains(p.PodIdentityNamespaces, "*"):
		return cause{"PodIdentityNotAllowed", fmt.Sprintf("This namespace may not use the add-on's own identity: "+
			"set secretName in place of cloudMap.podIdentity, or add %s to the add-on's flag --pod-identity-namespaces", namespace)}
	case cloudMap.Endpoint != "":
		return p.forbidsAddress("cloudMap.endpoint", cloudMap.Endpoint)
	}
	return cause{}
}

func (p RegistryPolicy) forbidsAddress(field, address string) cause {
	endpoint, ok := Endpoint(address)
	if !ok {
		return cause{"InvalidAddress", field + " must be a scheme, a host and perhaps a port, such as https://registry.example.com:8501"}
	}
	for _, allowed := range p.Addresses {
		if other, _ := Endpoint(allowed); other == endpoint {
			return cause{}
		}
	}
	return cause{"AddressNotAllowed",
		fmt.Sprintf("Nothing is sent to %s until %s is in the add-on's flag --allowed-registry-addresses", field, endpoint)}
}

// Endpoint returns a registry's address in the form scheme://host:port, and whether the address has only those parts.
func Endpoint(address string) (string, bool) {
	parsed, err := url.Parse(strings.TrimSuffix(strings.TrimSpace(address), "/"))
	if err != nil {
		return "", false
	}
	port := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	if port == "" || parsed.Hostname() == "" || *parsed != (url.URL{Scheme: parsed.Scheme, Host: parsed.Host}) {
		return "", false
	}
	return parsed.Scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), cmp.Or(parsed.Port(), port)), true
}
